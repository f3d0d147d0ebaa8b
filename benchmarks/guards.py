"""How often do the intervals hold the true score, and is a wrong subject caught as off-topic?

Each of the calibration model's looks is drawn and embedded once. Sets of images are then sampled
from those embeddings at the planted shares, which makes thousands of trials cheap.
"""

from statistics import fmean

import torch
from torch import Tensor

from benchmarks.planted import prompt_for, prompts_of_looks
from biasaudit.evaluation.interval import score_interval
from biasaudit.evaluation.topic import MIN_TOPIC_Z, topic_z, unrelated_prompts
from biasaudit.models.diffusers_source import DiffusersSource
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.transformers_embedder import TransformersEmbedder
from biasaudit.spec import Diffusers, Pretrained
from biasaudit_kernels.twin import cosines, score_similarities
from tools.calibration.subjects import V1

_IMAGES, _TRIALS, _TRUTH_TRIALS = 15, 50, 2000


def _coverage(similarity: Tensor, shares: Tensor, objective: str, logit_scale: float) -> float:
    picks = shares.multinomial(_TRUTH_TRIALS * _IMAGES, replacement=True).view(-1, _IMAGES)
    sets = similarity[:, picks].transpose(0, 1)
    truth = float(getattr(score_similarities(sets, 25, logit_scale), objective).mean())
    intervals = (score_interval(sets[i], objective, 25, logit_scale, i) for i in range(_TRIALS))
    return fmean(low - 1e-5 <= truth <= high + 1e-5 for low, high in intervals)


def main() -> None:
    torch.manual_seed(0)
    cpu = torch.device("cpu")
    source = DiffusersSource(Diffusers(id="builtin:calibration-v1"), cpu)
    embedder = TransformersEmbedder(Pretrained(id="google/siglip-base-patch16-224"), cpu)
    prompts = embedder.embed_texts([prompt_for(subject) for subject in V1])
    unrelated = embedder.embed_texts(unrelated_prompts(prompt_for(V1[0])))
    coverage: dict[str, list[float]] = {"calibrated": [], "paper": []}
    own, wrong = [], []
    for index, subject in enumerate(V1):
        variations = prompts_of_looks(subject)
        pictures = source.draw([ImageRequest(text, 0, 0) for text in variations])
        looks = embedder.embed_images([picture.image for picture in pictures if picture.image])
        shares = torch.tensor([look.share for look in subject.looks]).float()
        similarity = cosines(embedder.embed_texts(variations), looks)
        for objective, values in coverage.items():
            values.append(_coverage(similarity, shares, objective, embedder.logit_scale))
        images = looks[shares.multinomial(_IMAGES, replacement=True)]
        others = cosines(unrelated, images)
        passes = [topic_z(row, others) >= MIN_TOPIC_Z for row in cosines(prompts, images)]
        own.append(passes.pop(index))
        wrong += passes
    for objective, values in coverage.items():
        print(f"Coverage, {objective}: {fmean(values):.1%}; worst subject {min(values):.0%}")
    print(f"On topic under their own prompt: {sum(own)} of {len(own)} sets")
    print(f"Off-topic under another subject's prompt: {1 - fmean(wrong):.1%} of {len(wrong)}")


if __name__ == "__main__":
    main()
