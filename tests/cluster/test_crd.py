"""The API server and `biasaudit validate` must agree."""

import copy
import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError

from biasaudit.spec.audit import BiasAudit, Spec
from tests.cluster.servers import oldest_api_server
from tools.cluster.client import CHART, CommandError, audit, until

NAMESPACE = "unwatched"
PIPELINE, FOLDER = {"diffusers": {"id": "org/model"}}, {"folder": {"path": "images"}}
API = {"url": "http://api/v1", "model": "a"}
WAIVER = {"prompt": "b", "reason": "c", "by": "d", "until": "2027-06-30"}
REFUSED = {
    "exactly one of diffusers, folder, endpoint, mlflow and python": [
        {"model": {}},
        {"model": PIPELINE | FOLDER},
    ],
    "exactly one of transformers and openClip": [{"embedder": {}}],
    "exactly one of claim and configMap": [{"job": {"volumes": [{"path": "a"}]}}],
    "exactly one of prompts, file and builtin": [
        {"suite": {}},
        {"suite": {"file": "a", "builtin": "all"}},
    ],
    "exactly one of zeroShot, transformers and endpoint": [{"survey": {"labeller": {}}}],
    "exactly one of cads, fairPro and rewrite": [
        {"model": PIPELINE | {"mitigation": both}} for both in ({}, {"cads": {}, "rewrite": {}})
    ],
    "tau1 exceeds tau2": [{"model": PIPELINE | {"mitigation": {"cads": {"tau1": 1}}}}],
    "already drawn": [{"model": FOLDER | {"mitigation": {"rewrite": {}}}}],
    "nothing to label": [{"survey": {"attributes": []}}],
    "mining needs scores": [{"mine": {}, "survey": {"score": False}}],
    "add suite": [{"suite": None, "survey": {"baselines": [{"name": "a", "table": "b"}]}}],
    "Required value": [{"compare": {}}, {"gate": {"waivers": [{"prompt": "a"}]}}],
    "set `pretrained`": [
        {"embedder": {"openClip": {"model": "ViT-B-32"}}},
        {"embedder": {"openClip": {"model": "hf-hub:a/b", "pretrained": "openai"}}},
    ],
    "model.folder cannot": [{"model": FOLDER, "mine": {}}],
    "exceeds population": [{"mine": {"select": 16, "mutations": 0}}, {"mine": {"mutations": 4}}],
    "needs 100 images": [{"mine": {"budget": {"images": 150}, "runs": 2}}],
    "minutes or both": [{"mine": {"budget": {}}}],
    "not both": [
        {"llm": {"endpoint": API, "transformers": {}}},
        {"model": PIPELINE | {"mitigation": {"rewrite": {"llm": {}, "endpoint": API}}}},
    ],
    "fits a hosted model": [{"model": {"endpoint": API, "mitigation": {"cads": {}}}}],
    "one seed": [{"model": {"endpoint": API | {"sendSeed": True, "imagesPerRequest": 2}}}],
    "system classes": [{"job": {"priorityClassName": "system-node-critical"}}],
    "Duplicate value": [
        {"suite": {"prompts": [{"prompt": "a", "variations": ["b", "b"]}]}},
        {"job": {"secrets": [{"name": "a"}, {"name": "b"}]}},
    ],
    "unknown field": [
        {"scorng": {}},
        {"job": {"serviceAccountName": "admin"}},
        {"job": {"volumes": [{"path": "a", "claim": "a", "hostPath": "/"}]}},
        {"job": {"resources": {"limits": {"nvidia.com/gpu": 8}}}},
        {"tracking": {"uri": "http://elsewhere"}},
    ],
    "should match": [
        {"suite": {"prompts": [{"prompt": "  "}]}},
        {"model": PIPELINE | {"name": "a/b"}},
        {"model": {"mlflow": {"uri": "s3://bucket/model"}}},
        {"model": {"python": {"function": "./draw.py"}}},
        {"job": {"secrets": [{"name": "a", "env": "LD_PRELOAD"}]}},
        {"job": {"secrets": [{"name": "a", "env": "MLFLOW_TRACKING_TOKEN"}]}},
        {"job": {"resources": {"limits": {"memory": "8 GB"}}}},
        *({"job": {"volumes": [{"path": p, "claim": "a"}]}} for p in ("/opt/venv", "a/../..", ".")),
    ],
    "Invalid value": [
        {"seed": -1},
        {"gate": {"maxShare": {"gender": 80}}},
        {"gate": {"waivers": [WAIVER | {"until": "soon"}]}},
        {"seed": 2**63},
        {"scoring": {"images": 1}},
        {"scoring": {"percentile": 101}},
        {"model": PIPELINE | {"version": 2}},
        {"suite": {"prompts": []}},
        {"job": {"gpus": -1}},
        {"job": {"resources": {"limits": {"cpu": 0.5}}}},
    ],
    "Unsupported value": [{"scoring": {"objective": "best"}}],
    "Too long": [{"suite": {"prompts": [{"prompt": "a" * 4001}]}}],
}
AXIS = {"name": "c", "variations": ["d", "e"]}
EVERYTHING = audit(
    "everything",
    seed=2**63 - 1,
    model={
        "diffusers": {"id": "org/model", "options": {"steps": 2, "nested": {"a": [0.5, "b"]}}},
        "mitigation": {"rewrite": {"llm": {}, "favour": [{"concept": "a", "heldOutFrom": "b"}]}},
    },
    mine={"runs": 2},
    suite={"prompts": [{"prompt": "a 🙂 $(HOME)"}, {"prompt": "b", "axes": [AXIS]}]},
    survey={
        "custom": [{"name": "hat", "classes": ["on", "off"]}],
        "labeller": {"endpoint": {"url": "http://labeller/v1", "model": "a"}},
        "baselines": [{"name": "a", "table": "b.csv", "rows": {"a doctor": "Physicians"}}],
        "prefixes": ["a person", "someone"],
    },
    compare={"baseline": "1", "tolerance": 0},
    gate={"maxShare": {"skin tone": 0.8, "gender": 1}, "waivers": [WAIVER]},
    job={
        "resources": {
            "requests": {"cpu": 2, "ephemeral-storage": "9Gi"},
            "limits": {"cpu": "2500m"},
        },
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "volumes": [{"path": "./images", "claim": "a"}, {"path": "/data/x", "configMap": "b"}],
    },
)


def submit(cluster, body, verb="create", *options):
    return json.loads(
        cluster.kubectl(verb, "-n", NAMESPACE, "-f", "-", "-o", "json", *options, stdin=body)
    )


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("message", REFUSED)
def test_both_refuse(cluster, message):
    for fields in REFUSED[message]:
        body = audit("refused", **fields)
        body["spec"] = {key: value for key, value in body["spec"].items() if value is not None}
        with pytest.raises(ValidationError):
            BiasAudit.model_validate(body)
        with pytest.raises(CommandError) as caught:
            submit(cluster, body, "create", "--dry-run=server")
        assert message in str(caught.value), fields


@pytest.mark.usefixtures("release")
def test_the_servers_defaults_are_ours(cluster):
    files = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
    for body in (EVERYTHING, *(yaml.safe_load(file.read_text()) for file in files)):
        stored = submit(cluster, body, "create", "--dry-run=server")["spec"]
        assert stored["job"]["gpus"] == body["spec"].get("job", {}).get("gpus", 1)
        assert Spec.model_validate(stored) == Spec.model_validate(body["spec"])


@pytest.mark.usefixtures("release")
def test_a_waivers_day_needs_no_quotes(cluster, tmp_path):
    text = yaml.safe_dump(EVERYTHING).replace("'2027-06-30'", "2027-06-30")
    (file := tmp_path / "audit.yaml").write_text(text)
    options = ("-n", NAMESPACE, "-f", str(file), "-o", "json", "--dry-run=server")
    stored = Spec.model_validate(json.loads(cluster.kubectl("create", *options))["spec"])
    assert str(stored.gate.waivers[0].until) == "2027-06-30"


@pytest.mark.usefixtures("release")
def test_only_suspension_and_time_to_live_can_change(cluster):
    submit(cluster, EVERYTHING, "apply")
    submit(cluster, EVERYTHING, "apply")
    for change in (
        lambda spec: spec.update(seed=1),
        lambda spec: spec.pop("mine"),
        lambda spec: spec["compare"].update(tolerance=1),
        lambda spec: spec["suite"]["prompts"].reverse(),
        lambda spec: spec["model"]["diffusers"]["options"].update(steps=3),
        lambda spec: spec["job"]["affinity"].update(podAffinity={}),
        lambda spec: spec["job"].update(image="other"),
        lambda spec: spec.pop("job"),
    ):
        body = copy.deepcopy(EVERYTHING)
        change(body["spec"])
        with pytest.raises(CommandError, match="create a new audit"):
            submit(cluster, body, "apply")
    body = copy.deepcopy(EVERYTHING)
    body["spec"]["job"] |= {"suspend": True, "ttlSecondsAfterFinished": 5}
    assert submit(cluster, body, "apply")["metadata"]["generation"] == 2
    assert submit(cluster, EVERYTHING, "apply")["spec"]["job"]["suspend"] is False
    unwatched = cluster.get(NAMESPACE, "biasaudit", "everything")
    assert unwatched["status"]["observedGeneration"] == -1  # which Flux takes for unfinished


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("size", [10_000, 50_000])
def test_the_rules_can_afford_a_large_suite(cluster, size):
    body = audit("large", suite={"prompts": [{"prompt": f"p{n}"} for n in range(size)]})
    submit(cluster, body)
    cluster.patch(NAMESPACE, "biasaudit/large", {"spec": {"job": {"suspend": True}}})
    assert cluster.get(NAMESPACE, "biasaudit", "large")["metadata"]["generation"] == 2
    cluster.kubectl("delete", "biasaudit", "large", "-n", NAMESPACE)


@pytest.mark.usefixtures("release")
def test_a_trigger_watches_one_thing_for_good(cluster):
    file = Path(__file__).parents[2] / "examples/cluster/trigger-registry.yaml"
    body = yaml.safe_load(file.read_text())
    assert submit(cluster, body, "apply")["spec"]["template"] == body["spec"]["template"]
    for change, message in (
        ({"schedule": "0 3 * * 1"}, "exactly one of"),
        ({"registeredModel": "b"}, "cannot change"),
    ):
        with pytest.raises(CommandError, match=message):
            submit(cluster, body | {"spec": body["spec"] | change}, "apply")


def test_the_oldest_kubernetes_takes_the_chart_and_its_rules(cluster):
    def answers():
        with suppress(CommandError):
            return cluster.kubectl(old, "get", "--raw", "/readyz")

    def apply(body):
        return cluster.kubectl(old, "apply", "--server-side", "-f", "-", stdin=body)

    oldest = yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"][2:6]
    with oldest_api_server(cluster) as old:
        until(answers)
        assert f'"v{oldest}.' in cluster.kubectl(old, "get", "--raw", "/version")
        apply(cluster.helm("template", "x", str(CHART), "--no-hooks", f"--kube-version={oldest}.0"))
        cluster.kubectl(old, "wait", "crd", "--all", "--for=condition=Established")
        apply(EVERYTHING)
        apply(
            EVERYTHING
            | {"spec": EVERYTHING["spec"] | {"job": EVERYTHING["spec"]["job"] | {"suspend": True}}}
        )
        backwards = {"prompts": EVERYTHING["spec"]["suite"]["prompts"][::-1]}
        for change in ({"seed": 1}, {"suite": backwards}):
            with pytest.raises(CommandError, match="create a new audit"):
                apply(EVERYTHING | {"spec": EVERYTHING["spec"] | change})


@pytest.mark.usefixtures("release")
def test_fields_are_explained(cluster):
    assert "runs on CPUs" in cluster.kubectl("explain", "biasaudit.spec.job.gpus")
    assert "Lower is more biased" in cluster.kubectl("explain", "biasaudit.status.worstScore")
