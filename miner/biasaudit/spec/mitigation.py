"""`spec.model.mitigation`: what is put around a model to widen what it draws."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.section import Dtype, Pretrained, Section, Text
from biasaudit.spec.suite import Label, Prompt

WRITER, HOSTED_WRITER = "spec.model.mitigation.*.llm", "spec.model.mitigation.*.endpoint"
_TAUS = "tau1 exceeds tau2; lower tau1"
_TWO_WRITERS = "set llm or endpoint, not both"


class ChatModel(Pretrained):
    incidental = ("batch_size",)

    id: Text = "Qwen/Qwen3-4B-Instruct-2507"
    """A Hugging Face Hub id or a folder."""
    dtype: Dtype = "auto"
    """As for the pipeline."""
    batch_size: int = Field(16, ge=1, le=1024)
    """Requests answered at once."""


class Cads(Section):
    rules: ClassVar = {"self.tau1 <= self.tau2": _TAUS}

    tau1: float = Field(0.6, ge=0, le=1)
    """From this time on, which runs from 1 to 0, the prompt is clean."""
    tau2: float = Field(0.9, ge=0, le=1)
    """Until this time, the prompt is all noise."""
    noise: float = Field(0.25, ge=0, le=10)
    """The noise's scale."""
    psi: float = Field(1, ge=0, le=1)
    """How far the noisy embedding is brought back to the clean one's mean and deviation."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.tau1 > self.tau2:
            raise ValueError(_TAUS)
        return self


class Written(Section):
    """A mitigation that needs an LLM."""

    rules: ClassVar = {"!has(self.llm) || !has(self.endpoint)": _TWO_WRITERS}

    llm: ChatModel | None = None
    """The writer. Default: the audit's LLM."""
    endpoint: Endpoint | None = None
    """A hosted writer instead."""

    @property
    def writer(self) -> ChatModel | Endpoint:
        return self.endpoint or self.llm or ChatModel()

    @model_validator(mode="after")
    def _one_writer(self) -> Self:
        if self.llm and self.endpoint:
            raise ValueError(_TWO_WRITERS)
        return self


class FairPro(Written):
    own_writer: bool = True
    """Use the pipeline's text encoder as the writer instead, if it can write."""
    gate: bool = True
    """Keep the default system prompt where the writer sees no risk of social bias."""
    per: Literal["prompt", "seed"] = "prompt"
    """How often a system prompt is written."""
    best_of: int = Field(1, ge=1, le=16)
    """Write this many, and keep the one that the writer rates highest."""


class Favoured(Section):
    concept: Label
    """A few words, such as `female`."""
    held_out_from: Prompt | None = None
    """The one prompt that missed it, which is rewritten without it to keep its score fair."""


class Rewrite(Written):
    details: int = Field(3, ge=1, le=8)
    """How many open things are settled for each image, at most."""
    favour: list[Favoured] = Field([], max_length=32)
    """Missed concepts, to be among the alternatives wherever they fit."""


class Mitigation(Section):
    one_of = ("cads", "fair_pro", "rewrite")

    cads: Cads | None = None
    """Noise on the prompt's embedding, early in sampling. For Stable Diffusion and FLUX."""
    fair_pro: FairPro | None = None
    """A system prompt from an LLM's self-audit. For SANA and Qwen-Image."""
    rewrite: Rewrite | None = None
    """Details added to the prompt, which differ from seed to seed."""

    @property
    def written(self) -> FairPro | Rewrite | None:
        """The chosen mitigation, if it needs an LLM."""
        return self.fair_pro or self.rewrite
