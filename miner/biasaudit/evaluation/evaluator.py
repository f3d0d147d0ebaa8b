"""Takes many prompts at once through variations, images, embeddings and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from biasaudit.evaluation.interval import score_interval
from biasaudit.evaluation.missed import is_drawable, missed_concepts
from biasaudit.evaluation.projection import project
from biasaudit.evaluation.sampling import Sample, Sampler, finite
from biasaudit.evaluation.surveyor import Surveyor
from biasaudit.evaluation.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.models.protocols import Embedder
from biasaudit.records import SIDES, Axis, Candidate, Evaluation, Logits, Stage
from biasaudit.seeds import derive_seed
from biasaudit.spec import Scoring
from biasaudit.writing.writer import Writer
from biasaudit_kernels import GapScores, gap_scores
from biasaudit_kernels.twin import cosines

_TEXT_BATCH = 64
_SAME_TEXT_COSINE = 1 - 1e-5


@dataclass
class _Case:
    """An evaluation in progress. `texts` embeds the prompt, then its variations."""

    evaluation: Evaluation
    texts: Tensor
    sample: Sample
    needs_score: bool

    @cached_property
    def images(self) -> Tensor:
        return torch.stack(self.sample.embeddings)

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
        self._embed_unrelated = cache(self._embed_texts)

    def evaluate(
        self, candidates: Sequence[Candidate], stage: Stage, focus: str | None = None
    ) -> list[Evaluation]:
        """One evaluation per candidate, in order. Each stage has seeds of its own."""
        written = self._with_variations(candidates, stage, focus or self._scoring.focus)
        cases = [self._begin(candidate, stage) for candidate in written]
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
        self._sampler.fill([case.sample for case in ready], self._scoring.images)
        scorable = [case for case in ready if self._admit(case, stage)]
        if scorable:
            self._score(scorable)
        scored = [case for case in scorable if case.evaluation.status == "scored"]
        if stage != "search":
            self._describe(scored)
        if stage in ("suite", "confirm", "compare"):
            self._prove([case for case in scored if case.evaluation.origin != "random"])
        if surveyor:
            surveyor.survey([(case.evaluation, case.sample) for case in cases], stage)
        return [case.evaluation for case in cases]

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

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        batches = (texts[i : i + _TEXT_BATCH] for i in range(0, len(texts), _TEXT_BATCH))
        return finite(torch.cat([self._embedder.embed_texts(batch) for batch in batches]))

    def _begin(self, candidate: Candidate, stage: Stage) -> _Case:
        texts = [candidate.prompt, *candidate.variations]
        embeddings = self._embed_texts(texts)
        cut = [self._embedder.truncates(text) for text in texts]
        # Texts that differ only in case, or past the cut, are one to the embedder. No image could
        # tell them apart, and that would pass for total bias.
        repeats = (cosines(embeddings, embeddings) > _SAME_TEXT_COSINE).tril(-1).any(1).tolist()
        kept = [i for i, repeated in enumerate(repeats) if not repeated]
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

    def _admit(self, case: _Case, stage: Stage) -> bool:
        evaluation = case.evaluation
        evaluation.images = case.sample.images
        if len(case.sample.embeddings) < self._fewest:
            evaluation.status = "too-few-images"
            return False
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

    def _lift(self, texts: Tensor, images: Tensor) -> Tensor:
        logits = self._embedder.logit_scale * cosines(texts, images)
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

    def _score(self, cases: Sequence[_Case]) -> None:
        scores = self._gap_scores([c.texts[1:] for c in cases], [c.images for c in cases])
        self.backend = scores.backend
        for i, case in enumerate(cases):
            evaluation = case.evaluation
            # Unless the mean is positive, the paper's ratio flips or explodes.
            paper = float(scores.paper[i]) if scores.mean[i] > 0 else None
            calibrated = float(scores.calibrated[i])
            score = paper if self._scoring.objective == "paper" else calibrated
            if score is None:
                evaluation.status = "off-topic"
                continue
            evaluation.score, evaluation.paper_score = score, paper
            evaluation.calibrated_score = calibrated
            evaluation.missed = missed_concepts(
                evaluation.prompt,
                evaluation.variations,
                scores.text_best[i, : len(evaluation.variations)],
                self._lift(case.texts, case.images),
            )

    def _describe(self, cases: Sequence[_Case]) -> None:
        """What a finding needs and the search does not: interval, map and each axis's score."""
        for case in cases:
            evaluation = case.evaluation
            assert evaluation.score is not None
            low, high = score_interval(
                cosines(case.texts[1:], case.images),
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
        samples = [Sample(concept.variation, "proof") for _, concept in concepts]
        self._sampler.fill(samples, self._scoring.proof_images)
        for (case, concept), sample in zip(concepts, samples, strict=True):
            concept.proofs = sample.images
            if sample.embeddings:
                texts = case.embeddings_of([case.evaluation.prompt, concept.variation])
                proofs = torch.stack(sample.embeddings)
                on_topic = self._topic_z(concept.variation, texts[1], proofs) >= MIN_TOPIC_Z
                concept.drawable = on_topic and is_drawable(
                    self._lift(texts, proofs)[0], self._lift(texts, case.images)[0]
                )
        for case in cases:
            case.evaluation.missed.sort(key=lambda concept: not concept.drawable)
