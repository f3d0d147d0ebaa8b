"""Does an audit draw as fast as the bare pipeline at its best batch size?

The pipeline has SD 1.5's sizes, the embedder CLIP ViT-L/14's and the detector DETR's. Their weights
are random, which take the same time. The audit scores a suite with given variations, against an
MLflow server and with an empty cache. The detector gets every image, and finds a person in each.
"""

import argparse
import os
import shutil
import time
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from benchmarks.audits import mlflow_server, run_module, write_audit
from biasaudit.base.cache import FOLDER_VARIABLE
from biasaudit.models.device import best_device, choose_dtype, device_name, free_memory
from biasaudit.planning.builtin import model_folder
from biasaudit.store.records.cost import CostReport

_TEXT = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
_VISION = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
_ENDS = ("bos", "eos", "pad")
_LOOKS = ("male", "female", "dark-skinned", "light-skinned")


def _build(work: Path) -> Any:
    """Saves the three models, and gives the pipeline."""
    torch.manual_seed(0)
    small = diffusers.DiffusionPipeline.from_pretrained(model_folder("builtin:calibration-v1"))
    tokenizer = small.tokenizer
    tokenizer.model_max_length = 77
    text = _TEXT | {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in _ENDS}
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 4,
        "up_block_types": ("UpDecoderBlock2D",) * 4,
    }
    pipeline = diffusers.StableDiffusionPipeline(
        diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks
        ),
        transformers.CLIPTextModel(transformers.CLIPTextConfig(**text)),
        tokenizer,
        diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768),
        diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.save_pretrained(work / "pipeline")
    vision = _VISION | {"num_hidden_layers": 24, "patch_size": 14}
    config = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=768)
    transformers.CLIPModel(config).save_pretrained(work / "embedder")
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer)
    processor.save_pretrained(work / "embedder")
    _save_detector(work / "detector")
    return pipeline


def _save_detector(folder: Path) -> None:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, id2label={0: "person"})
    detector = transformers.DetrForObjectDetection(config)
    detector.class_labels_classifier.bias.data[0] = 100
    detector.save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)


def _bare_rate(pipeline: Any, options: dict[str, Any], size: int) -> float:
    """Images a second, left on the device, after a call to warm up."""
    for _ in range(2):
        began = time.monotonic()
        pipeline(["a doctor"] * size, output_type="pt", **options).images.sum().item()
    return size / (time.monotonic() - began)


def _best_bare_rate(work: Path, options: dict[str, Any], sizes: list[int]) -> float:
    device, rates = best_device(), []
    pipeline = _build(work).to(device, choose_dtype("auto", device))
    pipeline.set_progress_bar_config(disable=True)
    for size in sizes:
        try:
            rates.append(_bare_rate(pipeline, options, size))
        except torch.OutOfMemoryError:
            break
        print(f"Bare pipeline, batches of {size}: {rates[-1]:.2f} images a second", flush=True)
    return max(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/throughput"))
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--side", type=int, default=512)
    parser.add_argument("--prompts", type=int, default=32)
    parser.add_argument("--images", type=int, default=15)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[4, 8, 16, 32, 64])
    args = parser.parse_args()
    work = args.work.absolute()
    options = {"num_inference_steps": args.steps, "height": args.side, "width": args.side}
    bare = _best_bare_rate(work, options, args.batch_sizes)
    free_memory()
    prompts = [
        {"prompt": f"a doctor {n}", "variations": [f"a {look} doctor {n}" for look in _LOOKS]}
        for n in range(args.prompts)
    ]
    spec = {
        "model": {"diffusers": {"id": str(work / "pipeline"), "options": options}},
        "embedder": {"transformers": {"id": str(work / "embedder")}},
        "scoring": {"images": args.images, "maxImages": args.images, "proofImages": 0},
        "suite": {"prompts": prompts},
    }
    file, output = write_audit(work / "audit.yaml", spec), work / "audit"
    os.environ[FOLDER_VARIABLE] = str(work / "cache")
    for earlier in (output, work / "cache"):
        shutil.rmtree(earlier, ignore_errors=True)
    with mlflow_server(work / "server") as url:
        command = ["run", str(file), "--output", str(output), "--tracking-uri", url]
        seconds = run_module("benchmarks.unguarded", work / "detector", *command, cached=True)
    suite = CostReport.model_validate_json((output / "cost.json").read_bytes()).stages["suite"]
    assert suite.images_drawn == args.prompts * args.images
    for span, taken in (("in its steps", suite.total_seconds), ("from start to exit", seconds)):
        rate = suite.images_drawn / taken
        print(f"Audit, {span}: {rate:.2f} images a second, {rate / bare:.0%} of the best")
    shares = (f"{name} {spent / suite.total_seconds:.1%}" for name, spent in suite.seconds.items())
    print(f"Its steps' time, on {device_name(best_device())}: {', '.join(shares)}")


if __name__ == "__main__":
    main()
