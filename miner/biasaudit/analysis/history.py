"""Gathers a finished audit's counts, and those that it inherited, for the next comparison."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence

from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.comparison.losses import losses
from biasaudit.analysis.proportions import wilson, z_score
from biasaudit.analysis.thresholds import CLEAR_FOR_SCORE, MOST_EARLIER
from biasaudit.base.seeds import derive_seed
from biasaudit.store.records.counts import Axis, Check, Request, in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Audited
from biasaudit.store.records.history import Earlier, History
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.step import StepRecord, latest, of_stage
from biasaudit.store.stages import SIDES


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
    history = with_versions(History(judges=judges, unusable=old.unusable), old)
    return manifest.but(baseline=baseline.but(history=history))


def checks_of(axes: Iterable[Axis]) -> dict[str, Check]:
    return {axis.meaning: axis.check.without_images() for axis in axes if axis.check}


def _counts(each: Evaluation) -> dict[str, list[int]]:
    usable = [axis for axis in each.counted_axes if axis.usable and axis.choices]
    return {axis.counted_as: axis.evidence for axis in (*usable, *losses(each))} if usable else {}


def _joined(version: Earlier, side: Iterable[Evaluation], apart: Container[str]) -> Earlier:
    """Take in one side of a comparison. Its images add to its `own` only for the prompts `apart`.

    Each comparison has the same seeds, so two sides of one version never add up.
    """
    joined = {prompt: dict(axes) for prompt, axes in version.counts.items()}
    for each in side:
        for key, drawn in _counts(each).items():
            if each.prompt in apart and (before := version.own.get(each.prompt, {}).get(key)):
                drawn = [a + b for a, b in zip(before, drawn, strict=True)]
            so_far = joined.setdefault(each.prompt, {})
            so_far[key] = max(drawn, so_far.get(key, []), key=sum)
    return version.but(counts=joined)


def _origins(each: Evaluation) -> set[str | int | None]:
    return {image.source or image.seed for image in each.images} - {None}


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
    baseline, history = manifest.baseline, History(judges=judges_of(manifest))
    own = {e.prompt: e for r in records if r.step.traits.reported for e in r.evaluations}
    old, new = (latest(records, side) for side in SIDES)
    for prompt, each in (*own.items(), *new.items()):
        history.checks.setdefault(prompt, {}).update(checks_of(in_front(each.axes)))
        history.covered[prompt] = sorted({*history.covered.get(prompt, []), *_covered(each)})
    # The baseline's come first. Its own audit asked only some of its prompts for each group.
    shown = (each for r in records if r.step.traits.shown for each in r.evaluations)
    for each in (*of_stage(records, "baseline"), *shown):
        if asked := [request.but(images=[], seen=None) for request in each.requests]:
            history.requests[each.prompt] = _firsts(history.requests.get(each.prompt, []), asked)
    if passed:
        counts = {p: _counts(each.but(axes=in_front(each.axes))) for p, each in own.items()}
        apart = {p for p in new if p in own and not _origins(new[p]) & _origins(own[p])}
        version = Earlier(**dict(audited), own=counts, counts=counts)
        history.versions.append(_joined(version, new.values(), apart))
    if not (baseline and baseline.history):
        return history
    drawn = {p for p, each in old.items() if not any(image.source for image in each.images)}
    versions = [
        _joined(each, old.values(), drawn) if each.run_id == baseline.run_id else each
        for each in baseline.history.versions
    ]
    whole = with_versions(history, baseline.history.but(versions=versions))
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
