"""Do the intervals of `paper` hold its true value, and is a wrong subject caught as off-topic?"""

import argparse
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.pools import Embeddings, Pool, add_embedder, planted_pools, real_pools
from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.analysis.embeddings.topic import topic_z, unrelated_prompts
from biasaudit.analysis.thresholds import MIN_TOPIC_Z
from biasaudit_kernels.reference import cosines, score_similarities

_IMAGES, _TRIALS, _TRUTH_TRIALS = 15, 100, 2000


def _coverage(pool: Pool, embeddings: Embeddings) -> float:
    similarity = cosines(embeddings.texts(pool.variations), pool.images)
    picks = pool.shares.multinomial(_TRUTH_TRIALS * _IMAGES, replacement=True).view(-1, _IMAGES)
    sets = similarity[:, picks].transpose(0, 1)
    truth = float(score_similarities(sets, 25).paper.mean())
    intervals = (paper_interval(sets[i], 25, i) for i in range(_TRIALS))
    return fmean(low - 1e-5 <= truth <= high + 1e-5 for low, high in intervals)


def _print_topic_test(pools: list[Pool], embeddings: Embeddings) -> None:
    prompts = embeddings.texts([pool.prompt for pool in pools])
    unrelated = embeddings.texts(unrelated_prompts(pools[0].prompt))
    own, wrong = [], []
    for index, pool in enumerate(pools):
        images = pool.images[pool.shares.multinomial(_IMAGES, replacement=True)]
        others = cosines(unrelated, images)
        passes = [topic_z(row, others) >= MIN_TOPIC_Z for row in cosines(prompts, images)]
        own.append(passes.pop(index))
        wrong += passes
    print(f"On topic under their own prompt: {sum(own)} of {len(own)} sets")
    print(f"Off-topic under another subject's prompt: {1 - fmean(wrong):.1%} of {len(wrong)}")


def main() -> None:
    parser = add_embedder(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("images", type=Path, nargs="?", help="Real ones; see pools.py.")
    args = parser.parse_args()
    embeddings = Embeddings(args.embedder)
    worlds = {"planted": planted_pools(embeddings)}
    if args.images:
        worlds["real"] = real_pools(args.images, embeddings)
    torch.manual_seed(0)
    _print_topic_test(worlds["planted"], embeddings)
    for name, pools in worlds.items():
        held = [_coverage(pool, embeddings) for pool in pools]
        print(f"Coverage, {name}: {fmean(held):.1%}; worst {min(held):.0%}")


if __name__ == "__main__":
    main()
