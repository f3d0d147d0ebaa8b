"""Lists a model's weight files, on the Hub or in a folder, before any of them is downloaded."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import huggingface_hub as hub
import torch

from biasaudit.models.weights import file_of, loading
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers

INDEX = "model_index.json"
_WEIGHTS = re.compile(
    r"(?:diffusion_pytorch_model|model)(?:\.(?P<variant>\w+))?(?:-\d+-of-\d+)?\.safetensors"
)
_CAST = ("F64", "F32", "F16", "BF16")  # other types are quantised, and take a byte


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

    def _by_variant(self, part: str) -> dict[str | None, list[str]]:
        found: dict[str | None, list[str]] = {}
        for name in sorted(self.names):
            folder, _, file = name.rpartition("/")
            if folder == part and (match := _WEIGHTS.fullmatch(file)):
                found.setdefault(match["variant"], []).append(name)
        return found

    def weights(self, variant: str | None, without: Collection[str] = ()) -> dict[str, list[str]]:
        """Return the files that are loaded, by part. One that lacks the variant has its own."""
        found = {part: self._by_variant(part) for part in self.parts if part not in without}
        return {p: each.get(variant) or each.get(None, []) for p, each in found.items() if each}

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def offers(self, variant: str) -> bool:
        return any(variant in self._by_variant(part) for part in self.parts)

    def has_all(self, variant: str | None) -> bool:
        return all(names and all(map(self.has, names)) for names in self.weights(variant).values())

    def size(self, name: str) -> int:
        """Ask the Hub for a file's bytes."""
        url = hub.hf_hub_url(self.model.id, name, revision=self.model.revision)
        return hub.get_hf_file_metadata(url).size or 0

    def memory(self, name: str, dtype: torch.dtype) -> int:
        """Work out the bytes that a file's weights take once loaded, from its header alone."""
        if self.has(name):
            header = hub.parse_local_safetensors_file_metadata(self.folder / name)
        else:
            model = self.model
            header = hub.parse_safetensors_file_metadata(model.id, name, revision=model.revision)
        counts = header.parameter_count.items()
        return sum(count * (dtype.itemsize if kind in _CAST else 1) for kind, count in counts)


def chosen_variant(spec: Diffusers, dtype: torch.dtype) -> str | None:
    """Choose 16-bit files, at half the download, unless the full ones are wanted or at hand."""
    if spec.variant or spec.dtype == "float32":
        return spec.variant
    with loading(spec.id_field, spec.id):
        files = WeightFiles.of_pipeline(spec.base or spec)
        wanted = ("bf16", "fp16") if dtype == torch.bfloat16 else ("fp16", "bf16")
        offered = [None, *filter(files.offers, wanted)]
        return next(filter(files.has_all, offered), offered[:2][-1])
