"""Screens a prompt's images, has the embedder count them on its axes, and scores the counts."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from biasaudit.analysis import counting
from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.analysis.embeddings.topic import topic_z, unrelated_prompts
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.thresholds import MIN_TOPIC_Z
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.sampling import Sample
from biasaudit.engine.evaluation.table import counted, labelled
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.meter import spending
from biasaudit.spec.audit import Scoring
from biasaudit.store.records.counts import Interval
from biasaudit.store.records.evaluation import Evaluation, Logits
from biasaudit_kernels import gap_scores
from biasaudit_kernels.reference import cosines


def mean_cosine(embeddings: Tensor) -> float:
    """Return the mean cosine over all pairs of different rows, without forming the pairs."""
    count = len(embeddings)
    total = normalize(embeddings.cpu().double(), dim=1).sum(0)
    return float((total @ total - count) / (count * (count - 1)))


@dataclass
class Scorer:
    judge: EmbedderJudge
    scoring: Scoring
    backend: str | None = None
    """The one that last computed a score."""

    @property
    def by_paper(self) -> bool:
        return self.scoring.objective == "paper"

    @spending("score")
    def screened(self, each: Evaluation, sample: Sample, fewest: int, paired: bool) -> Evaluation:
        """Say whether its images are enough and on topic."""
        each = each.but(images=[*sample.images], score=None, calibrated_score=None)
        if len(sample.shots) < fewest:
            return each.but(status="too-few-images", paper_score=None)
        images, embed = sample.embeddings, self.judge.embed
        own = cosines(embed([each.prompt]), images)[0]
        unrelated = cosines(embed(unrelated_prompts(each.prompt)), images)
        nobody = read(each.prompt).names_person and sample.shows_nobody
        each = each.but(topic_z=(z := topic_z(own, unrelated)), subject_missing=nobody)
        if paired:  # also if off-topic, which its alignment is there to show
            lead = (self.judge.embedder.logit_scale * (own - unrelated.mean(0))).cpu().double()
            alignment, spread = lead.round(decimals=3).tolist(), round(1 - mean_cosine(images), 5)
            each = each.but(logits=Logits(alignment=alignment, spread=spread))
        # Once a baseline has shown the prompt, chance alone must not put it off-topic.
        if z < MIN_TOPIC_Z / (2 if each.fixed_axes else 1) or nobody:
            return each.but(status="off-topic", paper_score=None)
        return each.but(status="too-few-variations")  # until it has a score

    @spending("score")
    def counted(self, each: Evaluation, sample: Sample, is_early: bool = False) -> Evaluation:
        """Count the axes that no survey takes over, and give the prompt its scores.

        An early count of a search spares the embedder the texts of the paper's score.
        """
        if not (each.is_on_topic and each.axes):
            return each
        own = [axis for axis in each.axes if not axis.by_labeller]
        axes = counted(each, own, labelled(self.judge, sample, own, each.prompt))
        each = each.but(axes=[*axes, *(axis for axis in each.axes if axis.by_labeller)])
        # The paper's ratio grows with the images, so those drawn to decide an axis stay out.
        if each.variations and not each.carried and (self.by_paper or not is_early):
            texts, images = self.judge.embed(each.variations), sample.embeddings
            scores = gap_scores(
                texts[None],
                images[None, : self.scoring.images],
                percentile=self.scoring.percentile,
                backend=self.scoring.backend,
            )
            ratio, mean = torch.cat([scores.paper, scores.mean]).tolist()
            self.backend = scores.backend
            each = each.but(paper_score=ratio if mean > 0 else None)  # else it flips or explodes
        return counting.scored(each, self.by_paper)

    def interval(self, each: Evaluation, sample: Sample, seed: int) -> Interval | None:
        if each.score is None or not self.by_paper:
            return counting.score_interval(each)
        images = sample.embeddings[: self.scoring.images]
        similarity = cosines(self.judge.embed(each.variations), images)
        seed = derive_seed(seed, each.prompt, "interval")
        low, high = paper_interval(similarity, self.scoring.percentile, seed, self.scoring.backend)
        return min(low, each.score), max(high, each.score)
