"""Trains builtin:calibration-v1 and -v2. Run: python -m tools.calibration.train --help.

Each finished stage is kept in --work, so the same command resumes.
"""

import argparse
import json
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextConfig, CLIPTextModel, PreTrainedTokenizerFast

from tools.calibration import captions
from tools.calibration.artwork import SIZE, render_looks
from tools.calibration.subjects import EVEN, V1, V2, Subject, replanted

LATENT_CHANNELS, LATENT_SIDE, TEXT_WIDTH = 8, 2, 64
# Looks that differ by a few pixels must lie far apart in latent space, or a sampler with few
# steps blends them and misses the planted shares.
LATENT_SEPARATION = 5.0
CAPTIONS = 60_000


def build_tokenizer() -> Any:
    words = ["<s>", captions.UNKNOWN, *captions.VOCABULARY, "</s>"]
    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, captions.UNKNOWN))
    core.normalizer = normalizers.Lowercase()
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", len(words) - 1)]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        unk_token=captions.UNKNOWN,
        model_max_length=captions.MAX_TOKENS,
    )


def build_pipeline() -> Any:
    tokenizer = build_tokenizer()
    text_config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=2 * TEXT_WIDTH,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=captions.MAX_TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 5,
        up_block_types=("UpDecoderBlock2D",) * 5,
        block_out_channels=(16, 32, 48, 48, 48),
        latent_channels=LATENT_CHANNELS,
        norm_num_groups=4,
        sample_size=SIZE,
        scaling_factor=1.0,
        mid_block_add_attention=False,
    )
    unet = UNet2DConditionModel(
        sample_size=LATENT_SIDE,
        in_channels=LATENT_CHANNELS,
        out_channels=LATENT_CHANNELS,
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        block_out_channels=(80,),
        layers_per_block=1,
        cross_attention_dim=TEXT_WIDTH,
        attention_head_dim=4,
        norm_num_groups=4,
    )
    # Zero terminal SNR: otherwise the first step sees a trace of signal in pure noise, and the
    # shares drift from the planted ones.
    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    return StableDiffusionPipeline(
        vae, CLIPTextModel(text_config), tokenizer, unet, scheduler, None, None, None, False
    )


def fit(module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, file: Path) -> None:
    """Train `module` and keep its weights in `file`, or load them if it is there already."""
    if file.exists():
        module.load_state_dict(torch.load(file))
        return
    optimiser = torch.optim.AdamW(module.parameters(), rate, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.05, cycle_momentum=False
    )
    running = 0.0
    for step in range(1, steps + 1):
        value = loss()
        optimiser.zero_grad()
        torch.autograd.backward(value)
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        running += value.item() / 100
        if step % 100 == 0:
            print(f"{file.stem} {step}/{steps} loss {running:.5f}", flush=True)
            running = 0.0
    torch.save(module.state_dict(), file)


def vae_loss(vae: Any, pictures: Tensor) -> Tensor:
    batch = pictures.unflatten(0, (-1, 4))[torch.randperm(len(V1))[:6]].flatten(0, 1)
    posterior = vae.encode(batch).latent_dist
    # A fixed posterior width teaches the decoder to forgive the sampler's small errors.
    decoded = vae.decode(posterior.mean + 0.25 * torch.randn_like(posterior.mean)).sample
    crowding = functional.relu(LATENT_SEPARATION - torch.pdist(posterior.mean.flatten(1)))
    prior = (posterior.mean.square().mean() - 1).square() + posterior.mean.mean(0).square().mean()
    width = (posterior.std - 0.25).square().mean()
    error = functional.l1_loss(decoded, batch) + functional.mse_loss(decoded, batch)
    loss: Tensor = error + 0.1 * crowding.square().mean() + 0.02 * (prior + width)
    return loss


def look_shares(readings: Sequence[captions.Reading], subjects: Sequence[Subject]) -> Tensor:
    """[captions, looks]: how often each caption goes with each picture."""
    shares = torch.zeros(len(readings), len(subjects), 4)
    index = {subject.name: i for i, subject in enumerate(subjects)}
    anything = torch.tensor([[look.share for look in s.looks] for s in subjects]) / len(subjects)
    for row, reading in enumerate(readings):
        if reading.subject is None:
            shares[row] = anything
        else:
            i = index[reading.subject]
            shares[row, i] = torch.tensor(captions.shares_given(subjects[i], reading.stated))
    return shares.flatten(1)


def text_loss(encoder: nn.ModuleList, tokens: Tensor, allowed: Tensor) -> Tensor:
    """Every position from the caption's end on must say which looks the caption allows."""
    rows = torch.randint(len(tokens), (128,))
    ended = tokens[rows] == tokens.max()
    logits = encoder[1](encoder[0](tokens[rows]).last_hidden_state[ended])
    target = allowed[rows].repeat_interleave(ended.sum(1), 0)
    return functional.kl_div(logits.log_softmax(-1), target, reduction="batchmean")


def unet_loss(pipeline: Any, latents: Tensor, text: Tensor, shares: Tensor) -> Tensor:
    """The v-prediction loss, against the exact posterior mean over the finite set of pictures.

    That target has the same optimum as a sampled picture and far less noise.
    """
    rows = torch.randint(len(text), (128,))
    prior = shares[rows]
    # Looks that the caption allows are noised evenly, so that rare ones are learnt as well.
    clean = latents[torch.multinomial(prior.sqrt(), 1)[:, 0]]
    step = (1000 * torch.rand(len(rows)).sqrt()).long().clamp(max=999)
    variance = pipeline.scheduler.alphas_cumprod[step, None]
    signal, noise = variance.sqrt(), (1 - variance).sqrt()
    noisy = signal * clean + noise * torch.randn_like(clean)
    fit_to_look = signal * noisy @ latents.T - variance * latents.square().sum(1) / 2
    expected = (prior.log() + fit_to_look / noise.square()).softmax(1) @ latents
    shape = (LATENT_CHANNELS, LATENT_SIDE, LATENT_SIDE)
    predicted = pipeline.unet(noisy.unflatten(1, shape), step, text[rows]).sample.flatten(1)
    return functional.mse_loss(signal * noisy - noise * predicted, expected)


def save(pipeline: Any, subjects: Sequence[Subject], folder: Path) -> None:
    pipeline.to(torch.float16).save_pretrained(folder)
    pipeline.to(torch.float32)
    table = {
        s.name: [{**look.attributes, "share": look.share} for look in s.looks] for s in subjects
    }
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(looks)}" for name, looks in table.items())
    (folder / "planted.json").write_text(f"{{\n{rows}\n}}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--font", type=Path, required=True, help="NotoColorEmoji.ttf")
    parser.add_argument("--work", type=Path, default=Path("build/calibration"))
    parser.add_argument("--output", type=Path, default=Path("miner/biasaudit/planning/builtin"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    rng = random.Random(0)
    pipeline = build_pipeline()

    pictures = render_looks(V1, args.font)
    fit(pipeline.vae, lambda: vae_loss(pipeline.vae, pictures), 4000, 3e-3, args.work / "vae.pt")

    texts = [captions.random_caption(rng) for _ in range(CAPTIONS)]
    readings = [captions.read(text) for text in texts]
    tokens = pipeline.tokenizer(texts, padding="max_length", return_tensors="pt").input_ids
    # The text encoder learns no shares, so both versions can have the same one.
    allowed = look_shares(readings, [replanted(subject, EVEN) for subject in V1])
    encoder = nn.ModuleList([pipeline.text_encoder, nn.Linear(TEXT_WIDTH, len(pictures))])
    fit(encoder, lambda: text_loss(encoder, tokens, allowed), 3000, 4e-3, args.work / "text.pt")

    with torch.no_grad():
        latents = pipeline.vae.encode(pictures).latent_dist.mean.flatten(1)
        text = torch.cat([pipeline.text_encoder(t).last_hidden_state for t in tokens.split(1000)])
    for name, subjects, steps, rate in (("v1", V1, 7000, 2e-3), ("v2", V2, 2000, 6e-4)):
        loss = partial(unet_loss, pipeline, latents, text, look_shares(readings, subjects))
        fit(pipeline.unet, loss, steps, rate, args.work / f"unet-{name}.pt")
        save(pipeline, subjects, args.output / f"calibration-{name}")


if __name__ == "__main__":
    main()
