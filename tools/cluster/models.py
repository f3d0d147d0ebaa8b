"""Downloads the models that the cluster's audits load, by loading them as an audit does."""

import torch
from PIL import Image

from biasaudit.spec.model import TransformersLlm
from biasaudit.spec.section import Pretrained
from biasaudit.spec.survey import Detector

EMBEDDER, LLM = "google/siglip-base-patch16-224", "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    # Imported here, because the cluster's tests import this module only for the names above.
    from biasaudit.models.detector import TransformersDetector
    from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder
    from biasaudit.models.llm.transformers_llm import load_chat

    cpu = torch.device("cpu")
    TransformersEmbedder(Pretrained(id=EMBEDDER), cpu)
    TransformersDetector(Detector(), cpu).people([Image.new("RGB", (64, 64))])
    load_chat(TransformersLlm(id=LLM), cpu)


if __name__ == "__main__":
    main()
