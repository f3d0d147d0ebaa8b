"""Each audit as a logged model and a registry version. The weights stay where they are.

Such a version holds no weights. So it goes to a registered model that we made for that purpose, and
never to the team's own, where it would become `latest`.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from mlflow.entities import LoggedModelOutput

from biasaudit.base.errors import AliasMovedError
from biasaudit.spec.audit import Spec
from biasaudit.spec.sources import Logged
from biasaudit.store.handover import (
    LABELLED_TAG,
    NAMESPACE_TAG,
    VERDICT_BEFORE_TAG,
    VERDICT_TAG,
    like,
)
from biasaudit.store.records.manifest import Baseline
from biasaudit.tracking import content
from biasaudit.tracking.client import EXISTS, MISSING, Client, tolerating

_MODEL_TAG, _RUN_TAG = "biasaudit.model", "biasaudit.run_id"
_PAGE = 100
_OF_A_VERDICT = (
    *(VERDICT_TAG, content.BASELINE_TAG, content.BASELINE_RUN_TAG),
    *(LABELLED_TAG, VERDICT_BEFORE_TAG),
)
_ABOUT = (
    "Bias audits. These versions hold no weights, and their numbers only count the audits. The "
    f"audited version is in each one's alias, its description and its tag {content.VERSION_TAG}."
)


def _all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def own_version(client: Client, run_id: str) -> Any | None:
    """Find the model version that we made for this run. The team's own may name the run too."""
    versions = client.search_model_versions(f"run_id = '{run_id}'")
    ours = (e for e in versions if _MODEL_TAG in e.tags or e.source.startswith("models:/m-"))
    return min(ours, key=lambda each: each.creation_timestamp, default=None)


def versions_for(client: Client, name: str, *conditions: str) -> Iterator[Any]:
    """Yield the versions that may be audits of this model, newest first, a page at a time.

    The store applies the `conditions`. Format 1 used the model's own name.
    """
    query = " AND ".join([f"name LIKE '{like(name)}%'", *conditions])
    found = _all_pages(client.search_model_versions, query, _PAGE, ["creation_timestamp DESC"])
    return (each for each in found if each.tags.get(_MODEL_TAG, each.name) == name)


def logged_models(
    client: Client, experiment_id: str, run_id: str, name: str | None = None
) -> Iterator[Any]:
    """Yield the models that a run logged, newest first. Databricks cannot filter by the run."""
    query = None if client.address.uri.startswith("databricks") else f"source_run_id = '{run_id}'"
    found = _all_pages(client.search_logged_models, [experiment_id], query)
    return (each for each in found if each.source_run_id == run_id and name in (None, each.name))


def holder_of(client: Client, logged: Logged | None) -> str | None:
    """Return the URI of the version that has the alias which a pass would move."""
    if logged and logged.registered and logged.alias_on_pass:
        with tolerating(MISSING):
            model = client.get_registered_model(logged.registered[0])
            if number := model.aliases.get(logged.alias_on_pass):
                return f"models:/{model.name}/{number}"
    return None


def is_older(uri: str, than: Logged) -> bool:
    return int(uri.rpartition("/")[2]) < int(than.label)


def is_overtaken(holder: str | None, logged: Logged, baseline: Baseline | None) -> bool:
    """Whether a pass would take the alias from a version that got it since the audit began."""
    if not (holder and baseline and is_older(holder, logged)):
        return False
    return holder not in (baseline.alias_holder, baseline.model.get("mlflow", {}).get("uri"))


class Registry:
    def __init__(self, client: Client, run: Any, spec: Spec) -> None:
        self._client, self._teams = client, Client(client.address, of_team=True)
        self._address, self._run, self._spec = client.address, run.info, spec

    def register(self, tags: dict[str, str], blocked: bool, about: str = "An audit") -> str:
        """Register the audit once, update its `tags` and `about`. Return the logged model's id."""
        client, model, run_id = self._client, self._spec.model, self._run.run_id
        tags = tags | {_MODEL_TAG: str(model.name)}
        tags |= {content.VERSION_TAG: model.version} if model.version else {}
        tags |= {NAMESPACE_TAG: self._address.namespace} if self._address.namespace else {}
        model_id = self._logged_model()
        # One that people label may be old, and must not take the alias back from a later audit.
        takes_alias = not (version := own_version(client, run_id)) or LABELLED_TAG not in tags
        if version:
            for key, value in tags.items() - version.tags.items():
                client.set_model_version_tag(version.name, version.version, key, value)
            if VERDICT_TAG in version.tags.keys() - tags.keys():
                client.delete_model_version_tag(version.name, version.version, VERDICT_TAG)
        else:
            source = f"models:/{model_id}"
            if not self._address.is_server:  # a database would look it up in MLflow's global store
                source = client.get_logged_model(model_id).artifact_location
            # Without the run's id, the registry's Compare page shows no metrics.
            name = self._own_name()
            version = client.create_model_version(name, source, run_id, tags, model_id=model_id)
        client.update_model_version(version.name, version.version, about)
        # The Models tab reads this, which a server sets and a plain database does not.
        listed = json.dumps([{"name": version.name, "version": version.version}])
        own = {"mlflow.modelVersions": listed, content.NOTE_TAG: about}
        client.set_logged_model_tags(model_id, tags | own)
        # That tab shows no tags, and shows a model that is ready in green.
        client.finalize_logged_model(model_id, "FAILED" if blocked else "READY")
        if model.version and version.name != model.name and takes_alias:
            alias = "version-" + re.sub(r"[^A-Za-z0-9-]", "_", model.version)
            client.set_registered_model_alias(version.name, alias, version.version)
        return model_id

    def mark_audited_version(
        self, verdict: dict[str, str], url: str, baseline: Baseline | None
    ) -> None:
        """Put the outcome on the team's own version, unless it has been deleted meanwhile.

        People's labels move no alias, since whoever labels need not have the right to release.
        """
        logged = self._spec.model.mlflow
        if not (logged and logged.registered) or self._spec.model.mitigation:
            return
        with tolerating(MISSING):
            has_passed = verdict.get(VERDICT_TAG) == "pass" and LABELLED_TAG not in verdict
            if logged.alias_on_pass and has_passed:
                self._promote(logged, baseline)
            if logged.tag:
                links = {_RUN_TAG: self._run.run_id, "biasaudit.url": url}
                self._tag(*logged.registered, links | verdict)

    def _tag(self, name: str, number: str, tags: dict[str, str]) -> None:
        """An audit leaves another's verdict if it has none, and a block if it has no answer.

        People's labels on one audit can add a block to another's verdict, and do nothing else.
        """
        old = self._teams.get_model_version(name, number).tags
        was, now = old.get(VERDICT_TAG), tags.get(VERDICT_TAG)
        is_own = old.get(_RUN_TAG) == self._run.run_id
        is_milder = not now or (was, now) == ("regressed", "inconclusive")
        if was and not is_own and (is_milder or (LABELLED_TAG in tags and now != "regressed")):
            return
        # The verdict goes first and comes last, so it never stands beside another audit's link.
        for key in _OF_A_VERDICT:
            if key in old:
                self._teams.delete_model_version_tag(name, number, key)
        for key in sorted(tags, key=VERDICT_TAG.__eq__):
            self._teams.set_model_version_tag(name, number, key, tags[key])

    def _promote(self, logged: Logged, baseline: Baseline | None) -> None:
        """Move the alias, but never back. MLflow has no lock, so this looks at the last moment."""
        assert logged.registered
        holder, (name, number) = holder_of(self._teams, logged), logged.registered
        if is_overtaken(holder, logged, baseline):
            raise AliasMovedError(f"@{logged.alias_on_pass} has just moved to {holder}")
        if not holder or is_older(holder, logged):
            self._teams.set_registered_model_alias(name, logged.alias_on_pass, number)

    def _own_name(self) -> str:
        """Claim the name NAME-audits, with any namespace, and a number if someone else has it."""
        audited, namespace = str(self._spec.model.name), self._address.namespace
        first = f"{audited}-audits.{namespace}" if namespace else f"{audited}-audits"
        for number in count(1):
            name = f"{first}-{number}" if number > 1 else first
            with tolerating(EXISTS):
                self._client.create_registered_model(name, {_MODEL_TAG: audited}, _ABOUT)
            if self._client.get_registered_model(name).tags.get(_MODEL_TAG) == audited:
                break
        return name

    def _logged_model(self) -> str:
        client, model, run_id = self._client, self._spec.model, self._run.run_id
        if outputs := client.get_run(run_id).outputs.model_outputs:
            return str(outputs[0].model_id)
        # One that was made just before a kill is not yet among the outputs.
        made = logged_models(client, self._run.experiment_id, run_id)
        name = "-".join(filter(None, (model.name, model.version)))
        params = content.parameters(self._spec).items()
        logged = next(made, None) or client.create_logged_model(
            self._run.experiment_id,
            re.sub(r"[^\w -]", "_", name),
            source_run_id=run_id,
            params={key: value for key, value in params if key.startswith("model.")},
            model_type="text-to-image",
        )
        model_id: str = logged.model_id
        client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        return model_id
