"""Loads the models that an audit needs. Each library is imported only if it is used."""

import math
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, cast

import torch
from pydantic.alias_generators import to_camel

from biasaudit.base.cache import Cache, users_cache
from biasaudit.base.digests import digest
from biasaudit.base.errors import AuditError, InvalidInputError, NoSuchModelError
from biasaudit.engine.announcing import announce
from biasaudit.engine.revisions import folder_of, pin_model, pipeline_of
from biasaudit.models import protocols
from biasaudit.models.cached import CachedDetector, CachedEmbedder, CachedLlm, CachedSource
from biasaudit.models.device import best_device, device_name
from biasaudit.models.judges.embedder_judge import EmbedderJudge, remembering
from biasaudit.models.protocols import Embedder, ImageSource, LanguageModel
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.models.sources.python_source import FunctionSource, python_source
from biasaudit.models.weights import revision_of
from biasaudit.planning.audit_file import resolve_paths
from biasaudit.planning.folder_index import LABELS_PART, FolderIndex
from biasaudit.planning.pipeline_families import FUNCTION, require_fit
from biasaudit.planning.plan import Plan
from biasaudit.spec.audit import Spec
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.mitigation import HOSTED_WRITER, WRITER, Cads, ChatModel
from biasaudit.spec.model import Model, TransformersLlm
from biasaudit.spec.sources import Logged
from biasaudit.spec.survey import Detector, Diversity, Survey
from biasaudit.store.records.manifest import Baseline
from biasaudit.tracking.pyfunc import Pyfunc
from biasaudit_kernels import gap_scores

# These change no image, or else are in the source's provenance.
_NOT_SETTINGS = ("revision", "variant", "batch_size", "offload", "tag", "alias_on_pass")
_MOST_KERNEL_ERROR = 1e-5
_MOST_CACHED = 50_000  # images of real traffic. More would push out what took longer to make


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
    detector: protocols.Detector | None = None
    labeller: protocols.Judge | None = None
    """A survey's judge."""
    diversity: protocols.ImageEncoder | None = None
    llms: "Llms | None" = None

    def provenance(self) -> dict[str, Any]:
        roles: dict[str, Any] = {"model": self.source, "embedder": self.embedder, "llm": self.llm}
        roles |= {"detector": self.detector, "labeller": self.labeller, "diversity": self.diversity}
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
            from biasaudit.models.llm.chat_api import EndpointChat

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
    is_large = plan.traffic and len(plan.traffic.paths) > _MOST_CACHED
    device, cache = best_device(), None if plan.spec.is_private or is_large else users_cache()
    _try_backend(plan.spec.scoring.backend, device)
    llms, local = Llms(plan.spec.llm.source, device, cache), plan.spec.llm.transformers
    # Whatever can fail quickly goes before the long downloads.
    if plan.needs_llm and local and not Path(local.id).is_absolute():
        revision_of(local, "spec.llm.transformers.id")
    llm = llms.own if plan.needs_llm and not local else None
    model, folder = plan.spec.model, plan.folder
    source = load_source(model, llms, plan) if model.traits.opaque else None
    announce(plan, device, source and source.provenance.get("dtype"))
    embedder = _cached_embedder(plan.spec, device, cache)
    detector, survey = _cached_detector(plan.spec, device, cache), plan.spec.survey
    labeller = _labeller(survey, embedder, device) if survey else None
    diversity = _image_encoder(survey.diversity, device) if survey and survey.diversity else None
    source = source or (FolderSource(folder) if folder else load_source(model, llms, plan))
    llm = llm or (llms.own if plan.needs_llm else None)
    return Models(source, embedder, llm, device, detector, labeller, diversity, llms)


def load_for_rescoring(spec: Spec, source: ImageSource) -> Models:
    """Load no model that draws, writes or surveys, since `source` has the images."""
    _try_backend(spec.scoring.backend, device := best_device())
    embedder = _cached_embedder(spec, device, cache := users_cache())
    return Models(source, embedder, None, device, _cached_detector(spec, device, cache))


def _cached_embedder(spec: Spec, device: torch.device, cache: Cache | None) -> Embedder:
    embedder = _embedder(spec, device)
    if (dtype := spec.embedder.dtype) != "float32":
        embedder.provenance["revision"] += f"+{dtype}"
    return CachedEmbedder(embedder, cache, device) if cache else embedder


def _try_backend(backend: str, device: torch.device) -> None:
    """Try the kernel before anything is drawn: Triton needs a C compiler and a writable cache.

    Its result is checked too, since this card or this release of Triton may be new to it.
    """
    embeddings = torch.linspace(1, 2, 32).view(1, 2, 16).to(device)
    try:
        scores = gap_scores(embeddings, embeddings, backend=backend)
    except ValueError as error:
        raise InvalidInputError(f"spec.scoring.backend: {error}") from error
    except Exception as error:  # Triton's failures share no other base
        raise AuditError(
            f"The Triton kernel cannot run ({error}); install a C compiler and Python's headers, "
            "or set spec.scoring.backend to torch"
        ) from error
    error_of_cosine = float((scores.text_best - 1).abs().max())
    if scores.backend == "triton" and not error_of_cosine < _MOST_KERNEL_ERROR:
        raise AuditError(
            f"The Triton kernel errs by {error_of_cosine:.1g} on {device_name(device)}; "
            "set spec.scoring.backend to torch"
        )


def _cads(model: Model) -> Cads | None:
    return model.mitigation.cads if model.mitigation else None


def _from_files(model: Model, device: torch.device, plan: Plan) -> ImageSource:
    if pipeline := pipeline_of(model, plan):
        from biasaudit.models.sources.diffusers_source import DiffusersSource

        return DiffusersSource(pipeline, device, _cads(model), model.source)
    assert model.mlflow
    folder, options, field = folder_of(model.mlflow, plan), model.mlflow.options, Logged.id_field
    provenance = {"id": model.source, "revision": digest(folder), "options": options}
    return FunctionSource(Pyfunc(folder, options, field), f"{field}: the pyfunc", provenance)


def _endpoint(model: Model, device: torch.device, plan: Plan) -> ImageSource:
    from biasaudit.models.sources.endpoint_source import EndpointSource

    assert model.endpoint
    return EndpointSource(model.endpoint)


def load_python(model: Model, plan: Plan) -> ImageSource:
    assert model.python
    return python_source(model.python, plan.given, _cads(model))


# For each kind in `spec.model.SOURCES` that draws.
_SOURCE_LOADERS: dict[str, Callable[[Model, torch.device, Plan], ImageSource]] = {
    "diffusers": _from_files,
    "endpoint": _endpoint,
    "mlflow": _from_files,
    "python": lambda model, _, plan: load_python(model, plan),
}


def load_source(model: Model, llms: Llms, plan: Plan) -> ImageSource:
    """Load a source that draws, and put its mitigation around it.

    Only a pipeline that was loaded from files is cached. Nothing says what other code will draw.
    """
    from biasaudit.mitigation.steering import SteeredSource, steering_of

    source = _SOURCE_LOADERS[model.kind](model, llms.device, plan)
    loaded, mitigation = model.diffusers or model.mlflow, model.mitigation
    if loaded and llms.cache and source.provenance.get("pipeline") != FUNCTION:
        settings = loaded.model_dump(exclude={*_NOT_SETTINGS})
        source = CachedSource(source, llms.cache, llms.device, settings, _cads(model))
    if not mitigation:
        return source
    if model.drawing:
        require_fit(source.provenance["pipeline"], mitigation.model_dump(exclude_none=True))
    options = model.drawing.options if model.drawing else {}
    steering = steering_of(mitigation, lambda: cast(Any, source).pipeline(), options, llms)
    return SteeredSource(source, steering) if steering else source


def load_baseline(baseline: Baseline, plan: Plan, models: Models) -> ImageSource:
    """Load exactly the weights or files that were audited, with no more rights than this audit.

    NoSuchModelError says that they cannot be had. Any other failure may be a passing one.
    """
    model, own = Model.model_validate(baseline.model), plan.spec.model.drawing
    if model.is_opaque:
        raise NoSuchModelError("it is hosted or a Python object, and may now be another model")
    try:
        resolve_paths(model, plan.place, "model")
        folder = model.folder and FolderIndex.of(model.folder)
    except InvalidInputError as error:
        raise NoSuchModelError("its files are no longer where they were audited") from error
    source: ImageSource
    if folder:
        source = FolderSource(folder)
    else:
        for right in ("trust_remote_code", "allow_pickle"):
            if getattr(model.drawing, right, False) and not getattr(own, right, False):
                raise NoSuchModelError(
                    f"it needs {to_camel(right)}, which this audit's model lacks"
                )
        pin_model(model, baseline.revision)
        llms = models.llms or Llms(plan.spec.llm.source, models.device)
        source = load_source(model, llms, plan)
    revisions = source.provenance["revision"], baseline.revision
    if len({each.partition(LABELS_PART)[0] for each in revisions}) > 1:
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


def _cached_detector(
    spec: Spec, device: torch.device, cache: Cache | None
) -> protocols.Detector | None:
    if spec.survey and spec.survey.whole_image:
        return None
    from biasaudit.models.detector import TransformersDetector

    settings = spec.survey.detector if spec.survey else Detector()
    detector = TransformersDetector(settings, device)
    return CachedDetector(detector, cache, device, settings.threshold) if cache else detector


def _image_encoder(spec: Diversity, device: torch.device) -> protocols.ImageEncoder:
    from biasaudit.models.embedders.transformers_embedder import DinoEncoder

    return DinoEncoder(spec, device)


def _labeller(survey: Survey, embedder: Embedder, device: torch.device) -> protocols.Judge:
    if zero_shot := survey.labeller.zero_shot:
        return EmbedderJudge(embedder, remembering(embedder), margin=math.log(zero_shot.odds))
    if survey.labeller.endpoint:
        from biasaudit.models.judges.endpoint_judge import EndpointJudge

        return EndpointJudge(survey.labeller.endpoint)
    from biasaudit.models.judges.transformers_judge import TransformersJudge

    assert survey.labeller.transformers
    return TransformersJudge(survey.labeller.transformers, device)
