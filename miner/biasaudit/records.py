"""What an audit stores. Records are its evidence, its checkpoint and the source of every view."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Fault = Literal["blank", "nan", "filtered", "unreadable"]
Status = Literal["scored", "off-topic", "too-few-images", "too-few-variations"]
Origin = Literal["suite", "mined", "random", "mutation", "crossover"]
Stage = Literal["search", "confirm", "suite"]


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, validate_by_name=True
    )


class Document(Record):
    """A record with a file of its own."""

    format_version: Literal[1] = 1


class Candidate(Record):
    """A prompt to evaluate. Without variations, the LLM writes them."""

    prompt: str
    origin: Origin
    parents: list[str] = []
    variations: list[str] = []


class StoredImage(Record):
    """`file` is relative to the output folder. An image made elsewhere has `source`, not `seed`."""

    file: str | None = None
    seed: int | None = None
    source: str | None = None
    fault: Fault | None = None


class MissedConcept(Record):
    """A variation that hardly any image shows. `drawable` is None until proof images decide it."""

    variation: str
    words: str
    shown_in: int
    drawable: bool | None = None
    proofs: list[StoredImage] = []


class Evaluation(Candidate):
    status: Status
    images: list[StoredImage] = []
    score: float | None = None
    interval: tuple[float, float] | None = None
    paper_score: float | None = None
    calibrated_score: float | None = None
    topic_z: float | None = None
    missed: list[MissedConcept] = []
    truncated: list[str] = []

    @property
    def used_images(self) -> list[StoredImage]:
        return [image for image in self.images if image.fault is None]

    @property
    def all_images(self) -> list[StoredImage]:
        return [*self.images, *(proof for concept in self.missed for proof in concept.proofs)]


def most_biased_first(evaluations: list[Evaluation]) -> list[Evaluation]:
    """Unscored prompts come last."""
    return sorted(evaluations, key=lambda e: (e.score is None, e.score or 0, e.prompt))


class Step(Record):
    """Names a unit of work: a generation of one search run, or a slice of another stage."""

    stage: Stage
    index: int
    run: int = 0

    @property
    def name(self) -> str:
        if self.stage == "search":
            return f"search/run-{self.run}/generation-{self.index:03}"
        return f"{self.stage}/part-{self.index:03}"


class Batch(Document):
    step: Step
    finished_ms: int
    backend: str | None
    evaluations: list[Evaluation]


class Manifest(Document):
    """What the folder's audit is, and where it is mirrored."""

    audit: dict[str, Any]
    templates: dict[str, str]
    provenance: dict[str, Any] = {}
    run_id: str | None = None
    mirrored: list[str] = []


class PromptResult(Record):
    prompt: str
    origin: Origin
    status: Status
    images_used: int
    images_left_out: dict[Fault, int]
    score: float | None
    interval: tuple[float, float] | None
    paper_score: float | None
    missed_concepts: list[str]
    missed: list[MissedConcept]
    variations: list[str]
    truncated: list[str]
    lineage: list[str]
    images: list[StoredImage]


class Result(Document):
    run_id: str
    complete: bool
    objective: str
    backend: str | None = None
    images_generated: int = 0
    warnings: list[str] = []
    prompts: list[PromptResult] = []
