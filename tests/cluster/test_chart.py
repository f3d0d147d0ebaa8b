import json
from urllib.request import urlopen

import pytest
import yaml

from tests.cluster.release import HOME
from tools.cluster.client import CHART, CommandError, audit

OPERATOR = f"system:serviceaccount:{HOME}:biasaudit-operator"


def render(cluster, values):
    text = cluster.helm("template", "x", str(CHART), "--kube-version=1.34.0", values=values)
    return [each for each in yaml.safe_load_all(text) if each]


def can(cluster, user, namespace, *action):
    try:
        return bool(cluster.kubectl("auth", "can-i", *action, "-n", namespace, "--as", user))
    except CommandError as error:
        if "no" not in str(error).split():
            raise
        return False


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"audits": {"alowedSecrets": []}}, "alowedSecrets"),
        ({"images": {"pullPolicy": "Sometimes"}}, "pullPolicy"),
        ({"mlflow": {"external": {"url": "https://me:secret@mlflow"}}}, "/mlflow/external/url"),
        ({"mlflow": {"external": {"credentialsSecret": "a"}}}, "needs its url"),
        ({"watch": {"namespaces": ["a"], "allNamespaces": True}}, "not both"),
    ],
)
def test_wrong_values_are_refused(cluster, values, message):
    with pytest.raises(CommandError, match=message):
        render(cluster, values)


def test_every_option_renders_what_the_api_server_takes(cluster):
    values = {
        "images": {"pullSecrets": ["registry"]},
        "watch": {"allNamespaces": True},
        "podSecurityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": None},
        "mlflow": {"external": {"url": "https://mlflow.example", "caConfigMap": "ca"}},
        "operator": {"nodeSelector": {"a": "b"}, "tolerations": [{"operator": "Exists"}]},
        "networkPolicy": {"enabled": True, "metricsFrom": [{"namespaceSelector": {}}]},
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "crds": {"install": False},
    }
    objects = {f"{o['kind']}/{o['metadata']['name']}": o for o in render(cluster, values)}
    assert not [name for name in objects if "mlflow" in name or name.startswith("Role")]
    monitor = objects.pop("ServiceMonitor/x-biasaudit-operator")
    labels = objects["Service/x-biasaudit-operator"]["metadata"]["labels"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    pod = objects["Deployment/x-biasaudit-operator"]["spec"]["template"]["spec"]
    assert pod["imagePullSecrets"] == [{"name": "registry"}]
    assert "runAsUser" not in pod["securityContext"]
    cluster.kubectl(
        "create", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(objects.values())
    )


def test_helm_test_passes_and_the_notes_lead_to_mlflow(cluster, release):
    assert "Succeeded" in cluster.helm("test", "biasaudit", "-n", HOME)
    assert f"port-forward -n {HOME} service/biasaudit-mlflow 5000" in release.notes


@pytest.mark.usefixtures("release")
def test_rights_are_few(cluster):
    assert can(cluster, OPERATOR, "audits", "create", "jobs")
    assert not can(cluster, OPERATOR, "unwatched", "create", "jobs")
    for action in ("get secrets", "create pods", "patch biasaudits", "get configmaps"):
        assert not can(cluster, OPERATOR, "audits", *action.split())
    for role in ("view", "edit"):
        cluster.kubectl(
            "create", "rolebinding", role, "-n", "audits", f"--clusterrole={role}", f"--user={role}"
        )
        assert can(cluster, role, "audits", "list", "biasaudits")
        assert can(cluster, role, "audits", "create", "biasaudits") == (role == "edit")
        assert not can(cluster, role, "audits", "patch", "biasaudits", "--subresource=status")


def test_the_operator_is_light_and_speaks_json_and_prometheus(cluster, audits):
    audits.apply(audit("counted", job={"suspend": True}))
    audits.wait("counted", phase="Suspended")
    pod = cluster.operator_pod(HOME)
    with urlopen(f"http://{pod['status']['podIP']}:8080/metrics") as page:
        metrics = page.read().decode()
    assert (
        'biasaudit_audits{namespace="audits",phase="Suspended",reason="Suspended"} 1.0' in metrics
    )
    name = pod["metadata"]["name"]
    entries = [json.loads(line) for line in cluster.kubectl("logs", "-n", HOME, name).splitlines()]
    assert any(each.get("audit") == "counted" for each in entries)
    with pytest.raises(CommandError, match="No module named 'torch'"):
        cluster.kubectl("exec", "-n", HOME, name, "--", "python", "-c", "import torch")
