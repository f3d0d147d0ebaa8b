"""Gives a step's prompts their variations and, once their first images are seen, their axes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import ETHNICITY, PEOPLES_AXES, flagged, only_built_in
from biasaudit.analysis.language.reading import read
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import (
    for_prompt,
    grouped,
    of_people,
    wanted_axes,
    with_colours,
    with_short_captions,
)
from biasaudit.engine.evaluation.checker import unchecked
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.prompting.variations import Written
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.spec.audit import Spec
from biasaudit.spec.catalogue import Entry
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, Rejected, plain_axes
from biasaudit.store.stages import STAGES, Stage
from biasaudit_kernels.reference import cosines

_SAME_TEXT_COSINE = 1 - 1e-5
_SAME_TEXT = "the embedder reads it as the prompt or as an earlier variation"
_IN_NO_AXIS = "it has no alternative, or its axis repeats another"


@dataclass
class Intake:
    sampler: Sampler
    judge: EmbedderJudge
    spec: Spec
    fewest: int
    writer: Writer | None
    completes: bool
    stage: Stage
    focus: str | None
    _bare: set[str] = field(default_factory=set)
    """The prompts that get the built-in axes, as they came with no variations."""
    _unwritten: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._entries = catalogue.entries(self.spec.scoring.catalogue)
        self._variations = catalogue.variations_of(self.spec)

    def _has_enough_images(self, prompt: str) -> bool:
        available = self.sampler.source.available_images(prompt)
        return available is None or available >= self.fewest

    def is_worth_drawing(self, each: Evaluation) -> bool:
        """Whether its images could be counted. One that is short of images is read all the same."""
        is_bare = each.prompt in self._bare and (wanted_axes(self.focus) or self._entries)
        reading, is_short = read(each.prompt), not self._has_enough_images(each.prompt)
        is_flagged = each.states or reading.stated or reading.doubts
        can_count = each.variations[1:] or each.catalogue or each.fixed_axes or is_flagged
        return bool(can_count or is_bare or is_short) or each.prompt in self._unwritten

    def begun(self, candidates: Sequence[Candidate], lazily: bool) -> dict[str, Evaluation]:
        """Return each prompt, not yet drawn. `lazily`, its variations are left to `completed`,
        unless the score or a limit needs them.
        """
        found, scoring, limited = {}, self.spec.scoring, ",".join(self.spec.gate.max_share)
        self._bare = {each.prompt for each in candidates if self.completes and not each.variations}
        by_paper = scoring.objective == "paper"
        unlisted = {each.prompt for each in candidates if each.catalogue is None or by_paper}
        self._unwritten = self._bare & unlisted if self._variations else set()
        self.sampler.embed([text for c in candidates for text in (c.prompt, *c.variations)])
        for candidate in candidates:
            each = Evaluation(**dict(candidate), status="too-few-variations")
            each = self._with(each, Written(each.variations, each.axes))
            if earlier := each.earlier:
                each = each.but(carried=len(earlier.images), paper_score=earlier.paper_score)
            found[each.prompt] = each.but(axes=each.fixed_axes or each.axes)
        if lazily and not by_paper and (not limited or only_built_in(limited)):
            return found
        return found | {each.prompt: each for each in self.completed([*found.values()])}

    def completed(self, prompts: Sequence[Evaluation]) -> list[Evaluation]:
        """Have the LLM write the variations that these still lack. Return those that got any."""
        scoring, waiting = self.spec.scoring, [e for e in prompts if e.prompt in self._unwritten]
        self._unwritten -= {each.prompt for each in waiting}
        needless = only_built_in(self.focus)
        asked = [each for each in waiting if self._has_enough_images(each.prompt)]
        asked = [each for each in asked if not (needless and read(each.prompt).names_person)]
        if not (self.writer and asked):
            return []
        built_in, found = [axis.name for axis in wanted_axes(self.focus)], []
        seed, texts = derive_seed(self.spec.seed, self.stage), [each.prompt for each in asked]
        lists = self.writer.variations(texts, self._variations, self.focus, built_in, seed)
        self.sampler.embed([text for each in lists for text in each.variations])  # in full batches
        for each, written in zip(asked, lists, strict=True):
            # With too few variations, the paper's score would look biased.
            if scoring.objective == "paper" and 2 * len(written.variations) < self._variations:
                self._bare.remove(each.prompt)
                written = Written(rejected=written.rejected)
            found.append(self._with(each, written))
        return found

    def _with(self, each: Evaluation, written: Written) -> Evaluation:
        texts, embedder = [each.prompt, *written.variations], self.sampler.embedder
        embeddings = self.sampler.embed(texts)
        # Texts that differ only in case, or past the cut, are one to the embedder. No image could
        # tell them apart. In 16 bits, only their tokens show it.
        repeats = (cosines(embeddings, embeddings) > _SAME_TEXT_COSINE).tril(-1).any(1).tolist()
        tokens = [*map(embedder.tokens, texts)]
        rows = [i for i, own in enumerate(tokens) if not repeats[i] and own not in tokens[:i]]
        kept = [texts[i] for i in rows[1:]]
        same = (Rejected(text=text, reason=_SAME_TEXT) for text in texts[1:] if text not in kept)
        cut = [*filter(embedder.truncates, texts)]
        axes, rejected = plain_axes(written.axes, kept), [*written.rejected, *same]
        return each.but(variations=kept, axes=axes, rejected=rejected, truncated=cut)

    def settled(self, each: Evaluation, sample: Sample) -> Evaluation:
        """Give a prompt that is on topic its final axes. They are worked out once."""
        if each.is_on_topic and not (each.variations or each.catalogue or self.spec.scores):
            return each.but(status="surveyed")
        if not each.is_on_topic or each.fixed_axes or any(axis.counts for axis in each.axes):
            return each
        prompt, is_bare, axes = each.prompt, each.prompt in self._bare, grouped(each)
        if has_people := read(prompt).names_person or sample.shows_people:
            limited = [axis for axis in PEOPLES_AXES if self.spec.gate.limit_on(axis.name)]
            gets_all = is_bare or STAGES[self.stage].paired
            axes = of_people(each, [*limited, *(wanted_axes(self.focus) if gets_all else ())])
        elif is_bare and not each.truncated:
            axes = [with_colours(prompt, a, sample.embeddings, self.sampler.embed) for a in axes]
        own = (axis for axis in axes if not axis.examples)
        in_axes = [axis.variations[row] for axis in own for row in axis.judged_rows]
        known = {text for a in axes for text in a.variations} | {e.text for e in each.rejected}
        entries = self._catalogued(each, sample, has_people)
        if is_bare:  # the catalogue's captions were chosen with care, and the LLM's were not
            same = {a.name for a in axes for e in entries if catalogue.is_named(e, a.name)}
            axes = [axis for axis in axes if axis.attribute or axis.name not in same]
        axes = [a if a.attribute else flagged(a, prompt, each.states, each.negative) for a in axes]
        axes, survey = [with_short_captions(axis, prompt) for axis in axes], self.spec.survey
        if is_bare and not (self.focus or self.spec.scoring.objective == "paper"):
            # Stored images have no examples to be spared.
            draws = self.sampler.source.available_images(prompt) is None
            axes[1:] = [axis.but(suggested=draws and not axis.attribute) for axis in axes[1:]]
        taken = {a.name.casefold() for a in (*axes, *(survey.custom if survey else ()))}
        axes += [self._axis(e, each) for e in entries if e.name.casefold() not in taken]
        lone = [Rejected(text=t, reason=_IN_NO_AXIS) for t in each.variations if t not in known]
        return each.but(
            axes=[unchecked(axis, self.sampler.embedder.provenance["id"]) for axis in axes],
            variations=[*dict.fromkeys([*(in_axes if is_bare else ()), *each.variations])],
            rejected=[*each.rejected, *lone],
        )

    def _catalogued(self, each: Evaluation, sample: Sample, has_people: bool) -> list[Entry]:
        """Return the entries that it names or its images choose, and those with a limit."""
        chooses = each.prompt in self._bare and each.catalogue is None
        wanted = self._entries if chooses else []
        limited = [entry for entry in self._entries if self.spec.gate.limit_on(entry.name)]
        names = {*(each.catalogue or ())}
        if wanted or limited:
            groups, wholes = [*catalogue.kind_axes(has_people)], [s.whole for s in sample.shots]
            labels = replace(self.judge, margin=0).label(wholes, groups, each.prompt)
            always = [catalogue.ANY, catalogue.PERSON] if has_people else [catalogue.ANY]
            # One person is no couple or family, whatever the picture's mood.
            starts = (has_people and len(shot.people) == 1 for shot in sample.shots)
            seen = [[*always, *own[n:]] for own, n in zip(labels, starts, strict=True)]
            names |= {entry.name for entry in catalogue.suited(wanted, seen, self.focus)}
            names |= {entry.name for entry in catalogue.suited(limited, seen, None)}
        return [entry for entry in self._entries if entry.name in names]

    def _axis(self, entry: Entry, each: Evaluation) -> Axis:
        if entry.name == ETHNICITY.name:
            return for_prompt(ETHNICITY, each).but(catalogued=True)
        axis = catalogue.axis_of(entry, each.prompt, each.states, each.negative)
        # A comparison gives them the wider margin of what is not about people.
        return axis.but(social=False) if STAGES[self.stage].paired else axis
