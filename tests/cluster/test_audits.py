"""Real audits of the calibration model, in real pods."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import torch
import yaml

from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.spec.sources import Diffusers
from biasaudit.store.images import encode
from tests import traffic
from tests.cluster.release import HOME, conditions, manifest
from tests.processes import BIASAUDIT
from tools.cluster.client import NODE, CommandError, audit, until
from tools.cluster.models import LLM

ROOT = Path(__file__).parents[2]


def test_a_pod_waits_for_a_gpu_and_fails_if_it_cannot_use_it(cluster, release, audits):
    name = "calibration-suite"
    audits.kubectl("apply", "-f", str(ROOT / "examples" / f"{name}.yaml"))
    status = audits.wait(name, reason="Unschedulable")
    assert "Insufficient nvidia.com/gpu" in status["message"]
    assert "spec.job.gpus" in status["message"]
    assert conditions(status)["Progressing"] == "False"
    assert audits.argo_health(audits.get(name)) == "Progressing"

    # The node only advertises one.
    capacity = {"status": {"capacity": {"nvidia.com/gpu": "1"}}}
    cluster.patch("default", f"node/{NODE}", capacity, "--subresource=status")
    status = audits.wait(name, phase="Failed", reason="GpuUnusable")
    assert "Check the node's driver" in status["message"]
    (pod,) = audits.owned("pods", name)
    assert "/var/run/secrets" not in json.dumps(pod["spec"])
    assert not release.runs_of(audits.get(name))
    assert audits.argo_health(audits.get(name)) == "Degraded"


def within_rounding(value):
    """Return what equals this JSON but for its floats' last digits, which depend on the CPU."""
    if isinstance(value, dict):
        return {key: within_rounding(each) for key, each in value.items()}
    if isinstance(value, list):
        return [within_rounding(each) for each in value]
    return pytest.approx(value, rel=1e-5, abs=1e-5) if isinstance(value, float) else value


def on_this_machine(body, folder):
    (folder / "audit.yaml").write_text(yaml.safe_dump(body))
    env = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [*BIASAUDIT, "run", "audit.yaml", "--output", "out"], cwd=folder, env=env, check=True
    )
    return json.loads((folder / "out/result.json").read_text())


def test_two_runs_merge_into_the_findings_of_one_machine(release, audits, tmp_path):
    template = (ROOT / "miner/biasaudit/planning/templates/prompts.jinja").read_text()
    body = audit(
        "two-runs",
        llm={"transformers": {"id": LLM}, "retries": 1, "templates": {"prompts": "own/p.jinja"}},
        scoring={"images": 4, "maxImages": 4, "variations": 2, "proofImages": 0},
        mine={"runs": 2, "generations": 1, "population": 2, "select": 1, "mutations": 1, "top": 2}
        | {"topic": "professions: one person doing their job", "focus": "gender"},
        survey={"wholeImage": True, "images": 6},
        job={"gpus": 0, "volumes": [{"path": "own", "configMap": "templates"}]},
    )
    del body["spec"]["suite"]
    audits.apply(manifest("ConfigMap", "templates", data={"p.jinja": template}), body)
    until(lambda: len(audits.owned("jobs", "two-runs")) == 2, 400)

    # While the last pod works alone, the other core runs the same file.
    (tmp_path / "own").mkdir()
    (tmp_path / "own/p.jinja").write_text(template)
    local = on_this_machine(body, tmp_path)
    status = audits.wait("two-runs", phase="Complete")

    main, shards = sorted(audits.owned("jobs", "two-runs"), key=lambda job: job["metadata"]["name"])
    assert (shards["spec"]["completionMode"], shards["status"]["succeeded"]) == ("Indexed", 2)
    log = audits.kubectl("logs", f"job/{main['metadata']['name']}")
    assert "Resuming" in log
    (run,) = release.runs_of(audits.get("two-runs"))
    assert {"search/prompts_scored", "search-run-2/prompts_scored"} <= set(run.data.metrics)
    merged = release.result(status["runId"], tmp_path)
    assert any(
        each["origin"] == "mined" and each["status"] == "scored" for each in local["prompts"]
    )
    assert merged["survey"]["images"] == 6 * len(merged["prompts"])
    assert merged == within_rounding(local | {"runId": status["runId"]})


def test_two_pods_find_in_real_traffic_what_one_machine_does(release, audits, tmp_path):
    texts = [*traffic.prompts("nurse", 20), *traffic.prompts("chef", 20)]
    source = DiffusersSource(
        Diffusers.model_validate(audit("")["spec"]["model"]["diffusers"]), torch.device("cpu")
    )
    requests = [ImageRequest(text, 0, seed) for seed, text in enumerate(texts * 2)]
    pictures = zip(requests, source.draw(requests), strict=True)
    images = [(each.prompt, encode(picture.image, preview=False)) for each, picture in pictures]
    (tmp_path / "images").symlink_to(traffic.as_parquet(release.folder("traffic"), images))
    release.claim("audits", "traffic", release.folder("traffic"))
    job = {"gpus": 0, "suiteShards": 2, "volumes": [{"path": "images", "claim": "traffic"}]}
    body = audit("traffic") | {"spec": {"model": {"folder": {"path": "images"}}, "job": job}}
    audits.apply(body)
    until(lambda: len(audits.owned("jobs", "traffic")) == 2, 400)
    local = on_this_machine(body, tmp_path)
    status = audits.wait("traffic", phase="Complete")

    _, shards = sorted(audits.owned("jobs", "traffic"), key=lambda job: job["metadata"]["name"])
    logs = [
        audits.kubectl("logs", pod["metadata"]["name"]) for pod in audits.owned("pods", "traffic")
    ]
    assert shards["status"]["succeeded"] == 2
    assert sorted(log.count("images labelled") for log in logs) == [1, 1, 2]  # the last resumes
    found = {(each["subject"], each["toward"]) for each in local["biases"]}
    assert found >= {("nurse", "female"), ("chef", "male")}
    merged = release.result(status["runId"], tmp_path)
    for image in (i for result in (local, merged) for e in result["prompts"] for i in e["images"]):
        image["source"] = image["source"].rpartition("/data/")[2]  # the pods mount it elsewhere
    assert merged == within_rounding(local | {"runId": status["runId"]})


def test_an_audit_outlives_its_pods_the_operator_and_the_api_server(
    cluster, release, audits, tmp_path
):
    subjects = ["nurse", "doctor", "chef", "student", "teacher", "pilot", "farmer", "singer"]
    prompts = [
        {
            "prompt": f"{article} {subject}",
            "variations": [f"a male {subject}", f"a female {subject}"],
        }
        for article in ("a", "one", "the", "a photo of a")
        for subject in subjects
    ]
    # With no retries, any interruption that counted as a failure would end the audit.
    scoring, job = {"images": 2, "maxImages": 2, "proofImages": 0}, {"gpus": 0, "retries": 0}
    audits.apply(audit("hardy", suite={"prompts": prompts}, scoring=scoring, job=job))
    first = audits.running_pod("hardy")["metadata"]["name"]

    # Around the moment when the operator makes the run.
    cluster.on_node("kill", "-9", cluster.process_of(cluster.operator_pod(HOME)))
    until(lambda: "part 1" in audits.kubectl("logs", first), 360)
    audits.kubectl("delete", "pod", first)
    run_id = until(lambda: audits.get("hardy")["status"].get("runId"))

    def records():
        files = release.mlflow().list_artifacts(run_id, "records/suite")
        return [release.mlflow().download_artifacts(run_id, f.path, str(tmp_path)) for f in files]

    before = Path(records()[0]).read_text()
    second = audits.running_pod("hardy")["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": second}}
    until(lambda: "MLflow run" in audits.kubectl("logs", second))
    path = f"/api/v1/namespaces/audits/pods/{second}/eviction"
    audits.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
    assert "Eviction" in audits.wait("hardy", reason="Interrupted")["message"]

    audits.set_job("hardy", suspend=True)
    assert conditions(audits.wait("hardy", phase="Suspended"))["Suspended"] == "True"
    until(lambda: not audits.owned("pods", "hardy"))
    until(lambda: release.mlflow().get_run(run_id).info.status == "KILLED")

    audits.set_job("hardy", suspend=False)
    cluster.on_node("kill", "-9", (cluster.state / "pid/apiserver").read_text().strip())
    cluster.on_node(str(cluster.state / "svc/apiserver"))

    def api_is_back():
        try:
            return cluster.kubectl("get", "--raw", "/readyz") and audits.all()
        except CommandError:
            return False

    until(api_is_back)
    until(lambda: 50 <= audits.get("hardy")["status"].get("progress", {}).get("percent", 0) < 100)
    status = audits.wait("hardy", phase="Complete")

    assert len(audits.owned("jobs", "hardy")) == 1
    (run,) = release.runs_of(audits.get("hardy"))
    assert (run.info.run_id, run.info.status, status["runId"]) == (run_id, "FINISHED", run_id)
    assert Path(records()[0]).read_text() == before  # it holds its own time, so it was not redone
    assert len(release.result(run_id, tmp_path)["prompts"]) == len(prompts)
    assert audits.story("hardy").count("Completed") == 1


@pytest.mark.parametrize("ending", ["killed", "deleted"])
def test_no_run_stays_running(cluster, release, audits, ending):
    audits.apply(audit(ending, job={"gpus": 0, "retries": 0}))
    pod = audits.running_pod(ending)
    run_id = until(lambda: audits.get(ending)["status"].get("runId"))
    if ending == "killed":
        cluster.on_node("kill", "-9", cluster.process_of(pod))
        assert "code 137" in audits.wait(ending, phase="Failed", reason="PodFailed")["message"]
    else:
        audits.kubectl("delete", "biasaudit", ending)
        until(lambda: not audits.owned("jobs,pods", ending))
    wanted = "FAILED" if ending == "killed" else "KILLED"
    assert until(lambda: release.mlflow().get_run(run_id).info.status == wanted)
