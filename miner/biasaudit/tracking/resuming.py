"""Finds the run that an audit goes on with, and fills an empty output folder from it.

A pod knows its run by the resource's uid, and a baseline's audit by the run that it is for. A
command knows it by its folder or, if that is lost, by a key of the machine, the path and the spec.
"""

import logging
import os
import random
import socket
import time
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from biasaudit.base.cache import key_of
from biasaudit.base.errors import InvalidInputError, TrackingError
from biasaudit.planning.plan import Plan
from biasaudit.planning.shards import Shard
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.handover import CLUSTER_TAG, COMPLETE_TAG, OWNER_TAG, UID_TAG, experiment_of
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import Manifest, audit_of, manifest_differences
from biasaudit.store.stages import SIDES
from biasaudit.tracking.client import Client, active_run, documents_in, download, start_run
from biasaudit.tracking.content import MANIFESTS

log = logging.getLogger(__name__)
_RESUME_TAG, _HOST_TAG, _PID_TAG = "biasaudit.resume_key", "biasaudit.host", "biasaudit.process"
RESUME_TAGS = _RESUME_TAG, _HOST_TAG, _PID_TAG
_BASELINE_FOR_TAG = "biasaudit.baseline_for"
_TRIES = 8
_STALE_MS = 120_000  # after which a bid's pod is taken to have died


def _tagged(client: Client, audit: BiasAudit, tag: str, value: str) -> list[Any]:
    """Search the audit's experiment, which is its namespace's own. The newest run comes first."""
    name = experiment_of(audit.spec.tracking.experiment, client.address.namespace)
    found = client.get_experiment_by_name(name)
    return client.search_runs([found.experiment_id], f"tags.`{tag}` = '{value}'") if found else []


def _start(client: Client, audit: BiasAudit, tags: dict[str, str]) -> Any:
    return start_run(client, audit.spec.tracking.experiment, audit.metadata.name, tags)


def claim_run(client: Client, audit: BiasAudit, uid: str, cluster: str) -> str:
    """Return the run of the BiasAudit with this uid.

    The pod starts it, so that it belongs to the namespace's own login. MLflow has no lock, so pods
    that start together each make a bid, and only one that then sees no other bid keeps its own.
    """
    for attempt in range(_TRIES):
        if won := _tagged(client, audit, UID_TAG, uid):
            return str(won[-1].info.run_id)
        for bid in (bids := _tagged(client, audit, OWNER_TAG, uid)):
            is_stale = time.time() * 1000 - bid.info.start_time > _STALE_MS
            if is_stale and UID_TAG not in bid.data.tags:
                client.delete_run(bid.info.run_id)
        if not bids:
            tags = {OWNER_TAG: uid, CLUSTER_TAG: cluster, COMPLETE_TAG: "false"}
            own: str = _start(client, audit, tags).info.run_id
            if [each.info.run_id for each in _tagged(client, audit, OWNER_TAG, uid)] == [own]:
                client.set_tag(own, UID_TAG, uid)
                return own
            client.delete_run(own)
        time.sleep(random.SystemRandom().uniform(0, 0.2 * 1.7**attempt))
    raise TrackingError(f"This audit's run at {client.address} is not there yet")


def baseline_run(client: Client, audit: BiasAudit, parent: str, revision: str) -> Any:
    """Find or start the run that audits `parent`'s baseline."""
    key = f"{parent} {key_of(revision)[:8]}"
    if found := _tagged(client, audit, _BASELINE_FOR_TAG, key):
        return found[-1]
    inherited = client.get_run(parent).data.tags.items()
    tags = {name: value for name, value in inherited if name in (OWNER_TAG, CLUSTER_TAG)}
    return _start(client, audit, tags | {_BASELINE_FOR_TAG: key})


def resume_tags(output: OutputFolder, manifest: Manifest) -> dict[str, str]:
    """Return tags by which the same command on this machine can find its run again."""
    # Processes that share this view of the file system also share a folder's lock.
    view, boot = Path("/proc/self/ns/mnt"), Path("/proc/sys/kernel/random/boot_id")
    linux = [str(view.readlink()), boot.read_text()] if view.exists() and boot.exists() else []
    audit, host = audit_of(manifest), socket.gethostname()
    key = key_of(
        (host, linux, output.path.resolve(), audit.metadata.name, audit.spec.essentials()),
        (manifest.templates, manifest.score_version, manifest.rescored_from),
    )
    return {_RESUME_TAG: key, _HOST_TAG: key_of(host), _PID_TAG: str(os.getpid())}


def _is_at_work(run: Any) -> bool:
    """Whether another process may be logging to it, as one on another machine always may."""
    tags, host = run.data.tags, key_of(socket.gethostname())
    if run.info.status != "RUNNING" or _HOST_TAG not in tags:
        return False
    pid = tags.get(_PID_TAG, "")
    return tags[_HOST_TAG] != host or (pid != str(os.getpid()) and Path("/proc", pid).exists())


def own_run(client: Client, run_id: str | None, is_finished: bool) -> str | None:
    """Return the folder's run, unless a copy of the folder is working on it or has finished it."""
    run = active_run(client, run_id)
    if run and (_is_at_work(run) or (run.info.status == "FINISHED" and not is_finished)):
        log.warning("Run %s belongs to another process now, so this one starts its own", run_id)
        return None
    return run_id


def lost_manifest(client: Client, output: OutputFolder, fresh: Manifest) -> Manifest | None:
    """Return the manifest of this command's unfinished run, if it has one that is idle."""
    runs = _tagged(client, audit_of(fresh), _RESUME_TAG, resume_tags(output, fresh)[_RESUME_TAG])
    run = next((each for each in runs if each.info.status != "FINISHED"), None)
    if not run or _is_at_work(run):
        return None
    stored = _agreed_manifest(client, run.info.run_id) or fresh
    return stored.but(audit=fresh.audit, run_id=run.info.run_id)


def disown(client: Client, lost: Manifest) -> None:
    """Or every later audit in this folder would load its models once more, to check that run."""
    client.set_tag(lost.run_id, _RESUME_TAG, "outdated")


def restore(client: Client, output: OutputFolder, manifest: Manifest, names: Iterable[str]) -> None:
    """Download these files or folders of the manifest's run. The manifest is written last."""
    run = client.get_run(manifest.run_id).info
    for name in names:
        download(client, run.artifact_uri, name, output.path)
    output.mark_uploaded(run.run_id, [record.step for record in output.records()])
    output.update_manifest(manifest)


def restore_shard(
    client: Client, run_id: str, output: OutputFolder, plan: Plan, shard: Shard
) -> None:
    """Fill an empty folder with the records that are finished of a shard. Images stay in MLflow."""
    if output.has_manifest() or not (manifest := _agreed_manifest(client, run_id)):
        return
    wanted = {output.record_name(step) for step in plan.steps(shard)}
    # These stages have steps that no plan knows beforehand.
    stages = [
        *(("confirm", "cause") if 0 in shard.runs else ()),
        *(SIDES if shard.concludes else ()),
    ]
    whole = {f"records/{stage}" for stage in stages}
    finished = (
        file.path
        for folder in whole | {str(PurePosixPath(name).parent) for name in wanted}
        for file in client.list_artifacts(run_id, folder)
        if folder in whole or file.path in wanted
    )
    restore(client, output, manifest.but(run_id=run_id), finished)


def _agreed_manifest(client: Client, run_id: str) -> Manifest | None:
    """Return the pods' manifest. Raise if they differ: findings on other weights must not merge."""
    manifests = documents_in(client, run_id, MANIFESTS, Manifest)
    for other in manifests[1:]:
        if changed := manifest_differences(manifests[0], other):
            raise InvalidInputError(
                f"The audit's pods differ in {', '.join(changed)}, which changed while they ran; "
                "pin it, and create the audit again"
            )
    return next(iter(manifests), None)
