"""From the released chart to this one. It runs first, and leaves the release installed."""

import yaml

from tests.cluster.release import HOME, Audits
from tests.released import released_chart
from tools.cluster.client import CHART, IMAGES, audit, until

OLD = IMAGES | {part: IMAGES[part].replace(":test", ":released") for part in ("operator", "miner")}


def test_an_upgrade_loses_no_audit(cluster, prepared, tmp_path):
    release, audits = prepared, Audits(cluster, "audits")
    assert "biasaudits" not in cluster.kubectl("get", "crd"), "this test needs a new cluster"
    release.install(released_chart(tmp_path), images=OLD)
    audits.apply(
        audit("finished", job={"gpus": 0}),
        audit("running", job={"gpus": 0, "retries": 0}, survey={"wholeImage": True}),
        audit("waiting", job={"gpus": 1, "gpuResource": "example.com/gpu"}),
    )
    pod = audits.running_pod("running")
    run_id = until(lambda: audits.get("running").get("status", {}).get("runId"))
    cluster.on_node("kill", "-STOP", cluster.process_of(pod))
    before = audits.wait("finished", phase="Complete")
    found = release.result(before["runId"], tmp_path)
    audits.wait("waiting", reason="Unschedulable")
    (waiting,) = audits.owned("jobs", "waiting")

    # Helm changes the CRD first. Here the released operator is left to read every audit under it.
    crd = next(yaml.safe_load_all((CHART / "files/crd.yaml").read_text()))
    live = cluster.get(HOME, f"crd/{crd['metadata']['name']}")["metadata"]
    crd["metadata"] |= {key: live[key] for key in ("labels", "annotations")}
    cluster.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", stdin=crd)
    until(lambda: "gate" in audits.get("running")["spec"])  # a default that only the new one has
    audits.set_job("running", ttlSecondsAfterFinished=9999)
    assert audits.wait("running", observedGeneration=2)["phase"] == "Running"

    release.install()
    assert cluster.operator_pod(HOME)["spec"]["containers"][0]["image"] == IMAGES["operator"]
    cluster.on_node("kill", "-CONT", cluster.process_of(pod))
    status = audits.wait("running", phase="Complete")
    assert (status["runId"], status["worstPrompt"], status["image"]) == (
        run_id,
        "a nurse",
        OLD["miner"],
    )
    assert [each["metadata"]["uid"] for each in audits.owned("pods", "running")] == [
        pod["metadata"]["uid"]
    ]
    assert release.result(run_id, tmp_path)["complete"]

    after = audits.get("finished")
    assert (after["status"], after["metadata"]["generation"]) == (before, 1)
    assert release.result(before["runId"], tmp_path) == found

    (job,) = audits.owned("jobs", "waiting")
    assert job["metadata"]["uid"] == waiting["metadata"]["uid"]
    audits.wait("waiting", reason="Unschedulable")
    audits.kubectl("delete", "biasaudits", "--all")
