"""How much CPU does it take to find one version among a model's many audits?

The store is a real SQLite one. Each audit has the run, parameters and registry entries of a real
one, but no steps.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from mlflow.entities import Param

from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.audit import Spec
from biasaudit.store import handover
from biasaudit.tracking import client, content
from biasaudit.tracking.address import Address
from biasaudit.tracking.lookup import AuditLookup
from biasaudit.tracking.registry import Registry

_TRIES = 3


def _spec(version: str) -> Spec:
    model = {"name": "model", "version": version, "diffusers": {"id": "org/model"}}
    return Spec.model_validate({"model": model, "mine": {}, "compare": {"baseline": "v0"}})


def _fill(address: Address, audits: int) -> None:
    """Add audits until the store has that many."""
    store = client.Client(address)
    for number in range(len(store.search_model_versions()), audits):
        spec = _spec(f"v{number}")
        tags = {handover.COMPLETE_TAG: "true", "biasaudit.model_revision": "1"}
        run = client.start_run(store, spec.tracking.experiment, None, tags)
        params = [Param(*item) for item in content.parameters(spec).items()]
        store.log_batch(run.info.run_id, params=params)
        verdict = {handover.VERDICT_TAG: "pass", handover.CAUSE_TAG: "NoRegression"}
        Registry(store, run, spec).register(verdict, blocked=False)


def _unknown_baseline(lookup: AuditLookup) -> None:
    with suppress(InvalidInputError):
        lookup.baseline_run("model", "unknown", "")


def _seconds(address: Address, question: Callable[[AuditLookup], object]) -> float:
    with AuditLookup(address) as lookup:
        began = time.process_time()
        question(lookup)
        return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=500)
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/lookup"))
    args = parser.parse_args()
    address = Address(f"sqlite:///{args.work.absolute()}/{args.audits}/mlflow.db")
    _fill(address, args.audits)
    owns = AuditLookup.require_own_label
    questions: dict[str, Callable[[AuditLookup], object]] = {
        "The oldest version's audits": partial(owns, spec=_spec("v0"), revision="1"),
        "Whether a new label is free": partial(owns, spec=_spec("new"), revision="1"),
        "A baseline that does not exist": _unknown_baseline,
    }
    print(f"| Among {args.audits:,} audits | Seconds of CPU, median of {_TRIES} |\n|---|---|")
    for name, question in questions.items():
        seconds = median(_seconds(address, question) for _ in range(_TRIES))
        print(f"| {name} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
