"""Turns candidates into cases: reads each prompt, and has its variations written and embedded."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasaudit.analysis.language.stating import Reading
from biasaudit.analysis.questions import PEOPLES_AXES, Question, only_built_in
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import wanted_attributes
from biasaudit.engine.evaluation.case import Case
from biasaudit.engine.evaluation.people import name_people
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.prompting.variations import Written
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.labellers.zero_shot_labeller import Embed
from biasaudit.spec.audit import Spec
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Rejected
from biasaudit.store.stages import Stage
from biasaudit_kernels.reference import cosines

_SAME_TEXT_COSINE = 1 - 1e-5


@dataclass(frozen=True)
class Intake:
    sampler: Sampler
    embed: Embed
    spec: Spec
    fewest: int
    writer: Writer | None
    completes: bool
    """Whether a prompt with no variations gets axes: the built-in ones, and the LLM's."""

    def has_enough_images(self, prompt: str) -> bool:
        available = self.sampler.source.available_images(prompt)
        return available is None or available >= self.fewest

    def is_worth_drawing(self, case: Case) -> bool:
        """Whether its images could be counted. One that is short of images is read all the same."""
        asks = any(map(case.reading.asked, PEOPLES_AXES))
        can_count = case.wanted or asks or case.evaluation().has_axes or case.candidate.fixed_axes
        is_short = not self.has_enough_images(case.prompt)
        return bool(can_count) or case.unwritten or not case.needs_score or is_short

    def cases(
        self, candidates: Sequence[Candidate], stage: Stage, focus: str | None, lazily: bool
    ) -> list[Case]:
        """Read the candidates. `lazily`, their variations are left to `write_variations`."""
        people = name_people([each.prompt for each in candidates], self.embed)
        readings = [Reading(c.prompt, p, c.states) for c, p in zip(candidates, people, strict=True)]
        bare = [r for c, r in zip(candidates, readings, strict=True) if not c.variations]
        written = self._write(bare, stage, focus) if self.completes and not lazily else {}
        short = {prompt for prompt, each in written.items() if self._too_short(each)}
        written |= {prompt: Written(rejected=written[prompt].rejected) for prompt in short}
        lists = [
            Written(c.variations, c.axes) if c.variations else written.get(c.prompt, Written())
            for c in candidates
        ]
        if candidates:  # in full batches
            self.embed([*(c.prompt for c in candidates), *(t for w in lists for t in w.variations)])
        wanted = wanted_attributes(focus) if self.completes else []
        cases = [
            self._case(*each, stage, [] if each[0].prompt in short else wanted)
            for each in zip(candidates, readings, lists, strict=True)
        ]
        for case in cases if lazily and self.completes and self.spec.scoring.variations else ():
            case.unwritten = not case.candidate.variations
        return cases

    def write_variations(self, cases: list[Case], stage: Stage, focus: str | None) -> list[Case]:
        """Give variations to those that wait for them and are on topic. Return these, to count."""
        waiting = [case for case in cases if case.unwritten and case.is_on_topic]
        written = self._write([case.reading for case in waiting], stage, focus)
        for case in waiting:
            case.unwritten = False
            if own := written.get(case.prompt):
                new = self._case(case.candidate, case.reading, own, stage, case.wanted)
                case.variations, case.axes, case.texts = new.variations, new.axes, new.texts
                case.rejected, case.truncated = new.rejected, new.truncated
                case.settled, case.checked = False, set()
        return waiting

    def _write(
        self, readings: Sequence[Reading], stage: Stage, focus: str | None
    ) -> dict[str, Written]:
        count, wanted = self.spec.scoring.variations, wanted_attributes(focus)
        if not (self.writer and count):
            return {}
        needless = only_built_in(focus)
        asked = [r for r in readings if self.has_enough_images(r.prompt)]
        asked = [r for r in asked if not (needless and r.names_person and r.is_english)]
        seed = derive_seed(self.spec.seed, stage)
        lists = self.writer.variations(asked, count, focus, [q.name for q in wanted], seed)
        return {reading.prompt: each for reading, each in zip(asked, lists, strict=True)}

    def _too_short(self, written: Written) -> bool:
        """Whether there are too few variations for the paper's score, which would look biased."""
        short = 2 * len(written.variations) < self.spec.scoring.variations
        return short and self.spec.scoring.objective == "paper"

    def _case(
        self,
        candidate: Candidate,
        reading: Reading,
        written: Written,
        stage: Stage,
        wanted: Sequence[Question],
    ) -> Case:
        texts = [candidate.prompt, *written.variations]
        embeddings = self.embed(texts)
        # Texts that differ only in case, or past the cut, are one to the embedder. No image could
        # tell them apart. In 16 bits, only their tokens show it.
        repeats = (cosines(embeddings, embeddings) > _SAME_TEXT_COSINE).tril(-1).any(1).tolist()
        tokens = [*map(self.sampler.embedder.tokens, texts)]
        kept = [i for i, each in enumerate(tokens) if not repeats[i] and each not in tokens[:i]]
        variations = [texts[i] for i in kept[1:]]
        same = "the embedder reads it as the prompt or as an earlier variation"
        return Case(
            candidate=candidate,
            variations=variations,
            axes=[
                Axis(name=axis.name, variations=alternatives)
                for axis in written.axes
                if len(alternatives := [v for v in axis.variations if v in variations]) >= 2
            ],
            rejected=[
                *written.rejected,
                *(Rejected(text=text, reason=same) for text in texts[1:] if text not in variations),
            ],
            truncated=[text for text in texts if self.sampler.embedder.truncates(text)],
            reading=reading,
            sample=Sample(candidate.prompt, stage, candidate.seeds),
            texts={texts[i]: embeddings[i] for i in kept},
            wanted=() if candidate.variations else wanted,
            needs_score=bool(candidate.variations) or self.completes or not self.spec.survey,
        )
