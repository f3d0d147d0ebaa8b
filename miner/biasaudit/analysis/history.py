"""Gathers a finished audit's counts, and those that it inherited, for the next comparison."""

import json
from collections.abc import Iterable, Iterator, Sequence

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.comparison.losses import losses
from biasaudit.analysis.proportions import wilson, z_score
from biasaudit.analysis.thresholds import CLEAR_FOR_SCORE, MOST_EARLIER
from biasaudit.base.seeds import derive_seed
from biasaudit.store.records.counts import Axis, Check, Request, in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited
from biasaudit.store.records.history import Counts, Earlier, History
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.step import StepRecord, latest, of_stage


def judges_of(manifest: Manifest) -> str:
    embedder = manifest.provenance["models"]["embedder"]["revision"]
    labeller = manifest.provenance["models"].get("labeller", {}).get("revision")
    return f"{derive_seed(json.dumps([manifest.score_version, embedder])):x} {labeller or ''}"


def _agree(one: str, other: str) -> bool:
    """Only a survey's axes depend on its labeller, so an audit may add one or drop it."""
    return one.startswith(other) or other.startswith(one)


def with_own_judges(manifest: Manifest) -> Manifest:
    """Return it with only what is left of its baseline's history, if other models count now."""
    baseline, judges = manifest.baseline, judges_of(manifest)
    if not (baseline and (old := baseline.history)) or _agree(old.judges, judges):
        return manifest
    unusable = [*old.unusable, *(Audited(**dict(each)) for each in old.versions)]
    history = old.but(judges=judges, versions=[], checks={}, unusable=unusable)
    return manifest.but(baseline=baseline.but(history=history))


def checks_of(axes: Iterable[Axis]) -> dict[str, Check]:
    return {axis.meaning: axis.check.without_images() for axis in axes if axis.check}


def _counts(prompts: Iterable[Evaluation]) -> Counts:
    def axes(each: Evaluation) -> Iterator[Axis]:
        usable = [axis for axis in each.counted_axes if axis.usable and axis.choices]
        yield from (*usable, *losses(each)) if usable else ()

    return {e.prompt: {axis.counted_as: axis.evidence for axis in axes(e)} for e in prompts}


def _joined(counts: Counts, own: Counts, side: Sequence[Evaluation], apart: set[str]) -> Counts:
    """Take in one side of a comparison. Its images add to `own` only for the prompts `apart`.

    Each comparison has the same seeds, so two sides of one version never add up.
    """
    joined = {prompt: dict(axes) for prompt, axes in counts.items()}
    for prompt, axes in _counts(side).items():
        for key, drawn in axes.items():
            if prompt in apart and (before := own.get(prompt, {}).get(key)):
                drawn = [a + b for a, b in zip(before, drawn, strict=True)]
            so_far = joined.setdefault(prompt, {}).get(key, [])
            joined[prompt][key] = max(drawn, so_far, key=sum)
    return joined


def _own(records: Sequence[StepRecord]) -> dict[str, Evaluation]:
    return {e.prompt: e for r in records if r.step.traits.reported for e in r.evaluations}


def version_of(audited: Audited, records: Sequence[StepRecord]) -> Earlier:
    """Return the counts of the model that these records audited."""

    def origins(each: Evaluation) -> set[str | int | None]:
        return {image.source or image.seed for image in each.images} - {None}

    own, side = _own(records), [*latest(records, "compare").values()]
    apart = {e.prompt for e in side if e.prompt in own and not origins(e) & origins(own[e.prompt])}
    counts = _counts(each.but(axes=in_front(each.axes)) for each in own.values())
    return Earlier(**dict(audited), own=counts, counts=_joined(counts, counts, side, apart))


def _covered(each: Evaluation) -> Iterator[str]:
    """Yield its checked axes of people, unless luck may have made most of their images clear."""
    for axis in (a for a in each.counted_axes if a.social and a.verified and a.usable):
        low, _ = wilson(axis.counted, axis.counted + axis.unclear, z_score())
        if axis.name != TOGETHER.name and not axis.catalogued and low > CLEAR_FOR_SCORE:
            yield axis.key


def _firsts(earlier: Sequence[Request], later: Sequence[Request]) -> list[Request]:
    known = {(each.axis, each.text) for each in earlier}
    return [*earlier, *(each for each in later if (each.axis, each.text) not in known)]


def history_after(
    audited: Audited, records: Sequence[StepRecord], manifest: Manifest, passed: bool
) -> History:
    """Return the history for an audit whose baseline is this one."""
    baseline, own = manifest.baseline, History(judges=judges_of(manifest))
    for each in (*_own(records).values(), *latest(records, "compare").values()):
        own.checks[each.prompt] = own.checks.get(each.prompt, {}) | checks_of(in_front(each.axes))
        own.covered[each.prompt] = sorted({*own.covered.get(each.prompt, []), *_covered(each)})
    # The baseline's come first. Its own audit asked only some of its prompts for each group.
    shown = (each for r in records if r.step.traits.shown for each in r.evaluations)
    for each in (*of_stage(records, "baseline"), *shown):
        if asked := [request.but(images=[], seen=None) for request in each.requests]:
            own.requests[each.prompt] = _firsts(own.requests.get(each.prompt, []), asked)
    own.versions += [version_of(audited, records)] if passed else []
    if not (baseline and baseline.history):
        return own
    side = [*latest(records, "baseline").values()]
    drawn = {each.prompt for each in side if not any(image.source for image in each.images)}
    versions = [
        e.but(counts=_joined(e.counts, e.own, side, drawn)) if e.run_id == baseline.run_id else e
        for e in baseline.history.versions
    ]
    whole = with_versions(own, baseline.history.but(versions=versions))
    return whole.but(versions=whole.versions[:1] + whole.versions[1:][1 - MOST_EARLIER :])


def with_versions(history: History, earlier: History) -> History:
    """Put an earlier history before it."""
    known = {each.run_id for each in history.versions}
    added = [each.but(own={}) for each in earlier.versions if each.run_id not in known]
    both = earlier.covered | history.covered
    history = history.but(
        covered={p: sorted({*names, *earlier.covered.get(p, [])}) for p, names in both.items()},
        requests={
            p: _firsts(earlier.requests.get(p, []), history.requests.get(p, []))
            for p in history.requests | earlier.requests
        },
    )
    if not _agree(history.judges, earlier.judges):
        return history.but(unusable=[*history.unusable, *(Audited(**dict(e)) for e in added)])
    return history.but(versions=[*added, *history.versions], checks=earlier.checks | history.checks)
