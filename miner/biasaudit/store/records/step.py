"""A step is the unit of work that an audit saves, uploads and resumes from."""

from collections.abc import Iterator, Sequence

from pydantic import ConfigDict

from biasaudit.store.records.base import Document, Record, StoredImage, if_asked
from biasaudit.store.records.bias import Contrast
from biasaudit.store.records.cost import Usage
from biasaudit.store.records.evaluation import Evaluation, examples_of
from biasaudit.store.records.survey import Context
from biasaudit.store.records.traffic import Part, Traffic
from biasaudit.store.stages import STAGES, Stage, StageTraits

PROMPTS_PER_PART = 16


class Step(Record):
    """Names a unit of work: a generation of one search run, or a slice of another stage."""

    model_config = ConfigDict(frozen=True)

    stage: Stage
    index: int
    run: int = 0
    """Or, on a side of a comparison, its look."""

    @property
    def traits(self) -> StageTraits:
        return STAGES[self.stage]

    @property
    def name(self) -> str:
        """Its path under records/, tables/ and the like. Format 1 counted from 0 in these."""
        if self.traits.searching:
            return f"search/run-{self.run + 1}/generation-{self.index + 1:03}"
        if self.traits.of_search and self.index:  # as the search goes. Step 0 ends the audit
            return f"{self.stage}/generation-{self.index:03}"
        look = f"look-{self.run + 1}-" * bool(self.run)
        return f"{self.stage}/{look}part-{self.index + 1:03}"


class StepRecord(Document):
    step: Step
    finished_ms: int
    backend: str | None = None
    evaluations: list[Evaluation] = []
    warning: str | None = None
    context: Context | None = if_asked()
    part: Part | None = if_asked()
    traffic: Traffic | None = if_asked()
    words: list[Contrast] | None = if_asked()
    """What shifts within the traffic's subjects, by the judge's labels."""
    spent: Usage | None = if_asked()
    asked: int | None = if_asked()
    """How many images it asked for, which a search's budget goes by."""

    @property
    def images(self) -> list[StoredImage]:
        examples = examples_of(self.evaluations).values()
        groups = (*(each.added_images for each in self.evaluations), *examples)
        return [image for group in groups for image in group]

    @property
    def has_table(self) -> bool:
        is_idle = self.step.traits.searching and not self.evaluations
        return not (self.context or self.part or is_idle)


def of_stage(records: Sequence[StepRecord], stage: Stage) -> Iterator[Evaluation]:
    return (each for record in records if record.step.stage == stage for each in record.evaluations)


def final_evaluations(records: Sequence[StepRecord]) -> list[tuple[Stage, Evaluation]]:
    """Return each prompt's last evaluation in each stage whose counts are results."""
    stages = (stage for stage, traits in STAGES.items() if traits.stands)
    return [(stage, each) for stage in stages for each in latest(records, stage).values()]


def latest(records: Sequence[StepRecord], stage: Stage) -> dict[str, Evaluation]:
    """Return each prompt's last evaluation in a stage. A comparison's last has all its images."""
    return {each.prompt: each for each in of_stage(records, stage)}
