"""Settles what an audit names outside itself: a model in MLflow, and its baseline."""

import logging
from dataclasses import replace
from pathlib import Path

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.audit_file import default_name, plain_name, validated
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.pipeline_families import is_pipeline
from biasaudit.planning.plan import Plan, plan_of
from biasaudit.spec.audit import Mine, Spec
from biasaudit.spec.gate import Gate
from biasaudit.spec.model import Model
from biasaudit.spec.sources import MLFLOW_URIS, Folder, Logged, Pipeline
from biasaudit.spec.suite import Suite, SuitePrompt
from biasaudit.store.handover import not_yours
from biasaudit.store.output_folder import OutputFolder
from biasaudit.tracking.lookup import AuditLookup

log = logging.getLogger(__name__)
BASELINE = "spec.compare.baseline"


def settled(plan: Plan, lookup: AuditLookup, began: Spec | None) -> Plan:
    """Return the plan with a version in place of each alias, so that it notices when one moves.

    A pod keeps to the versions that the audit `began` with.
    """
    spec = (audit := plan.audit.model_copy(deep=True)).spec
    if logged := spec.model.mlflow:
        earlier = began and began.model.mlflow
        logged.uri = earlier.uri if earlier else lookup.models.pinned(logged.uri, logged.id_field)
        if logged.registered and not spec.model.mitigation:
            spec.model.version = spec.model.version or logged.registered[1]
        _keep_to_own_models(logged, lookup)
    if spec.compare:
        earlier_one = began and began.compare
        spec.compare.baseline = earlier_one.baseline if earlier_one else _baseline(spec, lookup)
    return replace(plan, audit=audit, fetch=lambda uri: lookup.models.fetch(uri))


def _keep_to_own_models(logged: Logged, lookup: AuditLookup) -> None:
    """Leave another namespace's versions as they are. The bundled server would let anyone in."""
    if logged.alias_on_pass and not logged.registered:
        raise InvalidInputError(
            f"{logged.field}.aliasOnPass: {logged.uri} is no registered version"
        )
    if not (logged.registered and (logged.tag or logged.alias_on_pass)):
        return
    if logged.tag and lookup.models.is_unity_catalog:
        raise InvalidInputError(
            f"{logged.field}.tag: Unity Catalog takes no dot in a tag's name; set it to false"
        )
    if (owner := lookup.models.owner(name := logged.registered[0])) != lookup.namespace:
        problem = not_yours(name, owner)
        if logged.alias_on_pass:
            raise InvalidInputError(f"{logged.field}.aliasOnPass: {problem}")
        log.warning("%s, so its version gets no verdict", problem)
        logged.tag = False


def _baseline(spec: Spec, lookup: AuditLookup) -> str:
    assert spec.compare
    wanted, logged = spec.compare.baseline, spec.model.mlflow
    if spec.compare.is_path and OutputFolder(Path(wanted)).result():
        return FinishedAudit(wanted, Path(wanted)).result.run_id
    registered = logged.registered if logged else None
    if wanted.startswith("@") or (registered and wanted.isdecimal()):
        name = registered[0] if registered else spec.model.name
        wanted = f"models:/{name}/{wanted}" if wanted.isdecimal() else f"models:/{name}{wanted}"
    if not wanted.startswith(MLFLOW_URIS):
        return wanted
    uri = lookup.models.pinned(wanted, BASELINE)
    if logged and uri == logged.uri and not spec.model.mitigation:
        raise InvalidInputError(
            f"{BASELINE}: {spec.compare.baseline} is {uri}, the model under audit; name another"
        )
    return uri


def baseline_plan(plan: Plan) -> Plan | None:
    """Plan an audit of the baseline with this audit's settings, if it names a model or images."""
    spec = (audit := plan.audit.model_copy(deep=True)).spec
    assert spec.compare
    if spec.compare.is_path:
        index = FolderIndex(Path(spec.compare.baseline), field=BASELINE)
        is_told = plan.traffic or any(plan.too_few_to_pass(plan.folder))
        for notice in (*index.notices(), *(() if is_told else plan.too_few_to_pass(index))):
            log.warning("%s", notice)
        alike = {"pool": spec.is_pooled, "private": spec.is_private or None}
        model = Model(folder=Folder.model_validate({"path": str(index.root), **alike}))
        model.name = default_name(model)
        if model.name == spec.model.name:
            model.name = plain_name(f"{index.root.parent.name}-{model.name}")
        shared = [e for e in spec.suite.prompts or [] if e.prompt in index] if spec.suite else []
        spec.suite, spec.mine = Suite(prompts=shared) if shared else None, None
    elif spec.compare.baseline.startswith(MLFLOW_URIS):
        model = _logged_like(plan, spec.compare.baseline)
        if plan.folder:
            listed = [SuitePrompt(prompt=prompt) for prompt in plan.folder.prompts]
            spec.suite = spec.suite or Suite(prompts=listed)
        if not (spec.suite or spec.mine):
            spec.mine, spec.survey = Mine(), spec.survey if spec.scores else None
    else:
        return None
    spec.model, spec.compare, spec.gate = model, None, Gate()
    audit.metadata.name = f"{str(audit.metadata.name)[:200]}-baseline"
    return plan_of(audit, plan.place)


def _logged_like(plan: Plan, uri: str) -> Model:
    """Return the model at `uri`, loaded and called as the plan's own pipeline is."""
    own, settings = plan.spec.model, {}
    if own.drawing and (not own.python or (plan.given and is_pipeline(plan.given.model))):
        shared = {*Pipeline.model_fields} - ({"variant"} if own.diffusers else set())
        settings = own.drawing.model_dump(include=shared)
    model = Model(mlflow=(logged := validated(Logged, settings | {"uri": uri}, BASELINE)))
    name, label = logged.registered or (default_name(model), logged.label)
    is_sibling = own.mlflow and own.mlflow.registered and own.mlflow.registered[0] == name
    logged.tag = False  # another model may be another team's
    if own.mlflow and is_sibling:
        logged.tag, logged.base = own.mlflow.tag, own.mlflow.base
    model.name, model.version = own.name if is_sibling else name, label
    return model
