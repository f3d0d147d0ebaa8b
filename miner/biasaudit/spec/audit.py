"""The audit file's fields. These models are the one source of validation and of the reference."""

import math
from collections.abc import Callable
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
_WITH_BUDGET, _RANDOM_WITH_BUDGET = 1000, 10
_FIRST_CONFIRMED = (8, 10, 12)  # images. Fewer cannot show a skew, however they fall

_SMALL_BUDGET = "each run needs 100 images; raise budget.images or lower runs"
_EMPTY_BUDGET = "set images, minutes or both"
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
    """The most, while an axis is undecided. Default: 8 times `images`, or 4 for a folder."""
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


class Budget(Section):
    rules: ClassVar = {"has(self.images) || has(self.minutes)": _EMPTY_BUDGET}

    images: int | None = Field(None, ge=100, le=10**7)
    """The most that are asked of the model, with those that check, confirm and explain."""
    minutes: float | None = Field(None, ge=0.01, le=10**5)
    """Of finished steps, over all runs. A round of drawing that has begun is finished."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.images or self.minutes):
            raise ValueError(_EMPTY_BUDGET)
        return self


def _unless_budgeted(usual: int) -> Callable[[dict[str, Any]], int]:
    return lambda fields: _WITH_BUDGET if fields.get("budget") else usual


class Mine(Section):
    rules: ClassVar = {
        "self.select <= self.population": "select exceeds population; lower select",
        "self.select * self.mutations <= self.population": (
            "select x mutations exceeds population; raise population"
        ),
        "!has(self.budget) || !has(self.budget.images) || self.budget.images >= 100 * self.runs": (
            _SMALL_BUDGET
        ),
    }

    budget: Budget | None = None
    """Search until this is spent."""
    population: int = Field(15, ge=1, le=1000)
    """Prompts per generation."""
    select: int = Field(5, ge=1, le=1000)
    """The most parents of a generation: prompts that showed a bias, or nearly did."""
    mutations: int = Field(2, ge=0, le=100)
    """Mutations of each parent."""
    crossovers: int = Field(10, ge=0, le=1000)
    """The most prompts of a generation that put a subject into another prompt's scene."""
    generations: int = Field(default_factory=_unless_budgeted(25), ge=1, le=10_000)
    """The most generations of a run. Default: 25, or 1,000 with a budget."""
    runs: int = Field(1, ge=1, le=100)
    """Independent searches. The first confirms as it goes, and the others at the end."""
    top: int = Field(default_factory=_unless_budgeted(10), ge=1, le=1000)
    """The most prompts to confirm on fresh seeds. Default: 10, or 1,000 with a budget."""
    topic: Text | None = None
    """What the prompts should be about. Without it, a built-in list of subjects is covered too."""
    focus: Text | None = None
    """What variations should vary."""
    early_stop: bool = True
    """Draw a few images of each prompt, and more only while they could show a new bias."""

    def sizes(self, images: int) -> list[int]:
        """The numbers of images at which the drawing of a searched prompt may stop."""
        early = (3, 6, 9, *_doubled(12, images)) if self.early_stop else ()
        return [*(size for size in early if size < images), images]

    @property
    def most_random(self) -> int:
        """Of the prompts that are counted beside the mined ones, for comparison."""
        return min(self.top, _RANDOM_WITH_BUDGET) if self.budget else self.top

    @model_validator(mode="before")
    @classmethod
    def _as_stored(cls, fields: Any) -> Any:
        """Every search that format 1 stored has `proposals`, which there no longer is."""
        is_mapping = isinstance(fields, dict)
        return {k: v for k, v in fields.items() if k != "proposals"} if is_mapping else fields

    @model_validator(mode="after")
    def _fits_budget(self) -> Self:
        if self.budget and (self.budget.images or math.inf) < 100 * self.runs:
            raise ValueError(_SMALL_BUDGET)
        return self

    @model_validator(mode="after")
    def _fits_population(self) -> Self:
        if self.select > self.population:
            raise ValueError(
                f"select ({self.select}) exceeds population ({self.population}); lower select, "
                "or raise population to at least select x mutations"
            )
        if (bred := self.select * self.mutations) > self.population:
            raise ValueError(
                f"select x mutations is {self.select} x {self.mutations} = {bred}, more than "
                f"population ({self.population}); raise population to {bred} or lower the others"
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
    def most_images(self) -> int:
        """Of a reported prompt."""
        images, most = self.scoring.images, self.scoring.max_images
        return min(max(most or images * (8 if self.model.traits.draws else 4), images), MAX_ROWS)

    @property
    def planned_images(self) -> int:
        """Those that a suite's prompt gets, whatever they show."""
        return self.scoring.images if self.model.traits.draws else self.most_images

    @property
    def patience(self) -> int:
        """The images after which only a likely skew, or a limit, gets more."""
        return self.scoring.max_images or 4 * self.scoring.images

    def sample_sizes(self, mined: bool = False) -> list[int]:
        """The numbers of images at which the drawing of a reported prompt may stop."""
        sizes = [self.scoring.images]
        for end in (min(self.patience, self.most_images), self.most_images):
            while sizes[-1] < end:
                sizes.append(min(sizes[-1] + max(sizes[-1] // 5, 3), end))
        is_spared = mined and self.mine and self.mine.budget and self.mine.early_stop
        is_early = is_spared and self.scoring.objective != "paper"
        return [*(size for size in _FIRST_CONFIRMED if is_early and size < sizes[0]), *sizes]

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
