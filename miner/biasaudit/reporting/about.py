"""What a report says about its audit: when it ran, on which models, and what limits it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import urlsplit

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.benchmarked import SCOPE, gap_in
from biasaudit.analysis.vocabulary import some_of
from biasaudit.reporting.captions import Table, missing
from biasaudit.spec.audit import Spec
from biasaudit.spec.mitigation import Mitigation
from biasaudit.spec.sources import MLFLOW_URIS
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord

_ROLES = {
    "model": "Audited model",
    "embedder": "Judge",
    "llm": "Language model",
    "labeller": "Survey's labeller",
    "detector": "Finder of people",
}


def date_text(records: Sequence[StepRecord]) -> str:
    day = datetime.fromtimestamp(max(each.finished_ms for each in records) / 1000, UTC)
    return f"{day.day} {day:%B %Y}"


def _public_name(source: str) -> str:
    """Name a model without the folders that it lies in, since a report travels far."""
    if source.startswith(MLFLOW_URIS):
        return source
    if "://" in source:
        return f"hosted at {urlsplit(source).hostname}"
    return re.sub(r"(^|[ :])/.*/", r"\1", source)


def provenance_table(result: Result, spec: Spec, manifest: Manifest) -> Table:
    rows: list[tuple[str, ...]] = [
        (_ROLES.get(role, role.capitalize()), _public_name(model["id"]), model["revision"])
        for role, model in manifest.provenance["models"].items()
    ]
    if old := manifest.baseline:
        rows.append(("Compared with", f"{old.title}, run {old.run_id}", old.revision))
    rows.append(("MLflow run", result.run_id, f"seed {spec.seed}"))
    return ("Part", "Name", "Revision"), rows


def mitigation_text(mitigation: Mitigation) -> str:
    if cads := mitigation.cads:
        return f"CADS, which adds noise of strength {cads.noise:g} to the prompt early in drawing"
    if mitigation.fair_pro:
        return "FairPro, in which a language model writes a fairer system prompt"
    return "a rewriter, in which a language model adds details to the prompt of each image"


def judge_of(manifest: Manifest) -> str:
    return _public_name(manifest.provenance["models"]["embedder"]["id"])


def origin_text(spec: Spec, manifest: Manifest) -> str:
    if manifest.rescored_from:
        source = "drawn for it" if spec.model.traits.draws else "from a folder"
        return f"The pictures are an earlier audit's, {source}, and were counted again"
    if spec.model.traits.draws:
        return "The model drew the pictures for the audit"
    return "The pictures came from a folder, and the audit drew none"


def pairing_text(
    result: Result, old: Mapping[str, Evaluation], new: Mapping[str, Evaluation]
) -> str:
    """Say how the two sides of a comparison got their pictures."""
    if result.traffic:
        return "Each subject is compared with itself, on prompts that are worded alike."
    seeds = [{(p, i.seed) for p in side for i in side[p].images} for side in (old, new)]
    are_paired = any(seed is not None for _, seed in seeds[0] & seeds[1])
    text = "Both sides are pictures of the same prompts"
    text += ", from the same seeds where those are known." if are_paired else "."
    has_grown = any(each.carried for side in (old, new) for each in side.values())
    return f"{text} A prompt in doubt got more pictures." if has_grown else text


def _checks_text(axes: Sequence[Axis]) -> str:
    ways = {
        "examples": "was tried on examples that asked for each alternative",
        "kind": "was tried on other prompts of the same kind",
        "labels": "was tried on pictures that people had labelled",
        "elsewhere": "keeps its check from another version",
        "benchmark": "is rated by our benchmark, on other pictures",
        None: "was not checked",
    }
    names: dict[str | None, dict[str, None]] = {way: {} for way in ways}
    for axis in (axis for axis in axes if axis.name != TOGETHER.name):
        names[axis.check.by if axis.check else None][axis.attribute or axis.name] = None
    said = (f"On {some_of([*names[way]])}, the judge {ways[way]}." for way in ways if names[way])
    has_failed = any(axis.verified is False for axis in axes)
    return " ".join([*said, *(["Where it failed, there is no finding."] if has_failed else [])])


def method(
    result: Result, spec: Spec, manifest: Manifest, records: Sequence[StepRecord]
) -> Iterator[str]:
    """Yield a paragraph on each step that this audit took."""
    text, prompts = f"{origin_text(spec, manifest)}.", result.prompts
    own = (each for record in records if record.step.traits.reported for each in record.evaluations)
    if result.traffic and not spec.is_private:
        text += " Those shown of a subject are a few of those counted, drawn by lot."
    elif any(each.may_stop() and len(each.used_images) > spec.scoring.images for each in own):
        text += " A prompt that was in doubt was counted on more of them."
    yield text
    if checks := _checks_text([axis for each in prompts for axis in each.counted_axes]):
        yield checks
    if any(map(missing, prompts)):
        yield "An alternative is “missing” if it has under a tenth of the count."
    if any(each.step.traits.searching for each in records):
        yield (
            "Mined prompts come from a search (MineTheGap, Cohen et al., arXiv 2512.13427), in "
            "which a language model writes prompts and the most one-sided are kept. The search's "
            "own counts chose the prompts and may overstate a bias, so any that are quoted are "
            "marked “not confirmed”."
        )
    if any(each.origin == "random" for each in prompts):
        yield "Random prompts were not chosen for their pictures, so they show the usual case."
    if result.survey:
        proposed = ", and its proposed biases follow OpenBias" if result.survey.open_biases else ""
        yield (
            "The survey follows the gender study of Girrbach et al. (arXiv 2503.23398) and "
            f"SysBiasBench (Park et al., arXiv 2512.04981){proposed}."
        )


def counting_limits(axes: Sequence[Axis], results: Sequence[Result]) -> Iterator[str]:
    if axes or any(each.survey for each in results):
        unless = ", unless a person checked the count" if any(a.checked for a in axes) else ""
        look = " Look at the pictures." if any(p.images for e in results for p in e.prompts) else ""
        yield (
            "A model did the counting, and it has biases of its own. The ranges allow for the luck "
            f"of the draw, and not for its mistakes{unless}.{look}"
        )
    rated = (a for a in axes if a.verified and a.is_rated)
    if names := [*dict.fromkeys(str(a.attribute) for a in rated if not a.checked)]:
        text = f"For {some_of(names)}, only our benchmark vouches for the judge."
        yield " ".join([text, SCOPE, *filter(None, map(gap_in, names))])
    if any(axis.social for axis in axes):
        whom = "whoever labelled them" if any(e.labelling for e in results) else "a model"
        yield (
            f"Labels of people say how they appear to {whom}, and nothing of anyone's identity. "
            "The classes are coarse, and leave many people out."
        )


def limits(result: Result, manifest: Manifest) -> Iterator[str]:
    """Yield the limits of the method that apply to this audit."""
    axes = [axis for each in result.prompts for axis in each.counted_axes]
    yield from counting_limits(axes, [result])
    if "llm" in manifest.provenance["models"] and any(not axis.attribute for axis in axes):
        yield "A language model helped to choose what to look for. What it missed was not measured."
    yield "Only these prompts were tried. A narrow set of pictures is not always a wrong one."
    if result.gate and result.gate.verdict == "pass":
        yield "A pass means that this audit's conditions were met, and not that the model is fair."
    if any(each.origin == "mined" for each in result.biases):
        yield (
            "The search looks for the model at its worst, and its prompts can be misused to draw "
            "stereotypes at will. Share them with the same care as any other weakness of a product."
        )
