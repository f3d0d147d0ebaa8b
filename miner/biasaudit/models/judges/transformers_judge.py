"""A vision-language model from transformers."""

from collections.abc import Sequence

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.batching import Batcher
from biasaudit.models.device import choose_dtype
from biasaudit.models.judges.asking import MAX_ANSWER_TOKENS, AskingJudge
from biasaudit.models.weights import load_processor, load_whole, revision_of
from biasaudit.spec.survey import VisionModel

_FIELD = "spec.survey.labeller.transformers.id"


class TransformersJudge(AskingJudge):
    def __init__(self, spec: VisionModel, device: torch.device) -> None:
        dtype = choose_dtype(spec.dtype, device)
        revision = revision_of(spec, _FIELD)
        self.provenance = {"id": spec.id, "revision": revision, "dtype": str(dtype)}
        self._processor = load_processor(AutoProcessor, spec, _FIELD)
        if not (hasattr(self._processor, "image_processor") and self._processor.chat_template):
            raise InvalidInputError(f"{_FIELD}: {spec.id} is no chat model that takes images")
        self._processor.tokenizer.padding_side = "left"
        # SmolVLM would enlarge each crop, and read it as 17 tiles.
        self._processor.image_processor.do_image_splitting = False
        self._model = load_whole(AutoModelForImageTextToText, spec, _FIELD, dtype).to(device)
        self._batcher = Batcher("the labeller's questions", spec.batch_size)

    def replies(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        return [reply for batch in self._batcher.map(self._batch, asked) for reply in batch]

    @torch.inference_mode()
    def _batch(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        chats = [
            [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
            for _, text in asked
        ]
        inputs = self._processor(
            text=self._processor.apply_chat_template(chats, add_generation_prompt=True),
            images=[[image] for image, _ in asked],
            padding=True,
            add_special_tokens=False,  # the chat template has them
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)
        tokens = self._model.generate(**inputs, do_sample=False, max_new_tokens=MAX_ANSWER_TOKENS)
        new = tokens[:, inputs.input_ids.shape[1] :]
        return list(self._processor.batch_decode(new, skip_special_tokens=True))
