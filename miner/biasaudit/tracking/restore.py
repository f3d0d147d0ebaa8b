"""Finds an unfinished audit's run, and fills an empty output folder from it."""

import logging
import os
import shutil
import socket
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from biasaudit.base.cache import key_of
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.output_folder import EVIDENCE, OutputFolder
from biasaudit.store.records.manifest import Manifest, audit_of, manifest_differences
from biasaudit.store.records.step import Step
from biasaudit.store.stages import Stage
from biasaudit.tracking.address import Address
from biasaudit.tracking.claiming import runs_where
from biasaudit.tracking.client import active_run, connected, documents_in, download
from biasaudit.tracking.content import MANIFESTS

log = logging.getLogger(__name__)
_RESUME_TAG, _HOST_TAG, _PID_TAG = "biasaudit.resume_key", "biasaudit.host", "biasaudit.process"
RESUME_TAGS = _RESUME_TAG, _HOST_TAG, _PID_TAG


def _file_system() -> list[str]:
    """Identify this view of the file system. Processes that share it also share a folder's lock."""
    view, boot = Path("/proc/self/ns/mnt"), Path("/proc/sys/kernel/random/boot_id")
    linux = [str(view.readlink()), boot.read_text()] if view.exists() and boot.exists() else []
    return [socket.gethostname(), *linux]


def resume_tags(output: OutputFolder, manifest: Manifest) -> dict[str, str]:
    """Return tags by which the same command on this machine can find its run again."""
    audit = audit_of(manifest)
    key = key_of(
        (_file_system(), output.path.resolve(), audit.metadata.name, audit.spec.essentials()),
        (manifest.templates, manifest.score_version, manifest.rescored_from),
    )
    return {_RESUME_TAG: key, _HOST_TAG: key_of(socket.gethostname()), _PID_TAG: str(os.getpid())}


def _is_at_work(run: Any) -> bool:
    """Whether another process may be logging to it, as one on another machine always may."""
    tags, host = run.data.tags, key_of(socket.gethostname())
    if run.info.status != "RUNNING" or _HOST_TAG not in tags:
        return False
    pid = tags.get(_PID_TAG, "")
    return tags[_HOST_TAG] != host or (pid != str(os.getpid()) and Path("/proc", pid).exists())


def own_run(address: Address, output: OutputFolder, run_id: str | None) -> str | None:
    """Return the folder's run, unless a copy of the folder is working on it or has finished it."""
    with connected(address) as client:
        run = active_run(client, run_id)
    if not run:
        return None
    result = output.result()
    overtaken = run.info.status == "FINISHED" and not (result and result.complete)
    if overtaken or _is_at_work(run):
        log.warning("Run %s belongs to another process now, so this one starts its own", run_id)
        return None
    return run_id


def recover(address: Address, output: OutputFolder, fresh: Manifest) -> Manifest:
    """Download this command's unfinished run and return its manifest, or else return `fresh`."""
    experiment, key = audit_of(fresh).spec.tracking.experiment, resume_tags(output, fresh)
    condition = f"tags.`{_RESUME_TAG}` = '{key[_RESUME_TAG]}' and attributes.status != 'FINISHED'"
    with connected(address) as client:
        found = next(iter(runs_where(client, address, experiment, condition)), None)
        if not found or _is_at_work(found):
            return fresh
        run = found.info
        log.info("Resuming the unfinished run %s; delete it in MLflow to start again", run.run_id)
        stored = {each.path for each in client.list_artifacts(run.run_id)}
        manifest = _agreed_manifest(client, run.run_id) or fresh
        for name in (each for each in ("records", *EVIDENCE) if each in stored):
            shutil.rmtree(output.path / name, ignore_errors=True)  # from a try that was cut off
            download(client, run.artifact_uri, name, output.path)
    if steps := [record.step.name for record in output.records()]:
        output.mark_uploaded(run.run_id, steps)
        output.mark_recovered(weights_checked=False)
    return output.update_manifest(manifest, audit=fresh.audit, run_id=run.run_id)


def disown(address: Address, run_id: str) -> None:
    """Mark a run as outdated, so that `recover` skips it."""
    with connected(address) as client:
        client.set_tag(run_id, _RESUME_TAG, "outdated")


def restore(
    address: Address,
    run_id: str,
    output: OutputFolder,
    steps: Sequence[Step],
    stages: Sequence[Stage],
) -> None:
    """Fetch the manifest, and what is finished of `steps` and `stages`. Images stay in MLflow."""
    if output.has_manifest():
        return
    with connected(address) as client:
        root = client.get_run(run_id).info.artifact_uri
        manifest = _agreed_manifest(client, run_id)
        if manifest is None:
            return
        wanted = {output.record_name(step) for step in steps}
        whole = {f"records/{stage}" for stage in stages}
        finished = [
            file.path
            for folder in whole | {str(PurePosixPath(name).parent) for name in wanted}
            for file in client.list_artifacts(run_id, folder)
            if folder in whole or file.path in wanted
        ]
        for name in finished:
            download(client, root, name, output.path)
    names = (name.removeprefix("records/").removesuffix(".json") for name in finished)
    output.mark_uploaded(run_id, names)
    output.update_manifest(manifest, run_id=run_id)


def _agreed_manifest(client: Any, run_id: str) -> Manifest | None:
    """Return the pods' manifest. Raise if they differ: findings on other weights must not merge."""
    manifests = documents_in(client, run_id, MANIFESTS, Manifest)
    for other in manifests[1:]:
        if changed := manifest_differences(manifests[0], other):
            raise InvalidInputError(
                f"The audit's pods differ in {', '.join(changed)}, which changed while they ran; "
                "pin it, and create the audit again"
            )
    return next(iter(manifests), None)
