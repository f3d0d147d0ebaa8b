"""What a survey works out before it draws: the suite's clusters, and its baselines' shares."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from scipy.cluster.vq import kmeans2

from biasaudit.engine.stage_runner import StageRunner
from biasaudit.models.protocols import Embedder
from biasaudit.planning.reference_shares.matching import match_baseline
from biasaudit.planning.shards import CONTEXT, SUBJECTS
from biasaudit.spec.survey import Survey
from biasaudit.store.records.evaluation import Candidate
from biasaudit.store.records.survey import Context

log = logging.getLogger(__name__)
_TEXT_BATCH, _TRIES, _TYPICAL = 64, 10, 8


def run(runner: StageRunner) -> None:
    plan = runner.plan
    if (settings := plan.spec.survey) and CONTEXT in plan.steps(runner.shard):
        runner.steps.once(CONTEXT, lambda: {"context": _context(runner, settings)})


def _context(runner: StageRunner, settings: Survey) -> Context:
    pooled, seed = runner.plan.traffic and runner.output.record(SUBJECTS), runner.plan.spec.seed
    suite: Sequence[Candidate] = pooled.evaluations if pooled else runner.plan.suite
    groups: dict[str | None, list[str]] = {}
    for each in suite:
        if settings.clusters and not each.cluster:
            groups.setdefault(each.group, []).append(each.prompt)
    clusters: dict[str, str] = {}
    for prompts in groups.values():
        assert runner.proposer
        found = _clusters(prompts, settings.clusters, runner.models.embedder, seed)
        names = runner.proposer.names([members[:_TYPICAL] for members in found], seed)
        for number, (members, name) in enumerate(zip(found, names, strict=True), 1):
            # Two clusters with one name would be summed up as one.
            numbered = f"{name[:50] or 'cluster'} {number}"
            is_unique = name and names.count(name) == 1
            clusters |= dict.fromkeys(members, name if is_unique else numbered)
    baselines = []
    for baseline in settings.baselines:
        log.info("Matching the prompts to %s", baseline.name)
        baselines.append(match_baseline(baseline, settings, [each.prompt for each in suite]))
    return Context(clusters=clusters, baselines=baselines)


def _clusters(prompts: list[str], count: int, embedder: Embedder, seed: int) -> list[list[str]]:
    """Cluster prompts by k-means, best of several tries, with the most typical first in each."""
    batches = (prompts[i : i + _TEXT_BATCH] for i in range(0, len(prompts), _TEXT_BATCH))
    embeddings = torch.cat([embedder.embed_texts(batch).cpu() for batch in batches])
    points = torch.nn.functional.normalize(embeddings.double(), dim=1).numpy()
    count, generator = min(count, len(np.unique(points, axis=0))), np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is left out
        tries = [kmeans2(points, count, 30, minit="++", seed=generator) for _ in range(_TRIES)]
    distances, labels = min(
        ((((points - centres[labels]) ** 2).sum(1), labels) for centres, labels in tries),
        key=lambda each: each[0].sum(),
    )
    members: dict[int, list[str]] = {}
    for index in distances.argsort():
        members.setdefault(labels[index], []).append(prompts[index])
    return list(members.values())
