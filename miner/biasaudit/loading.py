"""Loads the models that an audit needs. Each library is imported only if it is used."""

import platform
import re
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from biasaudit.audit_file import resolve_model
from biasaudit.errors import AuditError, InvalidInputError
from biasaudit.folder_index import FolderIndex
from biasaudit.models.device import best_device
from biasaudit.models.folder_source import FolderSource
from biasaudit.models.protocols import Embedder, ImageSource, LanguageModel
from biasaudit.models.stored_source import StoredSource
from biasaudit.models.weights import revision_of
from biasaudit.plan import Plan, Rescoring
from biasaudit.records import Baseline
from biasaudit.spec import Model, Pretrained
from biasaudit_kernels import gap_scores


@dataclass(frozen=True)
class Models:
    source: ImageSource
    embedder: Embedder
    llm: LanguageModel | None
    device: torch.device

    def provenance(self) -> dict[str, Any]:
        loaded = {"model": self.source.provenance, "embedder": self.embedder.provenance}
        on_cuda = self.device.type == "cuda"
        return {
            "models": loaded | ({"llm": self.llm.provenance} if self.llm else {}),
            "device": torch.cuda.get_device_name(self.device) if on_cuda else self.device.type,
            "python": platform.python_version(),
            "packages": dict(sorted((str(each.name), each.version) for each in distributions())),
        }


def load_models(plan: Plan) -> Models:
    device = best_device()
    _try_backend(plan.spec.scoring.backend, device)
    llm_spec = plan.spec.llm.transformers
    if plan.needs_llm and not Path(llm_spec.id).is_absolute():
        # It loads last, so a wrong id would otherwise show only after long downloads.
        revision_of(llm_spec, "spec.llm.transformers.id")
    source, embedder = _image_source(plan, device), _embedder(plan, device)
    if not plan.needs_llm:
        return Models(source, embedder, None, device)
    from biasaudit.models.transformers_llm import TransformersChat

    return Models(source, embedder, TransformersChat(llm_spec, device), device)


def _try_backend(backend: str, device: torch.device) -> None:
    """Triton needs a C compiler and a writable cache. Find that out before drawing anything."""
    embeddings = torch.ones(1, 2, 16, device=device)
    try:
        gap_scores(embeddings, embeddings, backend=backend)
    except ValueError as error:
        raise InvalidInputError(f"spec.scoring.backend: {error}") from error
    except Exception as error:  # Triton's failures share no other base
        raise AuditError(
            f"The Triton kernel cannot run ({error}); install a C compiler and Python's headers, "
            "or set spec.scoring.backend to torch"
        ) from error


def _image_source(plan: Plan, device: torch.device) -> ImageSource:
    if isinstance(plan, Rescoring):
        return StoredSource(plan.original)
    if plan.folder:
        return FolderSource(plan.folder)
    from biasaudit.models.diffusers_source import DiffusersSource

    assert plan.spec.model.diffusers
    return DiffusersSource(plan.spec.model.diffusers, device)


def pin(source: Pretrained | None, revision: str) -> None:
    """To the commit in a recorded revision, since a branch on the Hub may have moved."""
    if source and (commit := re.match("[0-9a-f]{40}", revision)):
        source.revision = commit[0]


def load_baseline(baseline: Baseline, plan: Plan, device: torch.device) -> ImageSource:
    """The very weights or files that were audited, with no more rights than this audit has."""
    model, own = Model.model_validate(baseline.model), plan.spec.model.diffusers
    resolve_model(model, plan.place)
    source: ImageSource
    if model.diffusers:
        if model.diffusers.trust_remote_code and not (own and own.trust_remote_code):
            raise InvalidInputError("it needs trustRemoteCode, which this audit's model lacks")
        pin(model.diffusers, baseline.revision)
        from biasaudit.models.diffusers_source import DiffusersSource

        source = DiffusersSource(model.diffusers, device)
    else:
        source = FolderSource(FolderIndex(Path(model.source)))
    if source.provenance["revision"] != baseline.revision:
        source.release()
        raise InvalidInputError(f"{model.source} has changed since it was audited")
    return source


def _embedder(plan: Plan, device: torch.device) -> Embedder:
    if plan.spec.embedder.open_clip:
        from biasaudit.models.open_clip_embedder import OpenClipEmbedder

        return OpenClipEmbedder(plan.spec.embedder.open_clip, device)
    from biasaudit.models.transformers_embedder import TransformersEmbedder

    assert plan.spec.embedder.transformers
    return TransformersEmbedder(plan.spec.embedder.transformers, device)
