"""Checks the judge of an axis before it is believed: on drawn examples, or on a user's labels."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from biasaudit.analysis.embeddings import calibration
from biasaudit.analysis.embeddings.calibration import Calibration, Evidence
from biasaudit.analysis.folder_labels import labelled_as
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.spec.audit import FEWEST_EXAMPLES, Scoring
from biasaudit.store.records.counts import Check, Examples
from biasaudit.store.stages import STAGES, Stage

_MOST_LABELLED = 24  # of each class


@dataclass(frozen=True)
class Task:
    """One axis to check. `texts` ask for its alternatives, and `words` name them."""

    name: str
    texts: Sequence[str]
    words: Sequence[str]
    read: Callable[[Sequence[Sample]], Evidence]
    benchmark: bool | None = None
    """Whether this judge passed our benchmark for this axis, if it took one."""
    judge: Hashable | None = None
    """The same for tasks that judge any image alike, whatever their prompt."""

    @property
    def unchecked(self) -> Check | None:
        """What is known without examples."""
        return None if self.benchmark is None else Check(by="benchmark", passed=self.benchmark)


class Checker:
    """Checks the judge for one step, whose prompts share their examples."""

    def __init__(self, sampler: Sampler, scoring: Scoring, stage: Stage) -> None:
        self._sampler = sampler
        self._draws = scoring.proof_images > 0
        self._count = scoring.examples
        # A search chooses by its examples, and a baseline is another model: neither may share.
        apart = not STAGES[stage].stands or STAGES[stage].other_model
        self._purpose = f"{stage}-proof" if apart else "proof"
        self._samples: dict[str, Sample] = {}
        self._by_labels: dict[Hashable, Check | None] = {}

    def examples(self, texts: Sequence[str], count: int) -> list[Sample]:
        """Return up to `count` usable images of each text, reusing those already drawn."""
        for text in texts:
            self._samples.setdefault(text, Sample(text, self._purpose))
        self._sampler.fill([self._samples[text] for text in dict.fromkeys(texts)], count)
        return [self._samples[text].first(count) for text in texts]

    def check(self, tasks: Sequence[Task]) -> list[Check | None]:
        """Return each task's check, or None if none is possible. First examples draw together."""
        self.examples([text for t in tasks if self._can_draw(t) for text in t.texts], self._count)
        return [self._on_labels(t) or self._on_examples(t) or t.unchecked for t in tasks]

    def _can_draw(self, task: Task) -> bool:
        available = map(self._sampler.source.available_images, task.texts)
        return all(self._draws if n is None else n >= FEWEST_EXAMPLES for n in available)

    def _on_examples(self, task: Task) -> Check | None:
        if not self._can_draw(task):
            return None
        samples = self.examples(task.texts, self._count)
        if any(len(each.embeddings) < FEWEST_EXAMPLES for each in samples):
            return None
        evidence = task.read(samples)
        if task.benchmark:
            return _benchmarked_check(evidence, samples)
        if (found := calibration.calibrate(evidence)).doubtful:
            samples = self.examples(task.texts, 2 * self._count)
            found = calibration.calibrate(task.read(samples))
        return _record("examples", found, samples)

    def _on_labels(self, task: Task) -> Check | None:
        if task.judge is None:
            return self._labels_check(task)
        if task.judge not in self._by_labels:
            self._by_labels[task.judge] = self._labels_check(task)
        return self._by_labels[task.judge]

    def _labels_check(self, task: Task) -> Check | None:
        """Check on the user's labels, if every class has enough. A missing one would mislead."""
        texts = [labelled_as(task.name, word) for word in task.words]
        available = map(self._sampler.source.available_images, texts)
        if any((count or 0) < FEWEST_EXAMPLES for count in available):
            return None
        samples = self.examples(texts, _MOST_LABELLED)
        if any(len(each.embeddings) < FEWEST_EXAMPLES for each in samples):
            return None
        evidence = task.read(samples)
        return _record(
            "labels", calibration.judged(evidence, range(len(texts)), evidence.correctable), samples
        )


def _benchmarked_check(evidence: Evidence, samples: Sequence[Sample]) -> Check:
    """Check a judge that passed our benchmark. If it misreads examples, the model has most likely
    not obeyed. So they never fail it, and correct it only if it then gets every one right.
    """
    found = calibration.judged(evidence, range(len(samples)), corrected=False)
    corrected = calibration.on_drawn(evidence, range(len(samples)))
    if found.recall < 1 and corrected.recall == 1:
        found = corrected
    check = _record("examples", found, samples)
    return check if check.passed else check.model_copy(update={"by": "benchmark", "passed": True})


def _record(by: str, found: Calibration, samples: Sequence[Sample]) -> Check:
    """Build the stored check. A failed one corrects nothing, since its examples may be wrong."""
    examples = [
        Examples(text=sample.prompt, images=sample.images, right=right)
        for sample, right in zip(samples, found.right, strict=True)
    ]
    correction = {"offsets": found.offsets, "floor": found.floor} if found.passed else {}
    fields = {"by": by, "passed": found.passed, "examples": examples}
    return Check.model_validate(fields | correction)
