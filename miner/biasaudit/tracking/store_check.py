"""Tries each kind of call that an audit makes of MLflow, and then deletes what it made."""

import uuid
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from biasaudit.base.errors import AuditError
from biasaudit.planning.audit_file import document_of
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import Manifest
from biasaudit.tracking.address import Address
from biasaudit.tracking.registry import Registry, own_version
from biasaudit.tracking.run import TrackedRun

EXPERIMENT = "biasaudit-check"


def check_store(address: Address) -> None:
    """Raise, with the cause, unless an audit could log to this store."""
    name = f"{EXPERIMENT}-{uuid.uuid4().hex[:8]}"
    model = {"name": name, "version": "1", "folder": {"path": "."}}
    spec = {"model": model, "tracking": {"experiment": EXPERIMENT}}
    document = document_of(spec) | {"metadata": {"name": EXPERIMENT}}
    audit = BiasAudit.model_validate(document)
    with TemporaryDirectory() as folder, ExitStack() as undo:
        run = TrackedRun(address, audit, OutputFolder(Path(folder)), None, {})
        undo.callback((client := run.client).delete_run, run.id)
        run.open(Manifest(audit=document, templates={}))
        run.fetch("audit.yaml")
        if name not in Path(folder, "audit.yaml").read_text("utf-8"):
            raise AuditError(f"MLflow at {address} gave back another file than the one that it got")
        model_id = Registry(client, client.get_run(run.id), audit.spec).register({}, False)
        undo.callback(client.delete_logged_model, model_id)
        version = own_version(client, run.id)
        assert version
        undo.callback(client.delete_registered_model, version.name)
        client.set_terminated(run.id)
