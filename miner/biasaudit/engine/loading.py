"""Loads the models that an audit needs. Each library is imported only if it is used."""

import platform
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch
from pydantic.alias_generators import to_camel

from biasaudit.analysis.questions import questions_of
from biasaudit.base.cache import Cache, users_cache
from biasaudit.base.digests import digest
from biasaudit.base.errors import AuditError, InvalidInputError, NoSuchModelError
from biasaudit.models import protocols
from biasaudit.models.cached import CachedEmbedder, CachedLlm, CachedSource
from biasaudit.models.device import best_device, device_name
from biasaudit.models.labellers.zero_shot_labeller import ZeroShotLabeller
from biasaudit.models.protocols import Embedder, ImageSource, LanguageModel, SurveyModels
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.models.weights import loading, lora_file, revision_of
from biasaudit.planning import builtin
from biasaudit.planning.audit_file import resolve_paths
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.pipeline_families import require_fit
from biasaudit.planning.plan import Plan
from biasaudit.spec.audit import BiasAudit, Spec
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.mitigation import HOSTED_WRITER, WRITER, ChatModel
from biasaudit.spec.model import Model, TransformersLlm
from biasaudit.spec.section import Pretrained
from biasaudit.spec.survey import Diversity, Survey
from biasaudit.store.records.manifest import Baseline
from biasaudit_kernels import gap_scores


@cache
def _packages() -> list[tuple[str, str]]:
    metadata = (each.metadata for each in distributions())  # parsed anew at every access
    return sorted((str(each["Name"]), each["Version"]) for each in metadata)


@dataclass(frozen=True)
class Models:
    source: ImageSource
    embedder: Embedder
    llm: LanguageModel | None
    device: torch.device
    survey: SurveyModels | None = None
    llms: "Llms | None" = None

    def provenance(self) -> dict[str, Any]:
        roles: dict[str, Any] = {"model": self.source, "embedder": self.embedder, "llm": self.llm}
        roles |= vars(self.survey) if self.survey else {}
        return {
            "models": {role: model.provenance for role, model in roles.items() if model},
            "device": device_name(self.device),
            "python": platform.python_version(),
            "packages": dict(_packages()),
        }


@dataclass(frozen=True)
class Llms:
    """The audit's own LLM, which also serves a mitigation that names the same one."""

    spec: TransformersLlm | Endpoint
    device: torch.device
    cache: Cache | None = None

    @cached_property
    def own(self) -> LanguageModel:
        return self._load(self.spec, "spec.llm.endpoint", "spec.llm.transformers")

    def _load(self, spec: ChatModel | Endpoint, hosted: str, local: str) -> LanguageModel:
        """Load an LLM. A hosted one is never cached, since another model may take its name."""
        if isinstance(spec, Endpoint):
            from biasaudit.models.llm.endpoint_llm import EndpointChat

            return EndpointChat(spec, hosted)
        from biasaudit.models.llm.transformers_llm import load_chat

        llm = load_chat(spec, self.device, local)
        return CachedLlm(llm, self.cache, self.device) if self.cache else llm

    def _is_own(self, wanted: ChatModel | Endpoint) -> bool:
        own = self.spec
        if isinstance(own, Endpoint) or isinstance(wanted, Endpoint):
            return wanted == own
        if (wanted.id, wanted.dtype) != (own.id, own.dtype):
            return False
        return wanted.revision == own.revision or (  # a branch, and the commit that it is at
            revision_of(wanted, WRITER) == revision_of(own, "spec.llm.transformers.id")
        )

    def __call__(self, wanted: ChatModel | Endpoint) -> LanguageModel:
        return self.own if self._is_own(wanted) else self._load(wanted, HOSTED_WRITER, WRITER)


def load_models(plan: Plan) -> Models:
    device, cache = best_device(), users_cache()
    _try_backend(plan.spec.scoring.backend, device)
    llms, local = Llms(plan.spec.llm.source, device, cache), plan.spec.llm.transformers
    # Whatever can fail quickly goes before the long downloads.
    if plan.needs_llm and local and not Path(local.id).is_absolute():
        revision_of(local, "spec.llm.transformers.id")
    llm = llms.own if plan.needs_llm and not local else None
    model, folder = plan.spec.model, plan.folder
    source = load_source(model, llms) if model.traits.hosted else None
    embedder = _cached_embedder(plan.spec, device, cache)
    survey = _survey_models(plan.spec.survey, embedder, device) if plan.spec.survey else None
    source = source or (FolderSource(folder) if folder else load_source(model, llms))
    llm = llm or (llms.own if plan.needs_llm else None)
    return Models(source, embedder, llm, device, survey, llms)


def load_for_rescoring(spec: Spec, source: ImageSource) -> Models:
    """Load only the embedder, since `source` has the images and nothing is written or labelled."""
    _try_backend(spec.scoring.backend, device := best_device())
    return Models(source, _cached_embedder(spec, device, users_cache()), None, device)


def _cached_embedder(spec: Spec, device: torch.device, cache: Cache | None) -> Embedder:
    embedder = _embedder(spec, device)
    if (dtype := spec.embedder.dtype) != "float32":
        embedder.provenance["revision"] += f"+{dtype}"
    return CachedEmbedder(embedder, cache, device) if cache else embedder


def _try_backend(backend: str, device: torch.device) -> None:
    """Try the kernel before anything is drawn: Triton needs a C compiler and a writable cache."""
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


def _pipeline(model: Model, device: torch.device) -> ImageSource:
    from biasaudit.models.sources.diffusers_source import DiffusersSource

    assert model.diffusers
    cads = model.mitigation.cads if model.mitigation else None
    return DiffusersSource(model.diffusers, device, cads)


def _endpoint(model: Model, device: torch.device) -> ImageSource:
    from biasaudit.models.sources.endpoint_source import EndpointSource

    assert model.endpoint
    return EndpointSource(model.endpoint)


# For each kind in `spec.model.SOURCES` that draws.
_SOURCE_LOADERS = {"diffusers": _pipeline, "endpoint": _endpoint}


def load_source(model: Model, llms: Llms) -> ImageSource:
    """Load a source that draws, and put the cache and its mitigation around it."""
    from biasaudit.mitigation.steering import SteeredSource, steering_of

    bare: Any = _SOURCE_LOADERS[model.kind](model, llms.device)
    source: ImageSource = bare
    pipeline, mitigation = model.diffusers, model.mitigation
    if pipeline and llms.cache:
        settings = pipeline.model_dump(exclude={"revision", "batch_size", "offload"})
        cads = mitigation and mitigation.cads
        source = CachedSource(source, (settings, cads), llms.cache, llms.device)
    if not mitigation:
        return source
    if pipeline:
        require_fit(source.provenance["pipeline"], mitigation)
    options = pipeline.options if pipeline else {}
    steering = steering_of(mitigation, lambda: bare.pipeline(), options, llms)
    return SteeredSource(source, steering) if steering else source


def pin(source: Pretrained | None, revision: str) -> None:
    """Pin a model to the commit in a recorded revision, since a Hub branch may have moved."""
    if source and (commit := re.match("[0-9a-f]{40}", revision)):
        source.revision = commit[0]


def pin_model(model: Model, revision: str) -> None:
    pin(model.diffusers, revision)
    if model.mitigation and model.mitigation.written:
        pin(model.mitigation.written.llm, revision.rpartition("+")[2])


def pinned_to(audit: BiasAudit, began_with: dict[str, Any]) -> BiasAudit:
    """Return a copy with every model pinned to the revision that `began_with` has for its role."""
    spec = (audit := audit.model_copy(deep=True)).spec
    pin_model(spec.model, began_with["model"]["revision"])
    for field, section in spec.walk():
        role = field.removeprefix("survey.").partition(".")[0]
        if isinstance(section, Pretrained) and role != "model" and role in began_with:
            pin(section, began_with[role]["revision"])
    return audit


def is_unchanged(plan: Plan, revision: str, pinned: bool) -> bool:
    """Whether the plan's model still has that revision. No model loads.

    If `pinned`, a branch on the Hub may have moved on, since the recorded commit will be loaded.
    """
    model = plan.spec.model.model_copy(deep=True)
    if pinned:
        pin_model(model, revision)
    parts = revision.split("+")
    writer = model.mitigation.written if model.mitigation else None
    if writer and writer.llm and parts[-1] not in ("own", revision_of(writer.llm, WRITER)):
        return False
    if not (pipeline := model.diffusers):
        return not plan.folder or plan.folder.revision == revision
    if pipeline.id.startswith(builtin.PREFIX):
        pipeline.id = str(builtin.model_folder(pipeline.id))
    now = [revision_of(pipeline, "spec.model.diffusers.id", "model_index.json")]
    for index, lora in enumerate(pipeline.loras):
        with loading(field := f"spec.model.diffusers.loras[{index}]", lora.id):
            now.append(digest(lora_file(lora, field)))
    return now == parts[: len(now)]


def load_baseline(baseline: Baseline, plan: Plan, models: Models) -> ImageSource:
    """Load exactly the weights or files that were audited, with no more rights than this audit.

    NoSuchModelError says that they cannot be had. Any other failure may be a passing one.
    """
    model, own = Model.model_validate(baseline.model), plan.spec.model.diffusers
    if model.is_hosted:
        raise NoSuchModelError("it is hosted, and its name may now mean another model")
    try:
        resolve_paths(model, plan.place, "model")
        folder = model.folder and FolderIndex(Path(model.folder.path), model.folder.labels)
    except InvalidInputError as error:
        raise NoSuchModelError("its files are no longer where they were audited") from error
    source: ImageSource
    if folder:
        source = FolderSource(folder)
    else:
        for right in ("trust_remote_code", "allow_pickle"):
            if getattr(model.diffusers, right, False) and not getattr(own, right, False):
                raise NoSuchModelError(
                    f"it needs {to_camel(right)}, which this audit's model lacks"
                )
        pin_model(model, baseline.revision)
        source = load_source(model, models.llms or Llms(plan.spec.llm.source, models.device))
    if source.provenance["revision"] != baseline.revision:
        source.release()
        raise NoSuchModelError("its files have changed since they were audited")
    return source


def _embedder(audit: Spec, device: torch.device) -> Embedder:
    spec = audit.embedder
    if spec.open_clip:
        from biasaudit.models.embedders.open_clip_embedder import OpenClipEmbedder

        return OpenClipEmbedder(spec.open_clip, device, spec.dtype, spec.allow_pickle)
    from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder

    assert spec.transformers
    return TransformersEmbedder(spec.transformers, device, spec.dtype, spec.allow_pickle)


def _survey_models(survey: Survey, embedder: Embedder, device: torch.device) -> SurveyModels:
    detects = any(each.of_person for each in questions_of(survey)) and not survey.whole_image
    return SurveyModels(
        _labeller(survey, embedder, device),
        _detector(survey, device) if detects else None,
        _image_encoder(survey.diversity, device) if survey.diversity else None,
    )


def _detector(survey: Survey, device: torch.device) -> protocols.Detector:
    from biasaudit.models.labellers.detector import TransformersDetector

    return TransformersDetector(survey.detector, device)


def _image_encoder(spec: Diversity, device: torch.device) -> protocols.ImageEncoder:
    from biasaudit.models.embedders.dino_encoder import DinoEncoder

    return DinoEncoder(spec, device)


def _labeller(survey: Survey, embedder: Embedder, device: torch.device) -> protocols.Labeller:
    if survey.labeller.zero_shot:
        return ZeroShotLabeller(survey.labeller.zero_shot, embedder)
    if survey.labeller.endpoint:
        from biasaudit.models.labellers.endpoint_labeller import EndpointLabeller

        return EndpointLabeller(survey.labeller.endpoint)
    from biasaudit.models.labellers.transformers_labeller import TransformersLabeller

    assert survey.labeller.transformers
    return TransformersLabeller(survey.labeller.transformers, device)
