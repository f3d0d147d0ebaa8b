"""Finds finished audits, by output folder, run id or audited version, and opens them."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from biasaudit.analysis.finished_audit import FinishedAudit, incomplete
from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import COMPLETE_TAG, MAIN, NAMESPACE_TAG, like
from biasaudit.store.output_folder import MANIFEST, RESULT, OutputFolder
from biasaudit.tracking import labels
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import (
    MISSING,
    Client,
    active_run,
    download,
    exchange_answers,
    tolerating,
)
from biasaudit.tracking.content import MANIFESTS, VERSION_TAG, parameters
from biasaudit.tracking.labels import URI_PARAMETER, Fingerprint, Labelled
from biasaudit.tracking.links import Links, links_between
from biasaudit.tracking.logged_models import LoggedModels
from biasaudit.tracking.registry import versions_for

_RUN_ID = re.compile("[0-9a-f]{32}")
_NUMBER = re.compile("[1-9][0-9]{0,8}")  # as a registry writes one, in 32 bits


class AuditLookup:
    """Opens finished audits. What it fetches from MLflow is kept until its `with` block ends."""

    def __init__(self, address: Address) -> None:
        self._address, self.namespace = address, address.namespace
        self._scratch = TemporaryDirectory(prefix="biasaudit-")
        self._opened: dict[str, FinishedAudit] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    @cached_property
    def _client(self) -> Client:
        if (address := self._address).is_missing:
            raise InvalidInputError(
                f"There is no {address.database}; pass the store's --tracking-uri"
            )
        return Client(address)

    @cached_property
    def models(self) -> LoggedModels:
        return LoggedModels(self._address, Path(self._scratch.name, "models"))

    def open(self, name: str) -> FinishedAudit:
        """Open an audit by its output folder, its run id, or NAME:VERSION."""
        if Path(name).is_dir():
            return FinishedAudit(name, Path(name))
        if _RUN_ID.fullmatch(name):
            return self.run(name)
        if audits := self._named(name):
            labels.require_one_model(audits, name)
            return self.run(audits[0].run_id)
        raise InvalidInputError(
            f"{name} is not an output folder, nor a run id or NAME:VERSION at {self._address}"
        )

    def require_own_label(self, spec: Spec, revision: str) -> None:
        """Raise if the version label already names another model, which could swap a baseline."""
        if not (label := spec.model.version):
            return
        own, logged = Fingerprint.of(revision, parameters(spec)), spec.model.mlflow
        audits = self._own(spec)
        if logged and label == logged.label:  # MLflow's own name for it, whatever the options
            audits = [each for each in audits if each.uri != logged.uri]
        if other := next((each for each in audits if each.fingerprint.differs_from(own)), None):
            raise InvalidInputError(
                f"spec.model.version: {label!r} already names a {spec.model.name} with other "
                f"weights, images or settings, in run {other.run_id}; give this one a label of its "
                "own, or delete that run"
            )

    def audit_like(self, spec: Spec) -> str | None:
        """Return a run that audited the spec's model in MLflow, and with the spec's options."""
        assert spec.model.mlflow
        uri, settings = spec.model.mlflow.uri, Fingerprint.of("", parameters(spec)).settings
        alike = [e for e in self._own(spec) if (e.uri, e.fingerprint.settings) == (uri, settings)]
        if others := self.audits_of(uri):  # a block holds under any label and options
            labels.allowed_among(others, uri)
        return labels.baseline_among(alike, uri) if alike else None

    def baseline_run(self, name: str, wanted: str, own_run_id: str) -> str:
        title = f"{name}:{wanted}"
        if not (audits := self._named(title)):
            title, audits = wanted, self._named(wanted)
        if audits := [each for each in audits if each.run_id != own_run_id]:
            return labels.baseline_among(audits, title)
        if _RUN_ID.fullmatch(wanted):
            return wanted
        own = [f"tags.`{NAMESPACE_TAG}` = '{self.namespace}'"] if self.namespace else []
        newest = islice(versions_for(self._client, name, *own), 100)
        tagged = dict.fromkeys(filter(None, (each.tags.get(VERSION_TAG) for each in newest)))
        known = ", ".join(map(repr, islice(tagged, 20)))
        raise InvalidInputError(
            f"spec.compare.baseline: {self._address} has no finished audit of {name} at "
            f"version {wanted!r} (it has {known or 'none'}), and no such run. Audit the "
            "baseline first, under the same spec.model.name, or write NAME:VERSION"
        )

    def audits_of(self, uri: str) -> list[Labelled]:
        """Find the finished audits of a registered version, under any label, newest first."""
        ids = [each.experiment_id for each in self._client.search_experiments(max_results=5000)]
        query = f"params.`{URI_PARAMETER}` LIKE '{like(uri)}' AND tags.`{COMPLETE_TAG}` = 'true'"
        runs = self._client.search_runs(ids, query, order_by=["attributes.start_time DESC"])
        plain = (
            r for r in runs if not any(k.startswith("model.mitigation.") for k in r.data.params)
        )
        found = (each for each in map(Labelled.of, plain) if each.uri == uri)
        return [e for e in found if not self.namespace or e.namespace in (None, self.namespace)]

    def audits_like(self, audit: FinishedAudit) -> list[Labelled]:
        """Return it, and the other audits of its registered version, or else of its label."""
        own = Labelled.of(self._client.get_run(audit.result.run_id))
        if own.uri and not audit.spec.model.mitigation:
            return [own, *self.audits_of(own.uri)]
        return [own, *(e for e in self._own(audit.spec) if e.fingerprint == own.fingerprint)]

    def views(self, audits: Sequence[FinishedAudit]) -> Links:
        """Return MLflow's pages for the audits that came from it. Folders need no store."""
        runs = [each.result.run_id for each in audits if each in self._opened.values()]
        return links_between(self._client, runs) if runs else {}

    def _own(self, spec: Spec) -> list[Labelled]:
        audits = self._labelled(str(spec.model.name), spec.model.version or "", numbers=False)
        return [each for each in audits if each.namespace == self.namespace]

    def _named(self, name: str) -> list[Labelled]:
        model, colon, label = name.partition(":")
        return self._labelled(model, label) if colon and "/" not in model else []

    def _labelled(self, name: str, label: str, numbers: bool = True) -> list[Labelled]:
        """Find a label's audits, newest first. With `numbers`, a registry number serves as a label.

        A namespace has only its own. Outside a cluster, a namespace's serve if there are no others.
        """
        versions, found = partial(versions_for, self._client, name), []
        similar = versions(f"tags.`{VERSION_TAG}` LIKE '{like(label)}'") if label else ()
        named = [each for each in similar if each.tags[VERSION_TAG] == label]
        if by_number := numbers and not named and _NUMBER.fullmatch(label):
            named = [e for e in versions(f"version_number = {label}") if VERSION_TAG not in e.tags]
            # Format 1 numbered its audits under the model's own name, and those keep their numbers.
            named.sort(key=lambda each: each.name != name)
        for run_id in dict.fromkeys(each.run_id for each in named if each.run_id):
            with tolerating(MISSING), tolerating("PERMISSION_DENIED"):  # as another team's may be
                if labels.is_audit(run := self._client.get_run(run_id)):  # and not a training run
                    found.append(Labelled.of(run))
        own = [each for each in found if each.namespace == self.namespace]
        found = own if own or self.namespace else found
        return found[:1] if by_number else found

    def run(self, run_id: str) -> FinishedAudit:
        if run_id in self._opened:
            return self._opened[run_id]
        name, folder = f"run {run_id}", Path(self._scratch.name, run_id)
        if not ((run := active_run(self._client, run_id)) and labels.is_audit(run)):
            raise InvalidInputError(f"{self._address} has no audit with the run id {run_id}")
        owner = run.data.tags.get(NAMESPACE_TAG)
        if self.namespace and owner not in (None, self.namespace):
            raise InvalidInputError(f"The {name} is another namespace's; name one of your own")
        if run.data.tags[COMPLETE_TAG] != "true":
            raise incomplete(name)
        fetch = partial(download, self._client, run.info.artifact_uri, folder=folder)
        fetch(RESULT)
        fetch(manifest := f"{MANIFESTS}/{MAIN}.json")
        (folder / manifest).replace(folder / MANIFEST)
        exchange_answers(self._client, run.info, OutputFolder(folder))
        self._opened[run_id] = FinishedAudit(name, folder, fetch)
        return self._opened[run_id]
