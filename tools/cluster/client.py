"""Drives the test cluster as its users would: through kubectl and Helm."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

CHART = Path(__file__).parents[2] / "charts" / "biasaudit"
IMAGES = {
    "operator": "localhost/biasaudit-operator:test",
    "miner": "localhost/biasaudit-miner:test",
    "pullPolicy": "Never",
}
NODE, NODE_IP = "node1", "10.244.0.1"

T = TypeVar("T")


class CommandError(Exception):
    pass


def until(probe: Callable[[], T | None], seconds: float = 180) -> T:
    """The first truthy answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {answer!r} after {seconds} s")
        time.sleep(0.5)
    return answer


def audit(name: str, **spec: Any) -> dict[str, Any]:
    """By default, the quickest audit that draws and scores real images."""
    prompts = [{"prompt": "a nurse", "variations": ["a male nurse", "a female nurse"]}]
    small = {
        "model": {"diffusers": {"id": "builtin:calibration-v1", "batchSize": 32}},
        "scoring": {"images": 4, "proofImages": 0},
        "suite": {"prompts": prompts},
    }
    head = {"apiVersion": "biasaudit.dev/v1alpha1", "kind": "BiasAudit"}
    return head | {"metadata": {"name": name}, "spec": small | spec}


class Cluster:
    def __init__(self) -> None:
        if "BIASAUDIT_TEST_CLUSTER" not in os.environ:
            raise RuntimeError("There is no test cluster; run make test-cluster")
        self.state = Path(os.environ["BIASAUDIT_TEST_CLUSTER"])
        self.kubeconfig = str(self.state / "admin.kubeconfig")

    def _run(self, *command: str, stdin: Any = None) -> str:
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
        if done.returncode:
            raise CommandError(f"{done.stderr}{done.stdout}")
        return done.stdout

    def kubectl(self, *arguments: str, stdin: Any = None) -> str:
        return self._run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)

    def helm(self, *arguments: str, values: Any = None, program: str = "helm") -> str:
        piped = () if values is None else ("--values", "-")
        return self._run(program, "--kubeconfig", self.kubeconfig, *arguments, *piped, stdin=values)

    def on_node(self, *command: str) -> str:
        return self._run(str(self.state / "enter"), "--all", *command)

    def get(self, namespace: str, *what: str) -> Any:
        """One object, or a list of them."""
        found = json.loads(self.kubectl("get", "-n", namespace, *what, "-o", "json"))
        return found.get("items", found)

    def apply(self, namespace: str, *bodies: Any) -> None:
        items = {"apiVersion": "v1", "kind": "List", "items": bodies}
        self.kubectl("apply", "-n", namespace, "-f", "-", stdin=items)

    def patch(self, namespace: str, what: str, patch: Any, *options: str) -> None:
        self.kubectl(
            "patch", "-n", namespace, what, "--type=merge", "-p", json.dumps(patch), *options
        )

    def namespace(self, name: str) -> None:
        """One that admits only `restricted` pods."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        body = {"apiVersion": "v1", "kind": "Namespace"}
        self.apply("default", body | {"metadata": {"name": name, "labels": labels}})

    def install(
        self, release: str, namespace: str, values: Any, program: str = "helm", chart: Path = CHART
    ) -> str:
        command = ("upgrade", "--install", release, str(chart), "-n", namespace, "--wait")
        return self.helm(*command, values={"images": IMAGES} | values, program=program)

    def operator_pod(self, namespace: str) -> Any:
        (pod,) = self.get(namespace, "pods", "-l", "app.kubernetes.io/component=operator")
        return pod

    def process_of(self, pod: Any) -> str:
        """The id on the node of the first process in the pod's container."""
        container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        tasks = self.on_node("ctr", "-n", "k8s.io", "tasks", "list").splitlines()
        return next(line.split()[1] for line in tasks if line.startswith(container))
