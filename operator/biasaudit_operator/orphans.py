"""Closes the runs whose pods are gone for good. A pod that is killed outright cannot."""

import logging
import time
from collections.abc import Collection

from biasaudit.store.handover import NAMESPACE_TAG, OWNER_TAG
from biasaudit_operator.cache import Cache, Snapshot
from biasaudit_operator.mlflow_api import MlflowError
from biasaudit_operator.runs import Runs

log = logging.getLogger(__name__)


def close_orphans(runs: Runs, cache: Cache, namespaces: Collection[str]) -> None:
    """Close running runs that have no pods. Starting from MLflow means no finalizer is needed."""
    for run in runs.running():
        if namespaces and run.tags.get(NAMESPACE_TAG) not in namespaces:
            continue  # another release's
        ending = _ending(cache.snapshot(run.tags.get(OWNER_TAG, "")))
        try:
            # Its last pod may have finished it since the search.
            if ending and (current := runs.get(run.id)) and current.status == "RUNNING":
                runs.close(run.id, *ending)
                log.info("Closed run %s as %s: %s", run.id, *ending)
        except MlflowError as error:
            log.warning("Cannot close run %s: %s", run.id, error)


def _ending(seen: Snapshot) -> tuple[str, str] | None:
    if any(pod.live and not pod.lost(time.time()) for pod in seen.pods):
        return None
    if seen.audit is None or seen.audit.deleting:
        return "KILLED", "The BiasAudit was deleted"
    status = seen.audit.status
    match status.phase:
        case "Suspended":
            return "KILLED", "The BiasAudit is suspended"
        case "Failed":
            return "FAILED", status.message or ""
        case "Complete":
            return "KILLED", "The BiasAudit finished in another run"
    return None
