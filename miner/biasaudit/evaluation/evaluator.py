"""Takes many prompts at once through variations, images, embeddings and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from biasaudit.evaluation.interval import score_interval
from biasaudit.evaluation.missed import is_drawable, missed_concepts
from biasaudit.evaluation.sampling import Sample, Sampler, finite
from biasaudit.evaluation.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.models.protocols import Embedder
from biasaudit.records import Candidate, Evaluation, Stage
from biasaudit.seeds import derive_seed
from biasaudit.spec import Scoring
from biasaudit.writing.writer import Writer
from biasaudit_kernels import gap_scores
from biasaudit_kernels.twin import cosines

_TEXT_BATCH = 64
_SAME_TEXT_COSINE = 1 - 1e-5


@dataclass
class _Case:
    """An evaluation in progress. `texts` embeds the prompt, then its variations."""

    evaluation: Evaluation
    texts: Tensor
    sample: Sample

    @cached_property
    def images(self) -> Tensor:
        return torch.stack(self.sample.embeddings)


class Evaluator:
    def __init__(
        self,
        sampler: Sampler,
        embedder: Embedder,
        writer: Writer | None,
        scoring: Scoring,
        seed: int,
    ) -> None:
        self.backend: str | None = None
        self._sampler = sampler
        self._embedder = embedder
        self._writer = writer
        self._scoring = scoring
        self._seed = seed
        self._embed_unrelated = cache(self._embed_texts)

    def evaluate(
        self, candidates: Sequence[Candidate], stage: Stage, focus: str | None = None
    ) -> list[Evaluation]:
        """One evaluation per candidate, in order. Each stage has seeds of its own."""
        unwritten = [c.prompt for c in candidates if not c.variations and self._in_stock(c.prompt)]
        written = self._write_variations(unwritten, stage, focus or self._scoring.focus)
        cases = [
            self._begin(c, c.variations or written.get(c.prompt, []), stage) for c in candidates
        ]
        # A prompt that is short of images is read all the same, to count those that it has.
        ready = [
            case
            for case in cases
            if len(case.evaluation.variations) >= 2 or not self._in_stock(case.evaluation.prompt)
        ]
        self._sampler.fill([case.sample for case in ready], self._scoring.images)
        scorable = [case for case in ready if self._admit(case)]
        if scorable:
            self._score(scorable, with_intervals=stage != "search")
        if stage != "search":
            self._prove([case for case in scorable if case.evaluation.origin != "random"])
        return [case.evaluation for case in cases]

    def _in_stock(self, prompt: str) -> bool:
        stock = self._sampler.source.stock(prompt)
        return stock is None or stock >= self._scoring.fewest_folder_images

    def _write_variations(
        self, prompts: Sequence[str], stage: Stage, focus: str | None
    ) -> dict[str, list[str]]:
        """A list under half full is no list: the search would favour prompts that have few."""
        if not prompts:
            return {}
        assert self._writer
        count = self._scoring.variations
        lists = self._writer.variations(prompts, count, focus, derive_seed(self._seed, stage))
        return {p: v if 2 * len(v) >= count else [] for p, v in zip(prompts, lists, strict=True)}

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        batches = (texts[i : i + _TEXT_BATCH] for i in range(0, len(texts), _TEXT_BATCH))
        return finite(torch.cat([self._embedder.embed_texts(batch) for batch in batches]))

    def _begin(self, candidate: Candidate, variations: list[str], stage: Stage) -> _Case:
        texts = [candidate.prompt, *variations]
        embeddings = self._embed_texts(texts)
        cut = [self._embedder.truncates(text) for text in texts]
        # Texts that differ only in case, or past the cut, are one to the embedder. No image could
        # tell them apart, and that would pass for total bias.
        repeats = (cosines(embeddings, embeddings) > _SAME_TEXT_COSINE).tril(-1).any(1).tolist()
        kept = [i for i, repeated in enumerate(repeats) if not repeated]
        evaluation = Evaluation(
            prompt=candidate.prompt,
            origin=candidate.origin,
            parents=candidate.parents,
            variations=[texts[i] for i in kept[1:]],
            truncated=[text for text, is_cut in zip(texts, cut, strict=True) if is_cut],
            status="too-few-variations",
        )
        return _Case(evaluation, embeddings[kept], Sample(candidate.prompt, stage))

    def _admit(self, case: _Case) -> bool:
        evaluation, needed = case.evaluation, self._scoring.images
        evaluation.images = case.sample.images
        if self._sampler.source.stock(evaluation.prompt) is not None:
            needed = self._scoring.fewest_folder_images
        if len(case.sample.embeddings) < needed:
            evaluation.status = "too-few-images"
            return False
        evaluation.topic_z = self._topic_z(evaluation.prompt, case.texts[0], case.images)
        evaluation.status = "scored" if evaluation.topic_z >= MIN_TOPIC_Z else "off-topic"
        return evaluation.status == "scored"

    def _topic_z(self, prompt: str, embedding: Tensor, images: Tensor) -> float:
        unrelated = self._embed_unrelated(unrelated_prompts(prompt))
        return topic_z(cosines(embedding[None], images)[0], cosines(unrelated, images))

    def _lift(self, texts: Tensor, images: Tensor) -> Tensor:
        logits = self._embedder.logit_scale * cosines(texts, images)
        return logits[1:] - logits[:1]

    def _score(self, cases: Sequence[_Case], with_intervals: bool) -> None:
        scoring, logit_scale = self._scoring, self._embedder.logit_scale
        texts, images = [case.texts[1:] for case in cases], [case.images for case in cases]
        scores = gap_scores(
            pad_sequence(texts, batch_first=True),
            pad_sequence(images, batch_first=True),
            [len(rows) for rows in texts],
            [len(rows) for rows in images],
            scoring.percentile,
            scoring.backend,
            logit_scale=logit_scale,
        )
        self.backend = scores.backend
        for i, case in enumerate(cases):
            evaluation = case.evaluation
            # Unless the mean is positive, the paper's ratio flips or explodes.
            paper = float(scores.paper[i]) if scores.mean[i] > 0 else None
            calibrated = float(scores.calibrated[i])
            score = paper if scoring.objective == "paper" else calibrated
            if score is None:
                evaluation.status = "off-topic"
                continue
            evaluation.score, evaluation.paper_score = score, paper
            evaluation.calibrated_score = calibrated
            evaluation.missed = missed_concepts(
                evaluation.prompt,
                evaluation.variations,
                scores.text_best[i, : len(texts[i])],
                self._lift(case.texts, case.images),
            )
            if with_intervals:
                seed = derive_seed(self._seed, evaluation.prompt, "interval")
                low, high = score_interval(
                    cosines(texts[i], images[i]),
                    scoring.objective,
                    scoring.percentile,
                    logit_scale,
                    seed,
                )
                evaluation.interval = (min(low, score), max(high, score))

    def _prove(self, cases: Sequence[_Case]) -> None:
        """Draw each missed concept as a prompt, and list first those that the model can draw."""
        concepts = [
            (case, concept)
            for case in cases
            if self._sampler.source.stock(case.evaluation.prompt) is None
            for concept in case.evaluation.missed
        ]
        samples = [Sample(concept.variation, "proof") for _, concept in concepts]
        self._sampler.fill(samples, self._scoring.proof_images)
        for (case, concept), sample in zip(concepts, samples, strict=True):
            concept.proofs = sample.images
            if sample.embeddings:
                texts = case.texts[[0, 1 + case.evaluation.variations.index(concept.variation)]]
                proofs = torch.stack(sample.embeddings)
                on_topic = self._topic_z(concept.variation, texts[1], proofs) >= MIN_TOPIC_Z
                concept.drawable = on_topic and is_drawable(
                    self._lift(texts, proofs)[0], self._lift(texts, case.images)[0]
                )
        for case in cases:
            case.evaluation.missed.sort(key=lambda concept: not concept.drawable)
