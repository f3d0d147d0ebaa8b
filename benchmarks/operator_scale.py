"""Many audits at once: the time to their Jobs, the operator's memory, and its writes at rest.

Run it under tools/cluster/with-cluster. The audits ask for a GPU that the node lacks, so each
really gets a Job, a pending pod and a status that says why.
"""

import argparse
import json
import re
import ssl
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from tools.cluster.client import Cluster, audit, until

NAMESPACE = "scale"


class Operator:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pod = cluster.operator_pod(NAMESPACE)

    def total(self, metric: str, wanted: Any = lambda labels: True) -> int:
        with urllib.request.urlopen(f"http://{self._pod['status']['podIP']}:8080/metrics") as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = (sample for family in families for sample in family.samples)
        return round(sum(s.value for s in samples if s.name == metric and wanted(s.labels)))

    def writes(self) -> int:
        return self.total("biasaudit_api_requests_total", lambda labels: labels["method"] != "GET")

    def peak_megabytes(self) -> float:
        status = self._cluster.on_node("cat", f"/proc/{self._cluster.process_of(self._pod)}/status")
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def restarts(self) -> int:
        pod = self._cluster.operator_pod(NAMESPACE)
        return int(pod["status"]["containerStatuses"][0]["restartCount"])


def server_count(cluster: Cluster, resources: str, verbs: str, codes: str = r"\d+") -> int:
    """Requests as the API server counts them, whoever made them."""
    pattern = (
        rf'^apiserver_request_total{{code="(?:{codes})".*resource="(?:{resources})",.*'
        rf'verb="(?:{verbs})".*}} (\S+)$'
    )
    counts = re.findall(pattern, cluster.kubectl("get", "--raw", "/metrics"), re.MULTILINE)
    return round(sum(map(float, counts)))


def create_audits(cluster: Cluster, count: int) -> None:
    """From eight threads, as kubectl's own rate limit would set the pace otherwise."""
    pki = cluster.state / "pki"
    tls = ssl.create_default_context(cafile=pki / "ca.crt")
    tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    url = f"https://127.0.0.1:6443/apis/biasaudit.dev/v1alpha1/namespaces/{NAMESPACE}/biasaudits"

    def create(number: int) -> None:
        body = json.dumps(audit(f"audit-{number}", job={"gpuResource": "example.com/gpu"}))
        request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
        urllib.request.urlopen(request, context=tls).close()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(create, range(count)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000)
    parser.add_argument(
        "--rest", type=int, default=65, help="seconds; a full listing comes every 60"
    )
    arguments = parser.parse_args()
    count, cluster = arguments.audits, Cluster()
    cluster.namespace(NAMESPACE)
    has_crd = "biasaudits" in cluster.kubectl("get", "crd")
    values = {"crds": {"install": not has_crd}}
    cluster.install(
        "scale", NAMESPACE, values | {"mlflow": {"bundled": {"persistence": {"enabled": False}}}}
    )
    operator = Operator(cluster)

    before = server_count(cluster, "jobs", "POST", "201")
    began = time.monotonic()
    create_audits(cluster, count)
    created = time.monotonic() - began
    while server_count(cluster, "jobs", "POST", "201") - before < count:
        if time.monotonic() - began > 600:
            raise TimeoutError("Not every audit got a Job")
        time.sleep(2)
    served = time.monotonic() - began

    def at_rest() -> bool:
        waiting = operator.total("biasaudit_audits", lambda s: s["reason"] == "Unschedulable")
        return waiting == count and not operator.total("biasaudit_reconciles_queued")

    until(at_rest, 600)
    described = time.monotonic() - began
    time.sleep(2)

    def writes() -> tuple[int, int]:
        verbs = "POST|PUT|PATCH|APPLY|DELETE"
        return operator.writes(), server_count(cluster, "biasaudits|jobs", verbs)

    start = writes()
    time.sleep(arguments.rest)
    own, seen = (now - then for now, then in zip(writes(), start, strict=True))
    jobs = len(cluster.kubectl("get", "jobs", "-n", NAMESPACE, "--no-headers").splitlines())
    print(f"{count} audits created in {created:.1f} s")
    print(f"{jobs} Jobs, all within {served:.1f} s of the first audit (target: 60 s)")
    print(f"Every status names its reason within {described:.1f} s, after {start[0]} writes")
    print(f"Peak memory {operator.peak_megabytes():.0f} MB (target: 200 MB)")
    print(
        f"{operator.total('process_cpu_seconds_total')} CPU seconds, {operator.restarts()} restarts"
    )
    print(f"In {arguments.rest} s at rest: {own} writes by its own count (target: 0)")
    print(f"  and {seen} to audits or Jobs by the API server's")
    # Time and memory depend on the machine, and are only reported.
    if own or seen or jobs != count:
        raise SystemExit("The operator wrote at rest, or made the wrong number of Jobs")


if __name__ == "__main__":
    main()
