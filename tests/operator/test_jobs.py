import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from biasaudit.store import handover
from biasaudit_operator.jobs import build_job, job_name
from biasaudit_operator.policy import refusals
from biasaudit_operator.resources import QUEUE_LABEL
from tests.doubles import suite_of
from tests.operator.objects import SETTINGS, audit, settings


def build(audit, sharded=False, after=None, **changes):
    return build_job(audit, audit.work, settings(**changes), "cluster", sharded, after)


def pod_spec(job):
    return job["spec"]["template"]["spec"]


def container(job):
    return pod_spec(job)["containers"][0]


def test_by_default_one_pod_asks_for_one_gpu_and_has_no_token():
    job = build(audit())
    assert container(job)["resources"] == {
        "requests": {"memory": "4Gi", "nvidia.com/gpu": 1},
        "limits": {"nvidia.com/gpu": 1},
    }
    assert pod_spec(job)["tolerations"][0]["key"] == "nvidia.com/gpu"
    assert pod_spec(job)["automountServiceAccountToken"] is False
    assert "completionMode" not in job["spec"]


def test_placement_and_inputs_reach_the_pod():
    placement = {
        "nodeSelector": {"zone": "a"},
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "low",
        "runtimeClassName": "nvidia",
    }
    more = {
        "gpus": 1,
        "gpuResource": "amd.com/gpu",
        "resources": {"limits": {"cpu": 4, "ephemeral-storage": "9Gi"}},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "volumes": [{"path": "./images", "claim": "a"}, {"path": "/data/t", "configMap": "b"}],
        "secrets": [{"name": "hub"}],
    }
    job = build(
        audit(job=placement | more),
        pods=SETTINGS["pods"] | {"imagePullSecrets": ["pull"], "serviceAccountName": "audits"},
        mlflow=SETTINGS["mlflow"] | {"credentialsSecret": "login", "caConfigMap": "ca"},
    )
    pod, miner = pod_spec(job), container(job)
    assert placement.items() <= pod.items()
    assert (pod["imagePullSecrets"], pod["serviceAccountName"]) == ([{"name": "pull"}], "audits")
    assert [each["key"] for each in pod["tolerations"]] == ["spot", "amd.com/gpu"]
    assert miner["resources"]["limits"] == {"cpu": 4, "ephemeral-storage": "9Gi", "amd.com/gpu": 1}
    read_only = {each["mountPath"] for each in miner["volumeMounts"] if each.get("readOnly")}
    assert {"/audit/images", "/data/t"} <= read_only
    env = {each["name"]: each for each in miner["env"]}
    assert env["HF_TOKEN"]["valueFrom"] == {"secretKeyRef": {"name": "hub", "key": "token"}}
    assert env["MLFLOW_TRACKING_SERVER_CERT_PATH"]["value"].removesuffix("/ca.crt") in read_only
    assert "OMP_NUM_THREADS" in env
    assert miner["envFrom"] == [{"secretRef": {"name": "login"}}]


def test_runs_and_a_large_suite_share_one_indexed_job_and_one_deadline():
    suite = suite_of(*(f"thing {n}" for n in range(600)))
    large = audit(mine={"runs": 2}, suite=suite, job={"parallelism": 4, "deadlineSeconds": 100})
    spec = build(large, sharded=True)["spec"]
    assert (spec["completionMode"], spec["completions"], spec["parallelism"]) == ("Indexed", 5, 4)
    main = build(large, after=SimpleNamespace(seconds=70, image="miner:0", packed=""))
    assert (main["spec"]["activeDeadlineSeconds"], container(main)["image"]) == (30, "miner:0")
    assert container(build(large))["resources"]["limits"] == {"nvidia.com/gpu": 1}
    comparing = build(audit(suite=suite, compare={"baseline": "1"}))
    assert container(comparing)["resources"]["limits"] == {"nvidia.com/gpu": 1}
    merging = build(audit(suite=suite))
    assert container(merging)["resources"]["limits"] == {}
    assert pod_spec(merging)["tolerations"][0]["key"] == "nvidia.com/gpu"


@pytest.mark.parametrize("name", ["a", "v1.5", "a" * 39 + ".b", "a" * 62 + "-" + "b" * 190])
def test_names_fit_and_differ(name):
    first, second = audit(name), audit(name)
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", job_name(first, True) + "-199")
    assert job_name(first, False) != job_name(second, False)
    for value in build(first)["metadata"]["labels"].values():
        assert re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", value)


def test_the_pod_gets_prompts_as_written_whether_suspended_or_not():
    suite = suite_of("$(HF_TOKEN) {{x}} 🙂 'a'")
    packed = audit(suite=suite).work.packed
    assert handover.unpack(packed)["spec"]["suite"] == suite
    assert audit(suite=suite, job={"suspend": True}).work.packed == packed


def test_the_chart_decides_what_an_audit_may_use():
    greedy = audit(
        llm={"transformers": {"trustRemoteCode": True}},
        job={"image": "own", "secrets": [{"name": "s"}], "volumes": [{"path": "a", "claim": "c"}]},
    )
    assert len(list(refusals(greedy.work, settings(allowed={"reservedClaims": ["c"]})))) == 4
    allowed = {"images": ["own"], "secrets": [{"name": "s"}], "remoteCode": True}
    assert not list(refusals(greedy.work, settings(allowed=allowed)))
    for model in (
        {"python": {"function": "a:b"}},
        {"mlflow": {"uri": "models:/a/1", "trustRemoteCode": True}},
    ):
        assert "allowRemoteCode" in next(refusals(audit(model=model).work, settings()))


KEY = {"name": "openai", "env": "OPENAI_API_KEY"}


@pytest.mark.parametrize(
    ("url", "secret", "refused"),
    [
        ("https://API.openai.com/v1", KEY, None),
        ("http://llm.team:8000", KEY, None),
        ("https://api.openai.com.example.org/v1", KEY, "must list the host"),
        ("https://api.openai.com:8443/v1", KEY, "must list the host"),
        ("http://api.openai.com/v1", KEY, "must list the host"),
        ("https://api.openai.com/v1", KEY | {"key": "password"}, "the key password of openai"),
        ("https://api.openai.com/v1", KEY | {"name": "hub"}, "as OPENAI_API_KEY, is not in"),
        ("https://api.openai.com/v1", None, "must come from spec.job.secrets"),
    ],
)
def test_a_key_goes_only_into_its_variable_and_to_its_hosts(url, secret, refused):
    hosts = ["api.openai.com", "http://llm.team:8000"]
    chart = settings(allowed={"secrets": [{"name": "hub"}, KEY | {"hosts": hosts}]})
    endpoint = {"endpoint": {"url": url, "model": "a", "apiKeyEnv": "OPENAI_API_KEY"}}
    rewritten = {"diffusers": {"id": "a/b"}, "mitigation": {"rewrite": endpoint}}
    for place in (
        {"model": endpoint},
        {"llm": endpoint},
        {"survey": {"labeller": endpoint}},
        {"model": rewritten},
    ):
        said = "; ".join(
            refusals(audit(**place, job={"secrets": [secret] * bool(secret)}).work, chart)
        )
        assert refused in said if refused else not said


@pytest.mark.parametrize(
    ("own", "requests", "limits"),
    [
        (
            {"requests": {"ephemeral-storage": "9Gi"}},
            {"memory": "4Gi", "ephemeral-storage": "9Gi"},
            "8Gi",
        ),
        ({"limits": {"memory": "500Mi"}}, {"memory": "500Mi"}, "500Mi"),
        ({"requests": {"memory": "48Gi"}}, {"memory": "48Gi"}, "48Gi"),
    ],
)
def test_resources_are_merged(own, requests, limits):
    chart = {"requests": {"cpu": 2, "memory": "4Gi"}, "limits": {"memory": "8Gi"}}
    job = build(
        audit(job={"gpus": 0, "resources": own}), pods=SETTINGS["pods"] | {"resources": chart}
    )
    assert container(job)["resources"] == {
        "requests": {"cpu": 2} | requests,
        "limits": {"memory": limits},
    }


def test_a_queued_job_asks_for_disk_only_if_its_audit_does():
    chart = SETTINGS["pods"] | {"resources": {"requests": {"cpu": 2, "ephemeral-storage": "40Gi"}}}

    def disk(**job):
        requests = container(build(audit(job=job), pods=chart))["resources"]["requests"]
        return requests.get("ephemeral-storage")

    assert (disk(), disk(queue="gpus")) == ("40Gi", None)
    assert disk(queue="gpus", resources={"requests": {"ephemeral-storage": "9Gi"}}) == "9Gi"


@pytest.mark.parametrize(
    ("name", "owner"), [("ads-1", "ads"), ("ads-x1", "x"), ("ads-x", "one"), ("sdxl", None)]
)
def test_the_chart_says_who_owns_a_registered_model(name, owner):
    allowed = {"modelOwners": {"ads-*": "ads", "ads-x*": "x", "ads-x": "one"}}
    job = build(audit(model={"mlflow": {"uri": f"models:/{name}/1"}}), allowed=allowed)
    env = {each["name"]: each.get("value") for each in container(job)["env"]}
    assigned = handover.Assignment.model_validate_json(env[handover.ASSIGNMENT_VARIABLE])
    assert assigned.model_owner == owner


def test_the_chart_gives_defaults_and_caps():
    chart = SETTINGS["pods"] | {
        "nodeSelector": {"pool": "gpu", "zone": "a"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "runtimeClassName": "nvidia",
        "queue": "shared",
        "maxDeadlineSeconds": 100,
        "maxParallelism": 2,
        "caBundle": "roots",
        "llm": {"url": "http://llm/v1", "model": "m", "secret": "llm"},
    }
    own = {"nodeSelector": {"zone": "b"}, "deadlineSeconds": 500, "gpus": 8}
    job = build(audit(mine={"runs": 5}, job=own), sharded=True, pods=chart)
    pod, env = pod_spec(job), {each["name"]: each for each in container(job)["env"]}
    assert (pod["nodeSelector"], pod["runtimeClassName"]) == (
        {"pool": "gpu", "zone": "b"},
        "nvidia",
    )
    assert [each["key"] for each in pod["tolerations"]] == ["spot", "nvidia.com/gpu"]
    assert (job["spec"]["activeDeadlineSeconds"], job["spec"]["parallelism"]) == (100, 2)
    assert (job["metadata"]["labels"][QUEUE_LABEL], job["spec"]["suspend"]) == ("shared", True)
    assert container(job)["resources"]["limits"] == {"nvidia.com/gpu": 1}
    assert env["SSL_CERT_FILE"]["value"].removesuffix("/ca.crt") in str(
        container(job)["volumeMounts"]
    )
    assignment = handover.Assignment.model_validate_json(env[handover.ASSIGNMENT_VARIABLE]["value"])
    variable = assignment.shared_llm["apiKeyEnv"]
    assert env[variable]["valueFrom"]["secretKeyRef"] == {"name": "llm", "key": "token"}
    thief = audit(llm={"endpoint": {"url": "http://own/v1", "model": "m", "apiKeyEnv": variable}})
    assert list(refusals(thief.work, settings(pods=chart)))


def test_labels_reach_the_job_and_only_listed_ones_its_pods():
    kept = {"example.com/cost-center": "7", QUEUE_LABEL: "gpus", "sidecar.istio.io/inject": "true"}
    labels = kept | {"app.kubernetes.io/instance": "argo-app", "biasaudit.dev/uid": "other"}
    job = build(
        labelled := replace(audit(), labels=labels),
        pods=SETTINGS["pods"] | {"copiedLabels": ["*cost*"]},
    )
    assert kept.items() <= job["metadata"]["labels"].items()
    assert job["metadata"]["labels"]["biasaudit.dev/uid"] == labelled.uid
    assert "app.kubernetes.io/instance" not in job["metadata"]["labels"]
    of_pod = job["spec"]["template"]["metadata"]["labels"]
    assert [of_pod.get(each) for each in kept] == ["7", None, "false"]
    assert job["spec"]["suspend"]


def test_a_pod_has_shared_memory_a_home_and_a_user_name():
    job = build(audit())
    (shm,) = (each for each in pod_spec(job)["volumes"] if each["name"] == "shm")
    assert shm["emptyDir"] == {"medium": "Memory", "sizeLimit": "1Gi"}
    assert {"name": "shm", "mountPath": "/dev/shm"} in container(job)["volumeMounts"]
    variables = {each["name"]: each.get("value") for each in container(job)["env"]}
    assert variables["USER"]
    assert variables["HOME"] in {each["mountPath"] for each in container(job)["volumeMounts"]}
