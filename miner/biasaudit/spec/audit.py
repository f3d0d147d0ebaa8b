"""The audit file's fields. These models are the one source of validation and of the reference."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from biasaudit.spec.catalogue import Catalogue
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.gate import Compare, Gate
from biasaudit.spec.job import Job, Name
from biasaudit.spec.model import Embedder, Llm, Model
from biasaudit.spec.section import Pretrained, Section, Text
from biasaudit.spec.suite import MAX_ROWS, Suite
from biasaudit.spec.survey import MAX_IMAGES, Survey

VARIATIONS, MAX_MISSED_CONCEPTS = 15, 4  # per prompt, as in the paper
FEWEST_EXAMPLES = 4  # of each alternative, to check a judge on
FEWEST_COMPARED, _COMPARED_OF_FOLDER, _MOST_COMPARED = 4, 60, 240  # images of a prompt

_CANNOT_MINE = "mine draws new prompts, which model.folder cannot; remove mine or audit the model"
_NEEDS_SCORES = "mining needs scores; remove survey.score, or give a suite and no mine"
_NEEDS_SUITE = "survey.baselines are matched to a suite's prompts; add suite"


def _doubled(first: int, most: int) -> list[int]:
    sizes = [first]
    while sizes[-1] < most:
        sizes.append(min(2 * sizes[-1], most))
    return sizes


class Scoring(Section):
    incidental = ("backend",)

    images: int = Field(15, ge=2, le=MAX_ROWS)
    """Images per prompt, to begin with."""
    max_images: int | None = Field(None, ge=2, le=MAX_ROWS)
    """They are doubled up to this many while an axis is undecided. Default: 4 times `images`."""
    variations: int | None = Field(None, ge=0, le=MAX_ROWS)
    """Variations that the LLM writes per prompt. Default: 15 if it is needed or set, or else 0."""
    catalogue: Catalogue = Catalogue()
    """The axes that need no LLM."""
    focus: Text | None = None
    """What variations should vary, for the suite too. `mine.focus` overrides it for mining."""
    percentile: float = Field(25, ge=0, le=100)
    """The percentile in the paper's score."""
    objective: Literal["calibrated", "paper"] = "calibrated"
    """The score that ranks prompts."""
    proof_images: int = Field(3, ge=0, le=64)
    """Images kept as proof of a missed concept. With 0, none are drawn to check the judge."""
    backend: Literal["auto", "triton", "torch"] = "auto"
    """What computes the scores. `auto` takes the kernel on a CUDA device."""

    @property
    def examples(self) -> int:
        """Images of each alternative to check the judge. A doubtful check draws twice as many."""
        return max(self.proof_images, FEWEST_EXAMPLES)

    @property
    def sample_sizes(self) -> list[int]:
        """The numbers of images at which the drawing of a reported prompt may stop."""
        return _doubled(self.images, min(self.max_images or 4 * self.images, MAX_ROWS))


class Mine(Section):
    rules: ClassVar = {
        "self.select <= self.population": "select exceeds population; lower select",
        "self.select * self.mutations + self.crossovers <= self.population": (
            "select x mutations + crossovers exceeds population; raise population"
        ),
        "self.crossovers == 0 || self.select >= 2": "crossovers need two parents; raise select",
    }

    population: int = Field(15, ge=1, le=1000)
    """Prompts per generation."""
    select: int = Field(5, ge=1, le=1000)
    """Parents of each generation: the best prompts of different biases, the least bred first."""
    mutations: int = Field(2, ge=0, le=100)
    """Mutations of each parent."""
    crossovers: int = Field(0, ge=0, le=1000)
    """Prompts per generation that combine two parents."""
    generations: int = Field(25, ge=1, le=10_000)
    """Generations per run."""
    runs: int = Field(1, ge=1, le=100)
    """Independent searches, whose best prompts are confirmed together."""
    top: int = Field(10, ge=1, le=1000)
    """Different biases to confirm on fresh seeds, by a prompt each, beside as many random ones."""
    topic: Text | None = None
    """What the prompts should be about. Without it, a built-in list of subjects is covered too."""
    focus: Text | None = None
    """What variations should vary."""
    early_stop: bool = True
    """Draw a few images of each prompt, and more only while they could show a new bias."""
    proposals: int = Field(1, ge=1, le=10)
    """Mutations written for each that is drawn. New subjects win, then likely biases."""

    def sizes(self, images: int) -> list[int]:
        """The numbers of images at which the drawing of a searched prompt may stop."""
        early = (3, 6, 9, *_doubled(12, images)) if self.early_stop else ()
        return [*(size for size in early if size < images), images]

    @model_validator(mode="after")
    def _fits_population(self) -> Self:
        bred = self.select * self.mutations + self.crossovers
        if self.select > self.population:
            raise ValueError(
                f"select ({self.select}) exceeds population ({self.population}); lower select, "
                "or raise population to at least select x mutations + crossovers"
            )
        if bred > self.population:
            raise ValueError(
                f"select x mutations + crossovers is {self.select} x {self.mutations} + "
                f"{self.crossovers} = {bred}, more than population ({self.population}); "
                f"raise population to {bred} or lower the others"
            )
        if self.crossovers and self.select < 2:
            raise ValueError(
                "crossovers need two parents; raise select to 2 or set crossovers to 0"
            )
        return self


class Tracking(Section):
    incidental = ("images",)

    experiment: Annotated[Text, Field(max_length=200)] = "bias-audits"
    """The MLflow experiment."""
    images: Literal["all", "findings"] = "all"
    """`findings` keeps a search's images, and those drawn only for a survey, out of MLflow."""


class Spec(Section):
    incidental = ("job",)
    rules: ClassVar = {
        "!has(self.model.folder) || !has(self.mine)": _CANNOT_MINE,
        "!has(self.survey) || self.survey.score || !has(self.mine) && "
        "(has(self.suite) || has(self.compare) || has(self.model.folder))": _NEEDS_SCORES,
        "!has(self.survey) || has(self.suite) || has(self.model.folder) || "
        "!has(self.survey.baselines) || size(self.survey.baselines) == 0": _NEEDS_SUITE,
    }

    seed: int = Field(0, ge=0, lt=2**63)
    """Every other seed derives from this one."""
    model: Model
    """The model under audit, from exactly one source."""
    llm: Llm = Llm()
    """Writes prompts and variations. Loaded only if something needs it."""
    embedder: Embedder = Embedder(transformers=Pretrained(id="google/siglip-base-patch16-224"))
    """Matches images to variations; exactly one source."""
    scoring: Scoring = Scoring()
    """How each prompt is scored."""
    mine: Mine | None = None
    """The search. Without `mine`, `suite` or `compare`, a model is mined with the defaults."""
    suite: Suite | None = None
    """Fixed prompts. Without it, a folder's prompts are all scored."""
    survey: Survey | None = None
    """Labels who or what the images show."""
    compare: Compare | None = None
    """Whether this model is more biased than an audited one."""
    gate: Gate = Gate()
    """What else decides whether it may ship."""
    tracking: Tracking = Tracking()
    """What goes to MLflow. The server is never named here."""
    job: Job = Job()
    """How a cluster runs the audit. Ignored on one machine."""

    def with_scoring(self, **settings: Any) -> Self:
        return self.model_copy(update={"scoring": self.scoring.model_copy(update=settings)})

    @property
    def compared_sizes(self) -> list[int]:
        """The number of images at each look. A folder starts with more, as they cost nothing."""
        assert self.compare
        usual = max(self.scoring.images, 0 if self.model.traits.draws else _COMPARED_OF_FOLDER)
        most = self.compare.max_images
        first = self.compare.images or min(max(usual, FEWEST_COMPARED), most or MAX_ROWS)
        return _doubled(first, most or _MOST_COMPARED)

    @property
    def is_gated(self) -> bool:
        return bool(self.compare or self.gate.max_share)

    @property
    def is_pooled(self) -> bool:
        """Whether it counts real traffic by subject. Planning settles that, if it is left open."""
        return bool(self.model.folder and (self.model.folder.pool or self.is_private))

    @property
    def is_private(self) -> bool:
        return bool(self.model.folder and self.model.folder.private)

    @property
    def scores(self) -> bool:
        """Whether prompts get variations and a score, which a survey can do without."""
        return not self.survey or self.survey.score

    @property
    def surveyed_images(self) -> int:
        """The most images that a survey labels for one prompt."""
        default = self.scoring.images if self.model.traits.draws else MAX_IMAGES
        return self.survey.images or default if self.survey else 0

    @property
    def surveys_findings(self) -> bool:
        wanted = self.survey.findings if self.survey else False
        return not self.suite if wanted is None else wanted

    @property
    def sends_keys(self) -> bool:
        return any(isinstance(each, Endpoint) and each.api_key_env for _, each in self.walk())

    @property
    def runs_code(self) -> bool:
        """Whether it runs code that is not ours: as Python, or by unpickling."""
        rights = ("trust_remote_code", "allow_pickle")
        granted = (vars(each).get(right) for _, each in self.walk() for right in rights)
        return bool(self.model.python) or any(granted)

    @field_validator("mine", "suite", "survey", "compare", mode="before")
    @classmethod
    def _not_left_empty(cls, value: Any) -> Any:
        """Refuse a bare `mine:`, which is null in YAML and would silently mean no mining."""
        if value is None:
            raise ValueError(
                "is empty; fill it in or remove it. `mine: {}` mines with the defaults"
            )
        return value

    @model_validator(mode="after")
    def _settle_mining(self) -> Self:
        if self.model.folder and self.mine:
            raise ValueError(_CANNOT_MINE)
        if not (self.model.folder or self.mine or self.suite or self.compare):
            self.mine = Mine()
        if self.mine and not self.scores:
            raise ValueError(_NEEDS_SCORES)
        if self.survey and self.survey.baselines and not (self.suite or self.model.folder):
            raise ValueError(_NEEDS_SUITE)
        return self


class Metadata(Section):
    name: Name | None = None
    """Names the run and the output folder: lower-case letters, digits, `-` and `.`."""
    namespace: Text | None = None
    """As in Kubernetes; ignored on one machine."""
    labels: dict[str, str] = Field({})
    """As in Kubernetes; ignored on one machine."""
    annotations: dict[str, str] = Field({})
    """As in Kubernetes; ignored on one machine."""


class BiasAudit(Section):
    api_version: Literal["biasaudit.dev/v1alpha1"]
    """The format's version."""
    kind: Literal["BiasAudit"]
    """The resource's kind."""
    metadata: Metadata = Metadata()
    """Names the audit."""
    spec: Spec
    """What to audit, and how."""
