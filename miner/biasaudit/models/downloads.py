"""Says what an audit will download, and whether it should fit, before the download begins."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain

import huggingface_hub as hub
import torch

from biasaudit.models.weight_files import WeightFiles

log = logging.getLogger(__name__)
_CAST = ("F64", "F32", "F16", "BF16")  # other types are quantised, and take a byte
_ROOM_TO_WORK = 0.15  # of the memory, which the weights must leave free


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
