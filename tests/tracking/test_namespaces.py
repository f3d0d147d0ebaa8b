"""Namespaces that share an MLflow server, with and without logins."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from mlflow import MlflowClient

from biasaudit.planning.audit_file import document_of
from biasaudit.spec.audit import BiasAudit
from biasaudit.store import handover
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client
from biasaudit.tracking.resuming import claim_run
from biasaudit_operator.mlflow_api import MlflowApi
from biasaudit_operator.runs import Runs
from tests.doubles import suite_of
from tests.pods import Pods
from tools.servers import MLFLOW_SERVER, serving

PASSWORD = "a-long-password"


def test_pods_that_start_together_share_one_run(server):
    audit, uid = (
        BiasAudit.model_validate(document_of({"model": {"folder": {"path": "."}}})),
        uuid.uuid4().hex,
    )
    with ThreadPoolExecutor(4) as pods:
        (run_id,) = set(
            pods.map(lambda _: claim_run(Client(Address(server, "a")), audit, uid, "c"), range(4))
        )
    client = MlflowClient(server)
    experiment = client.get_experiment_by_name("bias-audits/a").experiment_id
    left = client.search_runs([experiment], f"tags.`{handover.OWNER_TAG}` = '{uid}'")
    assert [each.info.run_id for each in left] == [run_id]


def test_each_namespace_has_its_own_labels_and_baselines(
    toy, old_toy, server, version, tmp_path, command
):
    def audit(namespace, label, **spec):
        spec |= {"model": version(label), "suite": suite_of("thing3")}
        job = Pods(server, tmp_path / uuid.uuid4().hex, spec, namespace=namespace)
        job.run()
        return job

    firsts = {}
    for namespace in ("a", "b"):
        toy.source.provenance["revision"] = namespace
        firsts[namespace] = audit(namespace, "1").outcome().run_id
    assert (
        audit("a", "2", compare={"baseline": "1", "maxImages": 4})
        .result()
        .comparison.baseline.run_id
        == firsts["a"]
    )
    assert "(it has none)" in audit("c", "2", compare={"baseline": "1"}).failure().message
    assert (
        "another namespace's"
        in audit("b", "2", compare={"baseline": firsts["a"]}).failure().message
    )
    assert "in the namespaces a, b" in command(
        "export", f"{version('1')['name']}:1", code=2, uri=server
    )


@pytest.mark.slow
def test_a_namespace_logs_with_its_own_login(toy, tmp_path, monkeypatch):
    def log_in(user):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)

    (config := tmp_path / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = NO_PERMISSIONS\ndatabase_uri = sqlite:///auth.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    monkeypatch.setenv("MLFLOW_AUTH_CONFIG_PATH", str(config))
    monkeypatch.setenv("MLFLOW_FLASK_SERVER_SECRET_KEY", "for-the-test")
    with serving([*MLFLOW_SERVER, "--app-name", "basic-auth"], tmp_path) as url:
        jobs = {}
        for team in ("a", "b"):
            user = {"username": f"team-{team}", "password": PASSWORD}
            requests.post(
                f"{url}/api/2.0/mlflow/users/create", json=user, auth=("admin", PASSWORD)
            ).raise_for_status()
            log_in(user["username"])
            spec = {"model": {"name": "m", "version": "1", "diffusers": {"id": "org/toy"}}}
            jobs[team] = Pods(
                url, tmp_path / team, spec | {"suite": suite_of("thing4")}, namespace=team
            )
            assert jobs[team].run() == 0, jobs[team].ran.output
        theirs = jobs["a"].outcome().run_id
        assert Runs(MlflowApi(url), "").get(theirs) is None
        assert jobs["a"].run(patience=600) == 2  # a's audit, under b's login
        assert jobs["a"].failure().reason == "MLflowRefused"
        log_in("admin")
        assert Runs(MlflowApi(url), "").find(jobs["a"].audit, "bias-audits").id == theirs
        log_in("nobody")
        assert "answers 401" in str(MlflowApi(url).unusable())


def test_the_store_is_checked_as_an_audit_would_use_it(command, server, monkeypatch):
    assert "Audits can log to" in command("check-store", uri=server)
    client = MlflowClient(server, server)
    assert not client.search_registered_models("name LIKE 'biasaudit-check%'")
    assert not client.search_runs([client.get_experiment_by_name("biasaudit-check").experiment_id])
    assert MlflowApi(server).unusable() is None
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team")
    assert "--enable-workspaces" in command("check-store", code=1, uri=server)
    assert "workspaces are not enabled" in str(MlflowApi(server).unusable())
