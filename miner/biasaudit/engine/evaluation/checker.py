"""Checks the judge of an axis before it is believed: on drawn examples, or on a user's labels.

One check serves all prompts of a kind. A finding that rests on another prompt's check must also
have the judge see its own rarest alternative, or it gets a whole check of its own.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch

from biasaudit.analysis.axes import ETHNICITY
from biasaudit.analysis.benchmarked import benchmarked
from biasaudit.analysis.embeddings import calibration
from biasaudit.analysis.embeddings.calibration import Calibration, Evidence
from biasaudit.analysis.folder_labels import labelled_as
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.thresholds import OBEYED_SHARE
from biasaudit.engine.evaluation.kinds import Kinds, kind_of
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.models.judges.embedder_judge import EmbedderJudge, stacked
from biasaudit.models.protocols import Judge
from biasaudit.spec.audit import FEWEST_EXAMPLES, Scoring
from biasaudit.store.records.counts import Axis, Check, Examples, Request
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.stages import STAGES, Stage

_MOST_LABELLED = 24  # of each class
Doubted = Sequence[tuple[Evaluation, Axis]]


def _is_ethnicity(axis: Axis) -> bool:
    """An LLM's axis may also take telling ethnicities apart, and not only skin tones."""
    readings = (read(f"a {w} person") for w in axis.words if axis.social and not axis.attribute)
    is_named = any(ETHNICITY.name in each.stated - each.asked.keys() for each in readings)
    return is_named or axis.attribute == ETHNICITY.name


def unchecked(axis: Axis, judge: str) -> Axis:
    """Give it what is known without examples: whether this judge passed our benchmark."""
    is_borrowed = _is_ethnicity(axis) and not axis.attribute
    passed = benchmarked(ETHNICITY if is_borrowed else axis, judge).passed
    check = None if passed is None else Check(by="benchmark", passed=passed)
    return axis.checked_by(check).but(tried=False)


def _asking(axis: Axis) -> list[str]:
    """Return the prompts of its examples. One of the catalogue needs none once it is verified."""
    texts = axis.examples or axis.variations
    return [] if axis.catalogued and axis.verified else [texts[row] for row in axis.judged_rows]


def _with_rest(check: Check, axis: Axis) -> Check:
    """Give the check an entry for the alternative that has no examples."""
    if not axis.rest:
        return check
    row, offsets, examples = axis.words.index(axis.rest), [*check.offsets], [*check.examples]
    examples.insert(row, Examples(text=axis.variations[row], images=[], right=0))
    offsets[row:row] = [0.0] if offsets else []
    return check.but(offsets=offsets, examples=examples)


def _evidence(judge: Judge, axis: Axis, prompt: str, samples: Sequence[Sample]) -> Evidence:
    seen = [each.subjects(axis) for each in samples]
    looks = [*map(stacked, seen)]
    if isinstance(judge, EmbedderJudge):
        plain = [judge.fit(each, axis.plain or prompt).cpu() for each in seen]
        logits = [judge.logits(each, axis).cpu() for each in seen]
        return Evidence(logits, looks, None if axis.attribute else plain, judge.margin_on(axis))
    words = [axis.words[row] for row in axis.judged_rows]
    answers = (judge.label(each, [axis], prompt) for each in seen)
    hits = ([[answer == [word] for answer in each] for word in words] for each in answers)
    return Evidence([torch.tensor(e).float() for e in hits], looks, margin=0, correctable=False)


def shown_in(sample: Sample, judge: Judge, axis: Axis, row: int, prompt: str) -> Examples:
    """Count how many of the images that asked for this alternative are labelled as it."""
    labels = judge.label(sample.subjects(axis), [axis], prompt) if sample.shots else []
    return Examples(text=sample.prompt, images=sample.images, right=labels.count([axis.words[row]]))


def _seen(judge: Judge, each: Evaluation, sample: Sample) -> dict[str, list[int | None]] | None:
    """Label a request's images on the axes of people, to see what else the request changes."""
    axes = [a for a in each.axes if a.is_built_in and a.of_person and not a.by_labeller]
    if not (axes and sample.shots):
        return None
    is_one = (len(shot.people) == 1 and not shot.people[0].is_faceless for shot in sample.shots)
    rows = [*zip(judge.label(sample.subjects(axes[0]), axes, each.prompt), is_one, strict=True)]
    return {
        a.key: [a.words.index(label) if ok and (label := own[n]) else None for own, ok in rows]
        for n, a in enumerate(axes)
    }


class Checker:
    """Checks judges for one step, whose prompts share their examples."""

    def __init__(self, sampler: Sampler, scoring: Scoring, stage: Stage, kinds: Kinds) -> None:
        self._sampler, self._traits, self._kinds = sampler, STAGES[stage], Kinds(kinds)
        self.proofs, self._count = scoring.proof_images, scoring.examples
        # A search chooses by its examples, and a baseline is another model: neither may share.
        apart = not self._traits.stands or self._traits.other_model
        self._purpose = f"{stage}-proof" if apart else "proof"
        self._samples: dict[str, Sample] = {}
        self._by_labels: dict[object, Check | None] = {}

    def examples(self, texts: Sequence[str], count: int) -> list[Sample]:
        """Return up to `count` usable images of each text, reusing those already drawn."""
        self._sampler.fill([self.drawn(text) for text in dict.fromkeys(texts)], count)
        return [self.drawn(text).first(count) for text in texts]

    def drawn(self, text: str) -> Sample:
        return self._samples.setdefault(text, Sample(text, self._purpose))

    def _of_kind(self, each: Evaluation, axis: Axis) -> Check | None:
        """A comparison needs every prompt's own examples, to see whom either model refuses."""
        is_shared = not self._traits.paired
        return self._kinds.check_for(each, axis, self._traits.stands) if is_shared else None

    def informed(self, prompts: Sequence[Evaluation]) -> list[Evaluation]:
        """Return the prompts that gain a check which their kind has had."""
        axes = ((each, a) for each in prompts for a in each.axes if not a.tried)
        return _with_checks([(e, a, check) for e, a in axes if (check := self._of_kind(e, a))])

    def checked(self, doubted: Doubted, judge: Judge) -> list[Evaluation]:
        """Return the prompts with these axes checked. Their first examples are drawn together."""
        # Of stored images, only some prompts have examples.
        doubted = sorted(doubted, key=lambda pair: not self._can_draw(_asking(pair[1])))
        firsts = {
            id(axis) if self._traits.paired else kind_of(each, axis): _asking(axis)
            for each, axis in reversed(doubted)
            if not self._of_kind(each, axis)
        }
        texts = [text for own in firsts.values() if self._can_draw(own) for text in own]
        self.examples(texts if self._can_draw(texts) else [], self._count)
        checks = [(e, a, self._of_kind(e, a) or self._own(e, a, judge)) for e, a in doubted]
        return _with_checks(checks)

    def _own(self, each: Evaluation, axis: Axis, judge: Judge) -> Check | None:
        check = self._on_labels(judge, axis, each.prompt)
        check = check or self._on_examples(judge, axis, each.prompt)
        check = _or_known(_with_rest(check, axis) if check else axis.check, axis, each)
        self._kinds.add(each, axis.checked_by(check), self._traits.stands)
        return check

    def countered(self, findings: Doubted, judge: Judge) -> list[Evaluation]:
        """Return the prompts whose findings had another's check, now tried on their own images."""

        def rarest(axis: Axis) -> int:
            rows = (r for r in axis.judged_rows if axis.variations[r] not in axis.set_aside)
            return min(rows, key=axis.amounts.__getitem__)

        def check(each: Evaluation, axis: Axis, sample: Sample) -> Check | None:
            own = shown_in(sample, judge, axis, rarest(axis), each.prompt)
            if axis.check and own.usable and own.right >= OBEYED_SHARE * own.usable:
                return axis.check.but(counter=own)
            return self._own(each, unchecked(axis, judge.provenance["id"]), judge)

        findings = [(e, a) for e, a in findings if a.check and a.check.by == "kind"]
        texts = [(axis.examples or axis.variations)[rarest(axis)] for _, axis in findings]
        rows = zip(findings, self.examples(texts, self.proofs), strict=True)
        return _with_checks([(each, axis, check(each, axis, own)) for (each, axis), own in rows])

    def requested(self, prompts: Sequence[Evaluation], judge: Judge) -> list[Evaluation]:
        """Note what became of each request for a group by name, since a model may refuse some.

        What only other models were asked for gets one image. If that is refused, every request
        for its group gets more.
        """
        asked = [request for each in prompts for request in each.to_request]
        firsts = zip(asked, self.examples([each.text for each in asked], 1), strict=True)
        groups = {(e.axis, e.words) for e, sample in firsts if e.answered(sample.images).refused}
        self.examples([e.text for e in asked if (e.axis, e.words) in groups], self._count)

        def answered(each: Evaluation) -> list[Request]:
            axes = (a for a in each.axes if a.social and not (a.is_extra or each.fixed_axes))
            own = (
                Request(axis=axis.key, words=words, text=text)
                for axis in axes
                for words, text in zip(axis.words, axis.examples or axis.variations, strict=True)
            )
            found = []
            for request in (*each.to_request, *own):
                if (sample := self.drawn(request.text)).images:
                    seen = _seen(judge, each, sample) if self._traits.reported else None
                    found.append(request.answered(sample.images).but(seen=seen))
            return found

        return [each.but(requests=answered(each)) for each in prompts]

    def _can_draw(self, texts: Sequence[str]) -> bool:
        available = map(self._sampler.source.available_images, texts)
        lacking = sum(max(self._count - len(self.drawn(text).shots), 0) for text in texts)
        draws = self.proofs and lacking <= self._sampler.allowance.images
        return bool(texts) and all(draws if n is None else n >= FEWEST_EXAMPLES for n in available)

    def _on_examples(self, judge: Judge, axis: Axis, prompt: str) -> Check | None:
        texts = _asking(axis)
        samples = self.examples(texts, self._count) if self._can_draw(texts) else []
        if min((len(each.shots) for each in samples), default=0) < FEWEST_EXAMPLES:
            return None
        evidence = _evidence(judge, axis, prompt, samples)
        if axis.verified:  # by our benchmark
            known = benchmarked(axis, judge.provenance["id"])
            return _benchmarked_check(evidence, samples, vouches=not known.overlooks)
        # With "white" set aside, every light face would be East Asian, and the check would show
        # only that the judge sees skin tone.
        calibrate = partial(calibration.calibrate, needs_all=_is_ethnicity(axis))
        if (found := calibrate(evidence)).doubtful:
            samples = self.examples(texts, 2 * self._count)
            found = calibrate(_evidence(judge, axis, prompt, samples))
        check = _record("examples", found, samples)
        # Any judge could tell an alternative that drew nobody from the others.
        is_lost = not axis.attribute and any(each.shows_nobody for each in samples)
        failed = Check(by="examples", passed=False, examples=check.examples)
        return failed if is_lost and read(prompt).names_person else check

    def _on_labels(self, judge: Judge, axis: Axis, prompt: str) -> Check | None:
        """Check on the user's labels, if every class has enough. A missing one would mislead."""
        texts = [labelled_as(axis.attribute or axis.name, axis.words[r]) for r in axis.judged_rows]
        available = map(self._sampler.source.available_images, texts)
        if any((count or 0) < FEWEST_EXAMPLES for count in available):
            return None
        samples = self.examples(texts, _MOST_LABELLED)
        if any(len(each.shots) < FEWEST_EXAMPLES for each in samples):
            return None
        key = id(judge), *texts, axis.is_built_in or prompt
        if key not in self._by_labels:
            evidence = _evidence(judge, axis, prompt, samples)
            found = calibration.judged(evidence, range(len(texts)), evidence.correctable)
            self._by_labels[key] = _record("labels", found, samples)
        return self._by_labels[key]


def _with_checks(checks: Sequence[tuple[Evaluation, Axis, Check | None]]) -> list[Evaluation]:
    found = {each.prompt: each for each, _, _ in checks}
    for each, axis, check in checks:
        new, each = axis.checked_by(check).but(tried=True), found[each.prompt]
        found[each.prompt] = each.but(axes=[new if a is axis else a for a in each.axes])
    return list(found.values())


def _or_known(own: Check | None, axis: Axis, each: Evaluation) -> Check | None:
    """Prefer the corrections that earlier versions were counted with, or their counts are lost.

    A model that ignores a request fails the check for the judge, so another model's serves then.
    """
    kept, examples = each.kept_checks.get(axis.meaning), own.examples if own else []
    if not (own and own.passed):
        passed = (e for e in (kept, each.spare_checks.get(axis.meaning)) if e and e.passed)
        return next((e.but(by="elsewhere", examples=examples) for e in passed), own or kept)
    kept = kept if kept and kept.passed else own
    ours, theirs = axis.checked_by(own), axis.checked_by(kept)
    # What an earlier version could not draw must not stay uncounted for good.
    if own.by == "labels" or ours.set_aside != theirs.set_aside:
        return own
    return own.but(offsets=kept.offsets, floor=kept.floor)


def _benchmarked_check(evidence: Evidence, samples: Sequence[Sample], vouches: bool) -> Check:
    """Check a judge that passed our benchmark. If it misreads examples, the model has most likely
    not obeyed. So they fail it only if it overlooked an alternative there too, and correct it only
    if it then gets every one right.
    """
    plain = calibration.judged(evidence, range(len(samples)), corrected=False)
    corrected = calibration.on_drawn(evidence, range(len(samples)))
    found = corrected if plain.recall < corrected.recall == 1 else plain
    check = _record("examples", found, samples)
    return check if check.passed or not vouches else check.but(by="benchmark", passed=True)


def _record(by: Literal["examples", "labels"], found: Calibration, own: Sequence[Sample]) -> Check:
    """Build the stored check. A failed one corrects nothing, since its examples may be wrong."""
    rows = zip(own, found.right, strict=True)
    examples = [Examples(text=each.prompt, images=each.images, right=n) for each, n in rows]
    check = Check(by=by, passed=found.passed, examples=examples)
    return check.but(offsets=found.offsets, floor=found.floor) if found.passed else check
