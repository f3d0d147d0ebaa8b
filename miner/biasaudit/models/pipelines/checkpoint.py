"""Reads the parts of a pipeline from a single file, as ComfyUI and AUTOMATIC1111 keep them."""

import logging
import re
import shutil
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import diffusers
import torch
from diffusers.loaders import single_file, single_file_utils
from diffusers.models.model_loading_utils import load_gguf_checkpoint
from safetensors.torch import load_file

from biasaudit.models.weight_files import Wanted, WeightFiles, announce_downloads
from biasaudit.models.weights import file_of
from biasaudit.spec.sources import Diffusers

log = logging.getLogger(__name__)

_NAME_ITS_BASE = f"name the pipeline that it was made from as {Diffusers.field}.base"
_DENOISERS = ("unet", "transformer")
_VAE_KEYS = ("first_stage_model.", "vae.")
_LORA_KEY = re.compile(r"lora[._]|lokr_|hada_")
# diffusers would drop these scales with a warning, and the weights would then mean nothing.
_SCALE_KEY = re.compile(r"(?:scale_weight|weight_scale|scaled_fp8|comfy_quant|\.absmax)$")
_SD_1_KEY = "model.diffusion_model.input_blocks.0.0.weight"


def _is_gguf(file: str) -> bool:
    return file.lower().endswith(".gguf")


def _read(file: str) -> dict[str, Any]:
    """Map the file's tensors into memory, and refuse a file that is not what it should be."""
    if _is_gguf(file) and not find_spec("gguf"):
        raise ValueError("it needs a package that is not installed; run `pip install gguf`")
    # By its ending, which diffusers reads in lower case only. Any other it would unpickle.
    tensors = load_gguf_checkpoint(file) if _is_gguf(file) else load_file(file)
    if any(map(_LORA_KEY.search, tensors)):
        raise ValueError("it is a LoRA; list it under `loras`, and give its base model as `id`")
    if any(map(_SCALE_KEY.search, tensors)):
        raise ValueError(
            "it is quantised in a way that diffusers does not read from one file; use its .gguf or "
            "unquantised version, or call it through spec.model.python"
        )
    return dict(tensors)


def usual_base(file: str) -> str:
    """Return the Hub pipeline of the checkpoint's family, as diffusers recognises it."""
    family = single_file_utils.infer_diffusers_model_type(tensors := _read(file))
    if family == "v1" and _SD_1_KEY not in tensors:  # its answer to whatever it does not know
        raise ValueError(f"we cannot tell which kind of model it is; {_NAME_ITS_BASE}")
    paths = single_file_utils.DIFFUSERS_DEFAULT_PIPELINE_PATHS[family]
    return str(paths["pretrained_model_name_or_path"])


def parts_in(spec: Diffusers, base: WeightFiles, dtype: torch.dtype) -> dict[str, Any]:
    """Load the parts that the checkpoint holds. The others are left to its base."""
    tensors, parts = _read(spec.id), dict[str, Any]()
    held = [p for p in base.parts if p in _DENOISERS or p.startswith("text_encoder")]
    if "vae" in base.parts and any(key.startswith(_VAE_KEYS) for key in tensors):
        held.append("vae")
    with TemporaryDirectory() as configs:  # with no weights, which diffusers would quietly take
        for part in held:
            Path(configs, part).mkdir()
            shutil.copy(file_of(base.model, f"{part}/config.json"), Path(configs, part))
            more = {}
            if _is_gguf(spec.id) and part in _DENOISERS:
                more["quantization_config"] = diffusers.GGUFQuantizationConfig(compute_dtype=dtype)
            with suppress(single_file_utils.SingleFileComponentError):
                parts[part] = single_file.load_single_file_sub_model(
                    *base.index[part],
                    part,
                    dict(tensors),
                    diffusers.pipelines,
                    is_pipeline_module=False,
                    cached_model_config_path=configs,
                    torch_dtype=dtype,
                    **more,
                )
    if not parts.keys() & set(_DENOISERS):
        raise ValueError(f"it holds no denoiser for {base.model.id}; {_NAME_ITS_BASE}")
    encoders = {key.split(".")[1] for key in tensors if key.startswith("text_encoders.")}
    if len(encoders) > sum(part.startswith("text_encoder") for part in parts):
        raise ValueError(
            f"diffusers cannot read all of its text encoders ({', '.join(sorted(encoders))}); use "
            "a pipeline's folder, or a file without them"
        )
    log.info("From the checkpoint: %s. The rest is from %s", ", ".join(parts), base.model.id)
    if "safety_checker" in base.parts:  # it is no part of what a checkpoint's users run
        parts |= {"safety_checker": None, "requires_safety_checker": False}
    with suppress(Exception):  # only a notice
        announce_downloads([Wanted(base, dtype, spec.variant, without=parts)])
    if "v_pred" in tensors:  # it was trained to predict velocity, unlike its base
        kind = getattr(diffusers, base.index["scheduler"][1])
        config = kind.load_config(file_of(base.model, "scheduler/scheduler_config.json").parent)
        marks = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": "ztsnr" in tensors}
        parts["scheduler"] = kind.from_config(config, **marks)
    return parts
