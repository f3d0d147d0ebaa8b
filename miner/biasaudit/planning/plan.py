"""What an audit will do and cost, worked out from its file alone. No model loads here."""

import difflib
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, get_args

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import PEOPLES_AXES, only_built_in, surveyed_axes
from biasaudit.analysis.language.prefixes import without_prefix, wordings
from biasaudit.analysis.language.subjects import MOST_SHORTER
from biasaudit.analysis.proportions import images_to_pass
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning import builtin
from biasaudit.planning.audit_file import Place, document_in, parse_audit, place_of
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.meta_prompts import PROMPTS_PER_REQUEST, MetaPrompts
from biasaudit.planning.own_axes import check_catalogue
from biasaudit.planning.reference_shares.matching import check_baseline
from biasaudit.planning.shards import Shard
from biasaudit.planning.traffic import Traffic, is_traffic
from biasaudit.spec.audit import BiasAudit, Spec
from biasaudit.spec.catalogue import Catalogue
from biasaudit.spec.model import MAX_PIXELS
from biasaudit.spec.sources import NO_FUNCTION, Drawing
from biasaudit.spec.suite import MAX_PROMPTS, SuitePrompt
from biasaudit.spec.survey import MAX_IMAGES, BuiltInAttribute, Survey
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import PROMPTS_PER_PART, Step
from biasaudit.store.stages import SIDES

log = logging.getLogger(__name__)
_ALTERNATIVES = 3  # of a usual axis, such as one that a search checks


@dataclass(frozen=True)
class Cost:
    """An audit's estimated size, before any early stop, redrawn image or repeated request.

    Of a search with a budget, only that number of images is known.
    """

    prompts: int
    images: int
    examples: int  # to check the judge, if every prompt is about a person and needs its own
    llm_calls: int
    compared_images: int = 0  # on both sides together
    surveyed_images: int = 0  # beside those that are scored
    until_decided: int = 0  # at most
    while_in_doubt: int = 0  # at most, on both sides together
    for_causes: int = 0  # at most

    @property
    def drawn_by_model(self) -> int:
        """The most images that this model may draw. A baseline draws its own side."""
        extra = 2 * self.examples + self.surveyed_images + self.until_decided + self.for_causes
        return self.images + extra + (self.compared_images + self.while_in_doubt) // 2


@dataclass(frozen=True)
class Plan:
    audit: BiasAudit
    suite: list[Candidate]
    folder: FolderIndex | None
    meta_prompts: MetaPrompts
    place: Place
    traffic: Traffic | None = None
    given: Any = None
    """The model that a caller holds in memory, for a `model.python` that names no function."""
    fetch: Callable[[str], Path] | None = None
    """Gives the folder of a model in MLflow. The engine sets it, since only it knows the store."""

    @property
    def spec(self) -> Spec:
        return self.audit.spec

    @property
    def needs_llm(self) -> bool:
        """Whether there is a search, or any variations, attributes or cluster names to write."""
        spec, survey = self.spec, self.spec.survey
        by_paper = spec.scoring.objective == "paper"
        unlisted = (each for each in self.suite if each.catalogue is None or by_paper)
        bare = {each.prompt for each in unlisted if not each.variations}
        writes = spec.scores and catalogue.variations_of(spec) and bare - self.short_of_images()
        proposes = survey and survey.open_bias and self.suite
        names = survey and survey.clusters and not all(each.cluster for each in self.suite)
        return bool(spec.mine or writes or proposes or names)

    @property
    def _counts_things(self) -> bool:
        spec, mine = self.spec, self.spec.mine
        has_axes = catalogue.variations_of(spec) or catalogue.entries(spec.scoring.catalogue)
        return bool(has_axes) and not only_built_in((mine and mine.focus) or spec.scoring.focus)

    @property
    def topic(self) -> str | None:
        """What the search's LLM is to write about. Things are no use if only people have axes."""
        given = self.spec.mine and self.spec.mine.topic
        return given or (None if self._counts_things else "people")

    @property
    def subjects(self) -> dict[str, list[str]]:
        """The built-in subjects for the search, unless the audit says what to write about."""
        mine = self.spec.mine
        if not mine or mine.topic or "prompts" in self.meta_prompts.replaced:
            return {}
        return builtin.people() | (builtin.things() if self._counts_things else {})

    def steps(self, shard: Shard, baseline: Baseline | None = None) -> list[Step]:
        """Return the shard's steps. With a `baseline`, they include a comparison's first look."""
        if self.traffic:
            return shard.traffic_steps(self.spec, len(self.traffic.parts), bool(baseline))
        parts = range(self.compared_parts(baseline) if baseline and shard.concludes else 0)
        sides = [Step(stage=side, index=part) for side in SIDES for part in parts]
        return shard.steps(self.spec, len(self.suite)) + sides

    @property
    def _most_reported(self) -> int:
        """Count the search's prompts that may be reported: mined ones, and random ones."""
        if not (mine := self.spec.mine):
            return 0
        paid = mine.budget and mine.budget.images
        most = paid // self.spec.sample_sizes(mined=True)[0] if paid else math.inf
        return int(min(mine.top + mine.most_random, most))

    def _most_compared(self, baseline: Baseline | None) -> int:
        """Count the prompts that may be compared. An unknown baseline is assumed alike."""
        confirmed = self._most_reported
        if not baseline:
            return len(self.suite) + 2 * confirmed
        return len({each.prompt for each in (*self.suite, *baseline.prompts)}) + confirmed

    def compared_parts(self, baseline: Baseline) -> int:
        return math.ceil(self._most_compared(baseline) / PROMPTS_PER_PART)

    @property
    def fewest_images(self) -> int:
        return self.spec.model.fewest_images(self.spec.scoring.images)

    def short_of_images(self) -> set[str]:
        folder, fewest = self.folder, self.fewest_images
        return {c.prompt for c in self.suite if folder and len(folder.files(c.prompt)) < fewest}

    def surveyed_images(self, prompt: str) -> int:
        """Count the images that a survey takes beside those that are scored."""
        if not (survey := self.spec.survey):
            return 0
        texts = wordings(prompt, survey.prefixes).values()
        available = dict.fromkeys(texts, MAX_IMAGES)
        if folder := self.folder:
            available = {text: len(folder.files(text)) for text in texts if text in folder}
        each = math.ceil(self.spec.surveyed_images / len(available))
        taken = {text: min(each, count) for text, count in available.items()}
        return sum(taken.values()) - min(taken.get(prompt, 0), self.spec.planned_images)

    def _survey_notices(self, survey: Survey) -> Iterator[str]:
        plain = [c.prompt for c in self.suite if without_prefix(c.prompt, survey.prefixes) is None]
        if survey.prefixes and plain:
            yield (
                f"{len(plain)} of {len(self.suite)} prompts, such as {plain[0][:80]!r}, start with "
                "none of spec.survey.prefixes, and are drawn as they are"
            )
        given = len(self.spec.suite.prompts or []) if self.spec.suite else 0
        if given > len(self.suite):
            yield (
                f"{given - len(self.suite)} of {given} prompts differ from an earlier one only in "
                "their prefix, and are pooled with it"
            )
        unpaired = survey.images or survey.prefixes or survey.open_bias
        if unpaired and not (self.suite or self.spec.mine):
            yield (
                "A comparison labels only its paired images; spec.survey's images, prefixes and "
                "openBias need a suite or a search"
            )
        if self.spec.mine and not self.spec.surveys_findings:
            yield "Only the suite is surveyed; set spec.survey.findings to label what is mined too"

    def notices(self) -> Iterator[str]:
        """Yield warnings of what is valid, but may not do what its author expects."""
        if self.spec.compare and not (self.spec.mine or self.suite or self.traffic):
            yield "Only the baseline's prompts are compared; add spec.mine to look for new biases"
        today = datetime.now(UTC).date()
        for each in (each for each in self.spec.gate.waivers if each.until < today):
            yield f"The waiver for {each.prompt[:80]!r} expired on {each.until}"
        budget = self.spec.model.endpoint and self.spec.model.endpoint.max_images
        if budget and (most := self.cost().drawn_by_model) > budget:
            yield (
                f"The audit may need {most:,} images, and stops unfinished at "
                f"spec.model.endpoint.maxImages, {budget:,}"
            )
        if self.folder:
            yield from self.folder.notices()
        if self.traffic:
            return
        if self.spec.compare:
            yield from self.too_few_to_pass(self.folder)
        if short := self.short_of_images():
            yield (
                f"{len(short)} of {len(self.suite)} prompts, such as {min(short)!r}, have under "
                f"{self.fewest_images} images and cannot be scored"
            )
        if self.spec.survey:
            yield from self._survey_notices(self.spec.survey)
        elif self.folder:
            most = max(len(self.folder.files(candidate.prompt)) for candidate in self.suite)
            if most > (cap := self.spec.most_images):
                yield (
                    f"Prompts have up to {most} images, of which at most {cap} are sampled; raise "
                    "spec.scoring.images to use more"
                )

    def too_few_to_pass(self, folder: FolderIndex | None) -> Iterator[str]:
        """Yield a warning if this side of the comparison will hardly rule the margin out."""
        assert self.spec.compare
        margin, most = self.spec.compare.margin, self.spec.compared_sizes[-1]
        has, source = most, "spec.compare.maxImages allows"
        if folder:
            prompts = [e.prompt for e in self.suite if e.prompt in folder] or folder.prompts
            if (fewest := min(len(folder.files(each)) for each in prompts)) < most:
                has, source = fewest, f"{folder.root} has as few as"
        if has < (needed := images_to_pass(margin)):
            yield (
                f"A pass needs about {needed:,} images a prompt from each model, and {source} "
                f"{has:,}. So expect exit code 4 unless a large regression shows. The verdict "
                "will say what was ruled out"
            )

    def with_notices(self) -> Self:
        for notice in self.notices():
            log.warning("%s", notice)
        return self

    def cost(self, baseline: Baseline | None = None) -> Cost:
        if self.traffic:
            return Cost(len(self.traffic.prompts), len(self.traffic.paths), 0, 0)
        cost, spec = self._scoring_cost(), self.spec
        if spec.compare:
            sides, (first, *later) = 2 * self._most_compared(baseline), spec.compared_sizes
            more = max(later, default=first) - first
            cost = replace(cost, compared_images=sides * first, while_in_doubt=sides * more)
        if not spec.survey:
            return cost
        is_known = not (spec.mine and spec.mine.budget)
        findings = self._most_reported if spec.surveys_findings and is_known else 0
        surveyed = [*(each.prompt for each in self.suite), *[""] * findings]
        groups = {each.group for each in self.suite if not each.cluster}
        calls = len(surveyed) * bool(spec.survey.open_bias) + len(groups) * spec.survey.clusters
        images = sum(map(self.surveyed_images, surveyed))
        classes = sum(len(each.words) for each in surveyed_axes(spec.survey))
        examples = cost.examples + len(surveyed) * classes * self._examples_of_each
        calls += cost.llm_calls
        return replace(cost, llm_calls=calls, surveyed_images=images, examples=examples)

    @property
    def _examples_of_each(self) -> int:
        scoring = self.spec.scoring
        return scoring.examples if scoring.proof_images and not self.folder else 0

    def _scoring_cost(self) -> Cost:
        scoring, mine = self.spec.scoring, self.spec.mine
        variations = catalogue.variations_of(self.spec)
        prompts, writes = len(self.suite), bool(variations)
        short = self.short_of_images()
        scored = [each for each in self.suite if each.variations or self.spec.scores]
        llm_calls = writes * sum(not c.variations and c.prompt not in short for c in scored)
        if self.folder:
            has = (len(self.folder.files(candidate.prompt)) for candidate in self.suite)
            return Cost(prompts, sum(min(n, self.spec.planned_images) for n in has), 0, llm_calls)
        written = variations + sum(len(each.judged_rows) for each in PEOPLES_AXES)
        written += 2 * _ALTERNATIVES * bool(catalogue.entries(scoring.catalogue))
        alternatives = [len(c.variations) or written for c in scored]
        parents = trials = 0
        if mine and not mine.budget:
            searched = mine.runs * mine.generations * mine.population
            top = min(mine.top, searched)
            crossed = mine.crossovers if "crossovers" in self.meta_prompts.replaced else 0
            breeding = (mine.generations - 1) * (crossed + (mine.select if mine.mutations else 0))
            per_run = mine.generations * _requests(mine.population) + breeding
            llm_calls += mine.runs * per_run + _requests(top) + writes * (searched + 2 * top)
            prompts += searched + 2 * top
            alternatives += [written] * 2 * top
            parents = mine.runs * mine.generations * mine.select
            trials = top * (MOST_SHORTER + 2)
        return Cost(
            prompts,
            prompts * scoring.images + ((mine and mine.budget and mine.budget.images) or 0),
            (sum(alternatives) + _ALTERNATIVES * parents) * self._examples_of_each,
            llm_calls,
            until_decided=len(alternatives) * (self.spec.most_images - scoring.images),
            for_causes=trials * (2 * scoring.images + _ALTERNATIVES * self._examples_of_each),
        )


def _requests(prompts: int) -> int:
    return math.ceil(prompts / PROMPTS_PER_REQUEST)


def plan_audit(file: Path) -> Plan:
    place = place_of(file)
    return plan_of(parse_audit(document_in(file), place, str(file), file.stem), place)


def _candidate(entry: SuitePrompt) -> Candidate:
    axes = [Axis(name=axis.name, variations=axis.variations) for axis in entry.axes]
    given = entry.model_dump(include={"prompt", "group", "cluster", "states", "catalogue"})
    return Candidate(**given, origin="suite", variations=entry.readings, axes=axes)


def _pooled(suite: list[Candidate], prefixes: list[str]) -> list[Candidate]:
    """Merge prompts that differ only in their prefix, or each would count the others' images."""
    firsts: dict[object, Candidate] = {}
    for each in suite:
        rest = without_prefix(each.prompt, prefixes)
        firsts.setdefault(each.prompt if rest is None else (rest.casefold(),), each)
    return list(firsts.values())


def _check_survey(survey: Survey, suite: list[Candidate], listed: Catalogue) -> None:
    for baseline in survey.baselines:
        check_baseline(baseline, survey)
    known = {*get_args(BuiltInAttribute), *(each.name for each in survey.custom)}
    names = {each.name for each in catalogue.entries(listed)}
    for each in suite:
        if unknown := set(each.states or []) - known - names:
            raise InvalidInputError(
                f"spec.suite: {each.prompt!r} states {min(unknown)!r}, which is no attribute; use "
                f"any of {sorted(known)}"
            )


def _check_size(drawing: Drawing) -> None:
    options = drawing.options
    sides = [each for name in ("height", "width") if isinstance(each := options.get(name), int)]
    if sides and sides[0] * sides[-1] > MAX_PIXELS:
        raise InvalidInputError(
            f"{drawing.field}.options: the images would be over {MAX_PIXELS // 10**6} "
            "megapixels; lower height and width"
        )


def plan_of(audit: BiasAudit, place: Place, given: Any = None) -> Plan:
    spec, images = audit.spec, audit.spec.model.folder
    if spec.model.drawing:
        _check_size(spec.model.drawing)
    if spec.model.mlflow and spec.model.mlflow.flaw:
        raise InvalidInputError(spec.model.mlflow.flaw)
    if spec.model.python and not spec.model.python.function and given is None:
        raise InvalidInputError(f"spec.model.python: {NO_FUNCTION}")
    folder = FolderIndex.of(images) if images else None
    suite = [_candidate(entry) for entry in spec.suite.prompts or []] if spec.suite else []
    if folder and is_traffic(spec, folder):
        spec = (audit := audit.model_copy(deep=True)).spec
        assert spec.model.folder
        spec.model.folder.pool = folder.is_pooled = True
    elif folder:
        if len(folder.prompts) > MAX_PROMPTS:
            raise InvalidInputError(f"{folder.root} holds over {MAX_PROMPTS:,} prompts; pool them")
        for index, candidate in enumerate(suite):
            if candidate.prompt not in folder:
                (closest,) = difflib.get_close_matches(candidate.prompt, folder.prompts, 1, 0)
                raise InvalidInputError(
                    f"spec.suite.prompts[{index}].prompt: {folder.root} has no images of "
                    f"{candidate.prompt!r}; its closest prompt is {closest!r}"
                )
        suite = suite or [Candidate(prompt=prompt, origin="suite") for prompt in folder.prompts]
        negatives = folder.negatives_of([each.prompt for each in suite])
        suite = [each.but(negative=text) for each, text in zip(suite, negatives, strict=True)]
    if spec.survey:
        suite = _pooled(suite, spec.survey.prefixes)
        _check_survey(spec.survey, suite, spec.scoring.catalogue)
    check_catalogue(spec.scoring.catalogue, suite)
    traffic = Traffic(folder, spec.seed) if folder and folder.is_pooled else None
    return Plan(audit, suite, folder, MetaPrompts(spec.llm.templates), place, traffic, given)
