"""Keeps an audit to the weights that it began with, and tells when they have changed."""

import re
from pathlib import Path
from typing import Any

from biasaudit.base.digests import digest
from biasaudit.models.pipelines.locating import located, pipeline_in, revisions_of
from biasaudit.models.weights import revision_of
from biasaudit.planning.plan import Plan
from biasaudit.spec.audit import BiasAudit
from biasaudit.spec.mitigation import WRITER
from biasaudit.spec.model import Model
from biasaudit.spec.section import Pretrained
from biasaudit.spec.sources import Diffusers, Logged


def folder_of(logged: Logged, plan: Plan) -> Path:
    assert plan.fetch
    return plan.fetch(logged.uri)


def pipeline_of(model: Model, plan: Plan) -> Diffusers | None:
    """Return the pipeline that is loaded from files for this model, if one is."""
    if model.mlflow:
        return pipeline_in(folder_of(model.mlflow, plan), model.mlflow, plan.place)
    return model.diffusers


def pin(source: Pretrained | None, revision: str) -> None:
    """Pin a model to the commit in a recorded revision, since a Hub branch may have moved."""
    if source and (commit := re.match("[0-9a-f]{40}", revision)):
        source.revision = commit[0]


def pin_model(model: Model, revision: str) -> None:
    is_file = model.diffusers and model.diffusers.is_checkpoint  # whose base's revision is next
    pin(model.diffusers, revision.partition("+")[2] if is_file else revision)
    if model.mitigation and model.mitigation.written:
        pin(model.mitigation.written.llm, revision.rpartition("+")[2])


def pinned_to(audit: BiasAudit, began_with: dict[str, Any]) -> BiasAudit:
    """Return a copy with every model pinned to the revision that `began_with` has for its role."""
    spec = (audit := audit.model_copy(deep=True)).spec
    pin_model(spec.model, began_with["model"]["revision"])
    if loaded := spec.model.diffusers or spec.model.mlflow:
        loaded.variant = began_with["model"].get("variant", loaded.variant)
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
    if pipeline := pipeline_of(model, plan):
        now = revisions_of(located(pipeline))
    elif model.mlflow:
        now = [digest(folder_of(model.mlflow, plan))]
    else:
        return not plan.folder or plan.folder.revision == revision
    return now == parts[: len(now)]
