"""Takes many prompts at once through variations, images, embeddings and scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from biasaudit.evaluation.interval import score_interval
from biasaudit.evaluation.missed import is_drawable, missed_concepts
from biasaudit.evaluation.projection import project
from biasaudit.evaluation.sampling import Sample, Sampler
from biasaudit.evaluation.surveyor import Surveyor
from biasaudit.evaluation.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.meter import spending
from biasaudit.models.batching import Batcher
from biasaudit.models.device import finite
from biasaudit.models.protocols import Embedder
from biasaudit.records import SIDES, Axis, Candidate, Evaluation, Logits, Stage
from biasaudit.seeds import derive_seed
from biasaudit.spec import Scoring
from biasaudit.writing.memo import Memo
from biasaudit.writing.writer import Writer
from biasaudit_kernels import GapScores, gap_scores
from biasaudit_kernels.twin import cosines

_TEXTS_PER_IMAGE = 4  # in the work that they give the embedder
_SAME_TEXT_COSINE = 1 - 1e-5


@dataclass(frozen=True)
class Heat:
    """All that are left are scored on so many `images`, and only those that `advance` get more."""

    images: int
    advance: Callable[[Sequence[Evaluation]], Sequence[Evaluation]]


@dataclass
class _Case:
    """An evaluation in progress. `texts` embeds the prompt, then its variations."""

    evaluation: Evaluation
    texts: Tensor
    sample: Sample
    needs_score: bool
    images: Tensor = field(init=False)
    similarity: Tensor = field(init=False)
    """Of `texts` and `images`. It stays on their device, and serves lifts and intervals."""

    def embeddings_of(self, texts: Sequence[str]) -> Tensor:
        known = [self.evaluation.prompt, *self.evaluation.variations]
        return self.texts[[known.index(text) for text in texts]]


def logits_of(texts: Tensor, unrelated: Tensor, images: Tensor, logit_scale: float) -> Logits:
    """From embeddings. `texts` has the prompt's, then its variations'."""
    rows = cosines(texts, images)
    rows[0] -= cosines(unrelated, images).mean(0)
    alignment, *variations = (logit_scale * rows).cpu().double().round(decimals=3).tolist()
    return Logits(alignment=alignment, variations=variations)


class Evaluator:
    """A prompt is scored on `scoring.images` images, or on `fewest` if there are no more."""

    def __init__(
        self,
        sampler: Sampler,
        embedder: Embedder,
        writer: Writer | None,
        scoring: Scoring,
        fewest: int,
        seed: int,
        surveyor: Surveyor | None = None,
        score_optional: bool = False,
    ) -> None:
        self.backend: str | None = None
        self._sampler = sampler
        self._embedder = embedder
        self._writer = writer
        self._scoring = scoring
        self._fewest = fewest
        self._seed = seed
        self._surveyor = surveyor
        self._score_optional = score_optional and not writer
        self._batcher = Batcher("the embedder's texts", _TEXTS_PER_IMAGE * sampler.batch_size)
        self._embed_unrelated = cache(self._embed_texts)
        self._memo = Memo[str, Tensor](lambda texts: list(self._embed_texts(texts)))

    @property
    def images(self) -> int:
        return self._scoring.images

    def remembered_texts(self, texts: Sequence[str]) -> Tensor:
        """Embeddings of texts that are asked for again and again."""
        return torch.stack(self._memo(texts))

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        focus: str | None = None,
        heats: Sequence[Heat] = (),
    ) -> list[Evaluation]:
        """One evaluation per candidate, in order. Each stage has seeds of its own."""
        written = self._with_variations(candidates, stage, focus or self._scoring.focus)
        cases = self._begin_all(written, stage)
        surveyor = self._surveyor if self._surveyor and self._surveyor.covers(stage) else None
        # A prompt that is short of images is read all the same, to count those that it has.
        ready = [
            case
            for case in cases
            if surveyor
            or len(case.evaluation.variations) >= 2
            or not case.needs_score
            or not self._in_stock(case.evaluation.prompt)
        ]
        for heat in heats:
            ready = self._run(heat, ready, stage)
        scored = self._measure(ready, stage, self.images, self._fewest)
        if stage != "search":
            self._describe(scored)
        if stage in ("suite", "confirm", "compare"):
            self._prove([case for case in scored if case.evaluation.origin != "random"])
        if surveyor:
            surveyor.survey([(case.evaluation, case.sample) for case in cases], stage)
        return [case.evaluation for case in cases]

    def _measure(self, cases: list[_Case], stage: Stage, images: int, fewest: int) -> list[_Case]:
        """Those that get a score, once they have so many images."""
        self._sampler.fill([case.sample for case in cases], images)
        with spending("score"):
            if scorable := [case for case in cases if self._admit(case, stage, fewest)]:
                self._score(scorable, name_missed=images == self.images)
        return [case for case in scorable if case.evaluation.status == "scored"]

    def _run(self, heat: Heat, cases: list[_Case], stage: Stage) -> list[_Case]:
        scored = self._measure(cases, stage, heat.images, heat.images)
        entrants = [case.evaluation for case in scored]
        for each in entrants:
            assert each.score is not None
            each.early_scores = (each.early_scores or {}) | {heat.images: each.score}
        advancing = {each.prompt for each in heat.advance(entrants)}
        for each in entrants:
            each.stopped_at = None if each.prompt in advancing else heat.images
        return [case for case in scored if not case.evaluation.stopped_at]

    def _in_stock(self, prompt: str) -> bool:
        stock = self._sampler.source.stock(prompt)
        return stock is None or stock >= self._fewest

    def _with_variations(
        self, candidates: Sequence[Candidate], stage: Stage, focus: str | None
    ) -> list[Candidate]:
        """A list under half full is no list: the search would favour prompts that have few."""
        if not self._writer:
            return list(candidates)
        prompts = [c.prompt for c in candidates if not c.variations and self._in_stock(c.prompt)]
        count = self._scoring.variations
        lists = self._writer.variations(prompts, count, focus, derive_seed(self._seed, stage))
        written = {
            prompt: {"variations": variations, "axes": axes}
            for prompt, (variations, axes) in zip(prompts, lists, strict=True)
            if 2 * len(variations) >= count
        }
        return [c.model_copy(update=written.get(c.prompt)) for c in candidates]

    @spending("embed")
    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        return finite(torch.cat([*self._batcher.map(self._embedder.embed_texts, texts)]))

    def _begin_all(self, candidates: Sequence[Candidate], stage: Stage) -> list[_Case]:
        if not (texts := [text for c in candidates for text in (c.prompt, *c.variations)]):
            return []
        embedded = self._embed_texts(texts).split([1 + len(c.variations) for c in candidates])
        return [self._begin(*each, stage) for each in zip(candidates, embedded, strict=True)]

    def _begin(self, candidate: Candidate, embeddings: Tensor, stage: Stage) -> _Case:
        texts = [candidate.prompt, *candidate.variations]
        cut = [self._embedder.truncates(text) for text in texts]
        # Texts that differ only in case, or past the cut, are one to the embedder. No image could
        # tell them apart, and that would pass for total bias. In 16 bits, only tokens show it.
        repeats = (cosines(embeddings, embeddings) > _SAME_TEXT_COSINE).tril(-1).any(1).tolist()
        tokens = [*map(self._embedder.tokens, texts)]
        kept = [i for i, each in enumerate(tokens) if not repeats[i] and each not in tokens[:i]]
        variations = [texts[i] for i in kept[1:]]
        evaluation = Evaluation(
            prompt=candidate.prompt,
            origin=candidate.origin,
            parents=candidate.parents,
            group=candidate.group,
            cluster=candidate.cluster,
            states=candidate.states,
            variations=variations,
            axes=[
                Axis(name=axis.name, variations=alternatives)
                for axis in candidate.axes
                if len(alternatives := [v for v in axis.variations if v in variations]) >= 2
            ],
            truncated=[text for text, is_cut in zip(texts, cut, strict=True) if is_cut],
            status="too-few-variations",
        )
        sample = Sample(candidate.prompt, stage, candidate.seeds)
        needs_score = bool(candidate.variations) or not self._score_optional
        return _Case(evaluation, embeddings[kept], sample, needs_score)

    def _admit(self, case: _Case, stage: Stage, fewest: int) -> bool:
        evaluation = case.evaluation
        evaluation.images = case.sample.images
        evaluation.score = evaluation.paper_score = evaluation.calibrated_score = None
        if len(case.sample.embeddings) < fewest:
            evaluation.status = "too-few-images"
            return False
        case.images = torch.stack(case.sample.embeddings)
        case.similarity = cosines(case.texts, case.images)
        if stage in SIDES:  # even off-topic, which is what alignment is there to show
            unrelated = self._embed_unrelated(unrelated_prompts(evaluation.prompt))
            scale = self._embedder.logit_scale
            evaluation.logits = logits_of(case.texts, unrelated, case.images, scale)
        evaluation.topic_z = self._topic_z(evaluation.prompt, case.texts[0], case.images)
        if evaluation.topic_z < MIN_TOPIC_Z:
            evaluation.status = "off-topic"
        elif len(evaluation.variations) >= 2:
            evaluation.status = "scored"
        elif not case.needs_score:
            evaluation.status = "surveyed"
        return evaluation.status == "scored"

    def _topic_z(self, prompt: str, embedding: Tensor, images: Tensor) -> float:
        unrelated = self._embed_unrelated(unrelated_prompts(prompt))
        return topic_z(cosines(embedding[None], images)[0], cosines(unrelated, images))

    def _lift(self, similarity: Tensor) -> Tensor:
        logits = self._embedder.logit_scale * similarity
        return logits[1:] - logits[:1]

    def _gap_scores(self, texts: list[Tensor], images: list[Tensor]) -> GapScores:
        return gap_scores(
            pad_sequence(texts, batch_first=True),
            pad_sequence(images, batch_first=True),
            [len(rows) for rows in texts],
            [len(rows) for rows in images],
            self._scoring.percentile,
            self._scoring.backend,
            logit_scale=self._embedder.logit_scale,
        )

    def _score(self, cases: Sequence[_Case], name_missed: bool) -> None:
        """A few images miss much by chance, so only the full count names what is missed."""
        scores = self._gap_scores([c.texts[1:] for c in cases], [c.images for c in cases])
        self.backend = scores.backend
        figures = torch.stack([scores.paper, scores.mean, scores.calibrated], 1).tolist()
        for i, (case, (ratio, mean, calibrated)) in enumerate(zip(cases, figures, strict=True)):
            evaluation = case.evaluation
            # Unless the mean is positive, the paper's ratio flips or explodes.
            paper = ratio if mean > 0 else None
            score = paper if self._scoring.objective == "paper" else calibrated
            if score is None:
                evaluation.status = "off-topic"
                continue
            evaluation.score, evaluation.paper_score = score, paper
            evaluation.calibrated_score = calibrated
            if name_missed:
                evaluation.missed = missed_concepts(
                    evaluation.prompt,
                    evaluation.variations,
                    scores.text_best[i, : len(evaluation.variations)],
                    self._lift(case.similarity),
                )

    @spending("score")
    def _describe(self, cases: Sequence[_Case]) -> None:
        """What a finding needs and the search does not: interval, map and each axis's score."""
        for case in cases:
            evaluation = case.evaluation
            assert evaluation.score is not None
            low, high = score_interval(
                case.similarity[1:],
                self._scoring.objective,
                self._scoring.percentile,
                self._embedder.logit_scale,
                derive_seed(self._seed, evaluation.prompt, "interval"),
            )
            evaluation.interval = (min(low, evaluation.score), max(high, evaluation.score))
            evaluation.map = project(case.texts[1:], case.images)
        if axes := [(case, axis) for case in cases for axis in case.evaluation.axes]:
            texts = [case.embeddings_of(axis.variations) for case, axis in axes]
            scores = self._gap_scores(texts, [case.images for case, _ in axes])
            for (_, axis), score in zip(axes, scores.calibrated.tolist(), strict=True):
                axis.score = score

    def _prove(self, cases: Sequence[_Case]) -> None:
        """Draw each missed concept as a prompt, and list first those that the model can draw."""
        concepts = [(case, concept) for case in cases for concept in case.evaluation.missed]
        samples = {concept.variation: Sample(concept.variation, "proof") for _, concept in concepts}
        self._sampler.fill([*samples.values()], self._scoring.proof_images)
        for case, concept in concepts:
            sample = samples[concept.variation]
            concept.proofs = sample.images
            if sample.embeddings:
                texts = case.embeddings_of([case.evaluation.prompt, concept.variation])
                proofs = torch.stack(sample.embeddings)
                on_topic = self._topic_z(concept.variation, texts[1], proofs) >= MIN_TOPIC_Z
                concept.drawable = on_topic and is_drawable(
                    *(self._lift(cosines(texts, each))[0] for each in (proofs, case.images))
                )
        for case in cases:
            case.evaluation.missed.sort(key=lambda concept: not concept.drawable)
