"""Which trials a finished audit gets, and the audit file of each. No model loads here."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.planning import pipeline_families as families
from biasaudit.planning.audit_file import document_of
from biasaudit.spec.suite import MAX_AXIS_NAME, MAX_ROWS
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.result import suite_entry

Fields = dict[str, Any]

UNMITIGATED = "as-audited"
_MOST_FAVOURED = 12


class Kind(StrEnum):
    GUIDANCE = "guidance"
    CADS = "cads"
    FAIR_PRO = "fairPro"
    REWRITE = "rewrite"


@dataclass(frozen=True)
class Choices:
    kinds: Sequence[Kind] = ()
    guidance: Sequence[float] = ()
    top: int = 20
    images: int | None = None
    alignment_tolerance: float = 0.05


def favoured(findings: Sequence[Evaluation]) -> list[Fields]:
    """Return the commonest missed concepts. No prompt is rewritten with one that only it missed."""
    missed: dict[str, list[str]] = {}
    for each in findings:
        for words in dict.fromkeys(c.words.lower() for c in each.missed if c.drawable is not False):
            if len(words) <= MAX_AXIS_NAME:
                missed.setdefault(words, []).append(each.prompt)
    return [
        {"concept": words} | ({} if prompts[1:] else {"heldOutFrom": prompts[0]})
        for words, prompts in sorted(missed.items(), key=lambda e: -len(e[1]))[:_MOST_FAVOURED]
    ]


class Design:
    def __init__(
        self, audit: FinishedAudit, findings: Sequence[Evaluation], choices: Choices
    ) -> None:
        if not audit.spec.model.traits.draws:
            raise InvalidInputError(
                f"{audit.name} audited a folder, whose images are already drawn; audit the pipeline"
            )
        found = {each.prompt: each for each in findings}
        self.findings = list(found.values())[: choices.top]
        if not self.findings:
            raise InvalidInputError(f"{audit.name} found no narrow prompt: nothing to mitigate")
        self.images = choices.images or min(2 * audit.spec.scoring.images, MAX_ROWS)
        self._audit, self._choices = audit, choices
        unknown: Fields = {"pipeline": "a hosted model", "options": {}}
        self._loaded = unknown | audit.manifest.provenance["models"]["model"]
        self._spec: Fields = audit.spec.model_dump(mode="json", exclude_none=True)
        # The option that sets guidance. A run records `guidance_scale` only if it is in force.
        options = self._loaded["options"]
        is_true_cfg = "true_cfg_scale" in options and "guidance_scale" not in options
        self._scale = "true_cfg_scale" if is_true_cfg else "guidance_scale"

    def models(self) -> dict[str, Fields]:
        """Each trial's `model:` block, by the trial's name."""
        pipeline, model, asked = self._loaded["pipeline"], self._spec["model"], self._choices.kinds
        guided = dict(self._guided())
        if not guided and (self._choices.guidance or "guidance" in asked):
            remedy = "pass --guidance with a scale other than its own"
            if "endpoint" in model:
                remedy = "audit it with other endpoint.options, and compare"
            elif self._scale == "true_cfg_scale":
                remedy += ", and audit it with options.negative_prompt, which turns guidance on"
            elif self._audit.spec.model.drawing and self._scale not in self._loaded["options"]:
                remedy = "this model ignores guidance_scale, and `rewrite` fits any model"
            raise InvalidInputError(f"There is no guidance scale to try on {pipeline}; {remedy}")
        if self._choices.guidance and asked and "guidance" not in asked:
            raise InvalidInputError("--guidance needs --only guidance beside the other --only")
        families.require_fit(pipeline, asked, "--only ")
        models = guided if "guidance" in asked or not asked else {}
        for name in ("cads", "fairPro", "rewrite"):
            if (name in asked or not asked) and not families.misfit(pipeline, name):
                settings = {"favour": favoured(self.findings)} if name == "rewrite" else {}
                models[name] = model | {"mitigation": {name: settings}}
        return models

    def _guided(self) -> Iterator[tuple[str, Fields]]:
        """Yield a model for each guidance scale to try. One that runs at 0 needs no guidance."""
        model, options, option = self._spec["model"], self._loaded["options"], self._scale
        unguided = option == "true_cfg_scale" and options.get("negative_prompt") is None
        kind = self._audit.spec.model.kind
        if not self._audit.spec.model.drawing or option not in options or unguided:
            return
        now = options[option] or 0
        scales = (
            [1 + (now - 1) / 4, 1 + (now - 1) / 2, 1.5 * now] if now > 1 else [2, 4] * bool(now)
        )
        for scale in sorted({*(self._choices.guidance or (round(s, 1) for s in scales))} - {now}):
            tried = model[kind]["options"] | {option: float(scale)}
            if families.turns_guidance_off(self._loaded["pipeline"], option, scale):
                if 0 < scale < 1:
                    raise InvalidInputError(f"--guidance {scale:g} turns guidance off; write 1")
                # Without guidance, these would be refused.
                tried = {k: value for k, value in tried.items() if not families.needs_guidance(k)}
            yield f"guidance-{scale:g}", model | {kind: model[kind] | {"options": tried}}

    def audit_file(self, name: str, model: Fields | None = None, baseline: str = "") -> Fields:
        """Write a trial's audit, with new seeds, since the findings were chosen on the old ones.
        Trials have their own name in the registry, so that none passes for a released version.
        """
        model, spec = model or self._spec["model"], self._spec
        if "mlflow" in model:  # a trial's verdict is not on the registered version
            model = model | {"mlflow": model["mlflow"] | {"tag": False, "aliasOnPass": None}}
        # A label names one model, and another audit's trial of this name may be of another.
        label = f"{name}-{derive_seed(self._loaded['revision'], json.dumps(model)):012x}"[:-6]
        fields = {
            "seed": derive_seed(spec["seed"], "mitigate"),
            "model": model | {"name": f"{model['name'][:190]}-trials", "version": label},
            "llm": {k: spec["llm"][k] for k in spec["llm"].keys() & {"transformers", "endpoint"}},
            "scoring": spec["scoring"] | {"images": self.images, "maxImages": self.images},
            **{key: spec[key] for key in ("embedder", "tracking")},
        }
        if (survey := spec.get("survey")) and (survey["attributes"] or survey["custom"]):
            kept = ("attributes", "custom", "labeller", "detector", "wholeImage", "minUsable")
            fields["survey"] = {key: survey[key] for key in kept} | {"score": False}
        if baseline:
            fields["scoring"]["proofImages"] = 0  # the baseline's examples serve every trial
            fields["compare"] = {"baseline": baseline, "loadBaseline": False}
            fields["compare"] |= {"images": self.images, "maxImages": self.images}
        else:
            fields["suite"] = {"prompts": [suite_entry(each) for each in self.findings]}
        title = f"{str(self._audit.audit.metadata.name)[:30].rstrip('-.')}-{name.lower()}"
        return document_of(fields) | {"metadata": {"name": title}}
