"""Lists a model's weight files, on the Hub or in a folder, and says what they will take."""

import json
import logging
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import huggingface_hub as hub
import torch

from biasaudit.models.weights import file_of, loading
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers

log = logging.getLogger(__name__)

INDEX = "model_index.json"
_WEIGHTS = re.compile(
    r"(?:diffusion_pytorch_model|model)(?:\.(?P<variant>\w+))?(?:-\d+-of-\d+)?\.safetensors"
)
_CAST = ("F64", "F32", "F16", "BF16")  # other types are quantised, and take a byte
_ROOM_TO_WORK = 0.15  # of the memory, which the weights must leave free


class WeightFiles:
    """A pipeline's `parts` are its sub-folders. Any other model has one part, which has no name."""

    def __init__(self, model: Pretrained, marker: str = "config.json") -> None:
        self.model, self.folder = model, file_of(model, marker).parent
        self.index: dict[str, Any] = json.loads((self.folder / marker).read_bytes())
        self.parts = [""]
        if marker == INDEX:
            named = (item for item in self.index.items() if not item[0].startswith("_"))
            self.parts = [part for part, kind in named if isinstance(kind, list) and kind[0]]

    @classmethod
    def of_pipeline(cls, model: Pretrained) -> Self:
        return cls(model, INDEX)

    @cached_property
    def names(self) -> set[str]:
        """All its files. If the Hub is out of reach, those that are in the cache."""
        if not Path(self.model.id).is_absolute():
            with suppress(Exception):  # its clients' failures share no other base
                info = hub.model_info(self.model.id, revision=self.model.revision, timeout=10)
                return {each.rfilename for each in info.siblings or ()}
        found = (file for part in self.parts for file in (self.folder / part).glob("*"))
        return {file.relative_to(self.folder).as_posix() for file in found}

    def weights(self, variant: str | None, without: Collection[str] = ()) -> list[list[str]]:
        """Return each part's files that are loaded. One that lacks the variant has its own."""
        found: dict[str, dict[str | None, list[str]]] = {}
        for name in sorted(self.names):
            part, _, file = name.rpartition("/")
            if part in self.parts and part not in without and (match := _WEIGHTS.fullmatch(file)):
                found.setdefault(part, {}).setdefault(match["variant"], []).append(name)
        return [each.get(variant) or each.get(None, []) for each in found.values()]

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def offers(self, variant: str) -> bool:
        return self.weights(variant) != self.weights(None)

    def has_all(self, variant: str | None) -> bool:
        return all(names and all(map(self.has, names)) for names in self.weights(variant))


def chosen_variant(spec: Diffusers, dtype: torch.dtype) -> str | None:
    """Choose 16-bit files, at half the download, unless the full ones are wanted or at hand."""
    if spec.variant or spec.dtype == "float32":
        return spec.variant
    with loading(spec.id_field, spec.id):
        files = WeightFiles.of_pipeline(spec.base or spec)
        wanted = ("bf16", "fp16") if dtype == torch.bfloat16 else ("fp16", "bf16")
        offered = [None, *filter(files.offers, wanted)]
        return next(filter(files.has_all, offered), offered[:2][-1])


@dataclass(frozen=True)
class Wanted:
    """A model as it will be loaded, `without` some of its parts."""

    files: WeightFiles
    dtype: torch.dtype
    variant: str | None = None
    offload: str = "none"
    without: Collection[str] = ()

    def download(self) -> int:
        """Ask the Hub for the bytes that are not here yet."""
        model, names = self.files.model, chain(*self.files.weights(self.variant, self.without))
        lacking = (name for name in names if not self.files.has(name))
        urls = (hub.hf_hub_url(model.id, name, revision=model.revision) for name in lacking)
        return sum(hub.get_hf_file_metadata(url).size or 0 for url in urls)

    def _loaded_bytes(self, name: str) -> int:
        """Work out what a file's weights take once loaded, from its header alone."""
        model = self.files.model
        if self.files.has(name):
            header = hub.parse_local_safetensors_file_metadata(self.files.folder / name)
        else:
            header = hub.parse_safetensors_file_metadata(model.id, name, revision=model.revision)
        counts = header.parameter_count.items()
        return sum(count * (self.dtype.itemsize if kind in _CAST else 1) for kind, count in counts)

    def memory(self, device: torch.device) -> int:
        parts = self.files.weights(self.variant, self.without)
        sizes = [sum(map(self._loaded_bytes, names)) for names in parts]
        if device.type != "cuda" or self.offload == "none":
            return sum(sizes)
        return max(sizes, default=0) if self.offload == "model" else 0


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def announce_downloads(models: Sequence[Wanted]) -> bool:
    """Log what has to be downloaded, and return whether there is anything."""
    sizes = [(each.files.model.id, size) for each in models if (size := each.download())]
    if sizes:
        log.info("Downloading %s", ", ".join(f"{name} ({_gigabytes(n)})" for name, n in sizes))
    return bool(sizes)


def announce_fit(models: Sequence[Wanted], device: torch.device, more: int = 0) -> None:
    """Log whether the models, and `more` bytes, should fit the device."""
    if on_card := device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory
    else:
        room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    need, owner = more + sum(e.memory(device) for e in models), "card" if on_card else "machine"
    text = f"The weights take about {_gigabytes(need)} of the {owner}'s {_gigabytes(room)}"
    if need <= (1 - _ROOM_TO_WORK) * room:
        log.info("%s, so they should fit", text)
    else:
        remedy = "offload the pipeline" if on_card else "set each model's dtype to bfloat16"
        log.warning("%s, so they may not fit; %s, or choose a smaller spec.llm", text, remedy)
