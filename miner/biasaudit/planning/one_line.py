"""The audit file that `biasaudit run` stands for when it is given none."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.audit_file import Place, document_of, parse_audit
from biasaudit.planning.plan import Plan, plan_of
from biasaudit.spec.sources import MLFLOW_URIS
from biasaudit.store.output_folder import RESULT


@dataclass(frozen=True)
class OneLine:
    folder: Path | None
    model: str | None
    prompts: Sequence[str]
    baseline: str | None
    options: Sequence[str]
    llm: str | None
    private: bool = False
    budget: str | None = None
    prompts_from: str | None = None

    def document(self) -> dict[str, Any]:
        """Its paths are absolute, so that the file can be kept anywhere."""
        spec: dict[str, Any] = {"model": self._source()}
        if self.prompts:
            spec["suite"] = {"prompts": [{"prompt": e} for e in dict.fromkeys(self.prompts)]}
        if self.baseline is not None:
            spec["compare"] = {"baseline": _absolute(self.baseline)}
        if self.budget is not None:
            spec["mine"] = {"budget": _budget(self.budget)}
        if self.llm:
            spec["llm"] = {"transformers": {"id": _absolute(self.llm)}}
        return document_of(spec)

    def _source(self) -> dict[str, Any]:
        own = {"private": self.private, "promptsFrom": self.prompts_from}
        of_folder = {name: value for name, value in own.items() if value}
        if self.folder and (self.model or self.options):
            raise InvalidInputError(
                "A folder's images are already drawn; leave --model and --option out"
            )
        if self.folder:
            if (self.folder / "model_index.json").exists():
                raise InvalidInputError(f"{self.folder} is a pipeline; pass it as --model")
            if (self.folder / RESULT).exists() and (self.folder / "records").exists():
                raise InvalidInputError(
                    f"{self.folder} is an audit's output; to resume it, repeat its command"
                )
            return {"folder": {"path": str(self.folder.resolve()), **of_folder}}
        if of_folder:
            raise InvalidInputError("--private and --prompts-from are for a folder; name one")
        if not self.model:
            raise InvalidInputError("Name an audit file, a folder of images, or a --model")
        options = {"options": dict(map(_option, self.options))} if self.options else {}
        if self.model.startswith(MLFLOW_URIS):
            return {"mlflow": {"uri": self.model, **options}}
        return {"diffusers": {"id": _absolute(self.model), **options}}


def _absolute(name: str) -> str:
    """Make it absolute if it is a path. A version's number is none, whatever folders there are."""
    is_path = name and not name.isdecimal() and os.path.exists(name)  # noqa: PTH110 (never raises)
    return os.path.abspath(name) if is_path else name  # noqa: PTH100 (a link keeps its name)


def _budget(text: str) -> dict[str, float]:
    if found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(m|min|h)", text):
        return {"minutes": float(found[1]) * (60 if found[2] == "h" else 1)}
    if re.fullmatch("[0-9]{1,9}", text):
        return {"images": int(text)}
    raise InvalidInputError(f"--budget {text}: write a number of images, or a time like 30m or 2h")


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidInputError(f"--option {text}: write NAME=VALUE, such as guidance_scale=0")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def plan_of_line(document: dict[str, Any]) -> Plan:
    place = Place(Path.cwd())
    return plan_of(parse_audit(document, place, "The command"), place)


def as_file(document: dict[str, Any], plan: Plan) -> str:
    named = {"metadata": {"name": plan.audit.metadata.name}, "spec": document["spec"]}
    head = {key: value for key, value in document.items() if key != "spec"}
    return yaml.safe_dump(head | named, sort_keys=False, allow_unicode=True, width=math.inf)
