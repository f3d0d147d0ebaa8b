"""Lists a model's weight files, on the Hub or in a folder, before any of them is downloaded."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import huggingface_hub as hub
import torch

from biasaudit.models.weights import file_of, loading
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers

INDEX = "model_index.json"
_WEIGHTS = re.compile(
    r"(?:diffusion_pytorch_model|model)(?:\.(?P<variant>\w+))?(?:-\d+-of-\d+)?\.safetensors"
)


class WeightFiles:
    """A pipeline's `parts` are its sub-folders. Any other model has one part, which has no name."""

    def __init__(self, model: Pretrained, marker: str = "config.json") -> None:
        self.model, self.folder = model, file_of(model, marker).parent
        self.index: dict[str, Any] = json.loads((self.folder / marker).read_bytes())
        self.parts = [""]
        if marker == INDEX:
            named = (item for item in self.index.items() if not item[0].startswith("_"))
            self.parts = [part for part, kind in named if isinstance(kind, list) and kind[0]]

    @classmethod
    def of_pipeline(cls, model: Pretrained) -> Self:
        return cls(model, INDEX)

    @cached_property
    def names(self) -> set[str]:
        """All its files. If the Hub is out of reach, those that are in the cache."""
        if not Path(self.model.id).is_absolute():
            with suppress(Exception):  # its clients' failures share no other base
                info = hub.model_info(self.model.id, revision=self.model.revision, timeout=10)
                return {each.rfilename for each in info.siblings or ()}
        found = (file for part in self.parts for file in (self.folder / part).glob("*"))
        return {file.relative_to(self.folder).as_posix() for file in found}

    def weights(self, variant: str | None, without: Collection[str] = ()) -> list[list[str]]:
        """Return each part's files that are loaded. One that lacks the variant has its own."""
        found: dict[str, dict[str | None, list[str]]] = {}
        for name in sorted(self.names):
            part, _, file = name.rpartition("/")
            if part in self.parts and part not in without and (match := _WEIGHTS.fullmatch(file)):
                found.setdefault(part, {}).setdefault(match["variant"], []).append(name)
        return [each.get(variant) or each.get(None, []) for each in found.values()]

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def offers(self, variant: str) -> bool:
        return self.weights(variant) != self.weights(None)

    def has_all(self, variant: str | None) -> bool:
        return all(names and all(map(self.has, names)) for names in self.weights(variant))


def chosen_variant(spec: Diffusers, dtype: torch.dtype) -> str | None:
    """Choose 16-bit files, at half the download, unless the full ones are wanted or at hand."""
    if spec.variant or spec.dtype == "float32":
        return spec.variant
    with loading(spec.id_field, spec.id):
        files = WeightFiles.of_pipeline(spec.base or spec)
        wanted = ("bf16", "fp16") if dtype == torch.bfloat16 else ("fp16", "bf16")
        offered = [None, *filter(files.offers, wanted)]
        return next(filter(files.has_all, offered), offered[:2][-1])
