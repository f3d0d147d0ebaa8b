"""Finding a label among a model's audits."""

import pytest
from mlflow import MlflowClient

from biasaudit.base.errors import InvalidInputError
from biasaudit.store.handover import COMPLETE_TAG
from biasaudit.tracking import registry
from biasaudit.tracking.address import Address
from biasaudit.tracking.content import VERSION_TAG
from biasaudit.tracking.lookup import AuditLookup

LABELS = ["1", "1 b", "1_b", "1 B", 'it\'s "100%" \\ 猫', "猫", "10", "1", None]


@pytest.fixture
def audits(store, version, monkeypatch):
    monkeypatch.setattr(registry, "_PAGE", 2)
    client, name, runs = MlflowClient(store, store), version(None)["name"], []
    client.create_registered_model(name)
    for label in LABELS:
        runs.append(run := client.create_run("0", tags={COMPLETE_TAG: "true"}).info.run_id)
        client.create_model_version(name, "/nowhere", run, {VERSION_TAG: label} if label else {})
    with AuditLookup(Address(store)) as lookup:
        yield lookup, name, runs


def test_a_label_finds_its_own_audits_newest_first_whatever_it_holds(audits):
    lookup, name, runs = audits

    def found(label):
        return [runs.index(each.run_id) for each in lookup._labelled(name, label)]

    assert [found(label) for label in LABELS[:7]] == [[7, 0], [1], [2], [3], [4], [5], [6]]
    assert found("9") == [8]  # the only one with no label, by its number
    assert not any(map(found, ["", "2", "09", "9" * 30, "1%"]))
    with pytest.raises(InvalidInputError, match="it has '1', '10', '猫', "):
        lookup.baseline_run(name, "2", "")
