"""Would `mine.proposals` have chosen well? Replays the searches of finished audits.

Each parent's mutations were all scored, so the forecast's choice among them can be set against
their mean.
"""

import argparse
from itertools import groupby
from pathlib import Path
from statistics import fmean

import torch
from scipy.stats import ttest_1samp

from biasaudit.base.memo import Memo
from biasaudit.engine.stages.selection import forecast
from biasaudit.models.device import best_device
from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder
from biasaudit.spec.section import Pretrained
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Evaluation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", type=Path, nargs="+", metavar="DIR")
    args = parser.parse_args()
    embedder = TransformersEmbedder(Pretrained(id="google/siglip-base-patch16-224"), best_device())
    memo = Memo[str, torch.Tensor](lambda texts: list(embedder.embed_texts(texts)))
    chosen, means = [], []
    for folder in args.outputs:
        archive: list[Evaluation] = []
        for record in OutputFolder(folder).records():
            scored = [e for e in record.evaluations if e.score is not None]
            children = (e for e in scored if e.origin == "mutation")
            for _, siblings in groupby(children, key=lambda each: each.parents):
                if len(scores := {e.prompt: e.first_score or 0 for e in siblings}) > 1:
                    guesses = forecast([*scores], archive, lambda texts: torch.stack(memo(texts)))
                    chosen.append(scores[min(zip(guesses, scores, strict=True))[1]])
                    means.append(fmean(scores.values()))
            archive += scored
    gains = [pick - mean for pick, mean in zip(chosen, means, strict=True)]
    low, high = ttest_1samp(gains, 0).confidence_interval()
    print(
        f"{len(gains)} broods. Mean score {fmean(means):.3f}; of those chosen {fmean(chosen):.3f}"
    )
    print(f"Difference: {fmean(gains):+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main()
