"""Finds or starts the run that an audit's pods share, and that of its baseline."""

import random
import time
from typing import Any

from biasaudit.base.cache import key_of
from biasaudit.base.errors import TrackingError
from biasaudit.spec.audit import BiasAudit
from biasaudit.store.handover import CLUSTER_TAG, COMPLETE_TAG, OWNER_TAG, UID_TAG, experiment_of
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import connected, start_run

_BASELINE_FOR_TAG = "biasaudit.baseline_for"
_TRIES = 8
_STALE_MS = 120_000  # after which a bid's pod is taken to have died


def runs_where(client: Any, address: Address, experiment: str, condition: str) -> list[Any]:
    """Search the address's own experiment of that name. The oldest run comes first."""
    found = client.get_experiment_by_name(experiment_of(experiment, address.namespace))
    if not found:
        return []
    order = ["attributes.start_time ASC"]
    return list(client.search_runs([found.experiment_id], condition, order_by=order))


def claim_run(address: Address, audit: BiasAudit, uid: str, cluster: str) -> str:
    """Return the run of the BiasAudit with this uid.

    The pod starts it, so that it belongs to the namespace's own login. MLflow has no lock, so pods
    that start together each make a bid, and only one that then sees no other bid keeps its own.
    """
    experiment = audit.spec.tracking.experiment
    with connected(address) as client:

        def tagged(key: str) -> list[Any]:
            return runs_where(client, address, experiment, f"tags.`{key}` = '{uid}'")

        for attempt in range(_TRIES):
            if won := tagged(UID_TAG):
                return str(won[0].info.run_id)
            for bid in (bids := tagged(OWNER_TAG)):
                is_stale = time.time() * 1000 - bid.info.start_time > _STALE_MS
                if is_stale and UID_TAG not in bid.data.tags:
                    client.delete_run(bid.info.run_id)
            if not bids:
                tags = {OWNER_TAG: uid, CLUSTER_TAG: cluster, COMPLETE_TAG: "false"}
                own = start_run(client, address, experiment, audit.metadata.name, tags).info.run_id
                if [each.info.run_id for each in tagged(OWNER_TAG)] == [own]:
                    client.set_tag(own, UID_TAG, uid)
                    return str(own)
                client.delete_run(own)
            time.sleep(random.SystemRandom().uniform(0, 0.2 * 1.7**attempt))
    raise TrackingError(f"This audit's run at {address} is not there yet")


def baseline_run(
    address: Address, audit: BiasAudit, parent: str, revision: str
) -> tuple[str, bool]:
    """Find or start the run that audits `parent`'s baseline. Also say whether it is finished."""
    experiment, key = audit.spec.tracking.experiment, f"{parent} {key_of(revision)[:8]}"
    with connected(address) as client:
        found = runs_where(client, address, experiment, f"tags.`{_BASELINE_FOR_TAG}` = '{key}'")
        if not (run := next(iter(found), None)):
            inherited = client.get_run(parent).data.tags.items()
            tags = {name: value for name, value in inherited if name in (OWNER_TAG, CLUSTER_TAG)}
            tags[_BASELINE_FOR_TAG] = key
            run = start_run(client, address, experiment, audit.metadata.name, tags)
    return run.info.run_id, run.info.status == "FINISHED"
