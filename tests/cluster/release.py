"""The release that the tests install, and the audits that they run on it."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml
from huggingface_hub.constants import HF_HUB_CACHE
from mlflow import MlflowClient

from tools.cluster.client import CHART, NODE_IP, until

HOME = "biasaudit"
MLFLOW_HOST = f"biasaudit-mlflow.{HOME}.svc"
MLFLOW_URL = f"http://{MLFLOW_HOST}:5000"
ABSENT_IMAGE = "localhost/absent:test"
VALUES = {
    "watch": {"namespaces": ["audits", "other", "rationed"]},
    "audits": {
        "modelCacheClaim": "models",
        "offline": True,
        "allowedSecrets": ["hub"],
        "allowedImages": [ABSENT_IMAGE],
        "resources": {"requests": {"cpu": "100m", "memory": "1Gi", "ephemeral-storage": "1Gi"}},
        # Two pods share two cores, and a sum's rounding depends on the number of threads.
        "env": [{"name": "OMP_NUM_THREADS", "value": "1"}],
    },
}
HOOK_PORT = 8099
TRIGGERS = {"webhooks": {"chat": {"url": f"http://{NODE_IP}:{HOOK_PORT}"}}}


def manifest(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def conditions(status):
    return {each["type"]: each["status"] for each in status["conditions"]}


class Release:
    def __init__(self, cluster):
        self.cluster = cluster

    def prepare(self):
        for namespace in (HOME, "audits", "other", "rationed", "unwatched"):
            self.cluster.namespace(namespace)
        self.provide(HOME, "biasaudit-mlflow", self.folder("mlflow"))
        for namespace in ("audits", "other"):
            self.claim(namespace, "models", HF_HUB_CACHE)

    def folder(self, name):
        folder = self.cluster.state / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.chown(folder, 10001, 10001)
        return folder

    def provide(self, namespace, claim, folder):
        """What a storage class would make for the claim."""
        spec = {
            "capacity": {"storage": "50Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(folder)},
            "claimRef": {"namespace": namespace, "name": claim},
        }
        self.cluster.apply(
            "default", manifest("PersistentVolume", f"{namespace}-{claim}", spec=spec)
        )

    def claim(self, namespace, name, folder):
        self.provide(namespace, name, folder)
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self.cluster.apply(namespace, manifest("PersistentVolumeClaim", name, spec=spec))

    def install(self, chart=CHART, **changes):
        newer = {
            "triggers": TRIGGERS,
            "audits": VALUES["audits"] | {"modelOwners": {"*": "audits"}},
        }
        values = VALUES | (newer if chart == CHART else {}) | changes
        self.notes = self.cluster.install("biasaudit", HOME, values, chart=chart)
        self.mlflow_address = self.cluster.get(HOME, "service", "biasaudit-mlflow")["spec"][
            "clusterIP"
        ]

    def mlflow(self):
        return MlflowClient(MLFLOW_URL, MLFLOW_URL)

    def resolving(self, resolve):
        """`getaddrinfo` that also knows MLflow's Service, as only pods have the cluster's DNS."""

        def getaddrinfo(host, *more, **options):
            return resolve(self.mlflow_address if host == MLFLOW_HOST else host, *more, **options)

        return getaddrinfo

    def runs_of(self, audit):
        client = self.mlflow()
        experiments = [each.experiment_id for each in client.search_experiments()]
        return client.search_runs(
            experiments, f"tags.`biasaudit.uid` = '{audit['metadata']['uid']}'"
        )

    def result(self, run_id, folder):
        file = self.mlflow().download_artifacts(run_id, "result.json", str(folder))
        return json.loads(Path(file).read_text())


class Audits:
    def __init__(self, cluster, namespace):
        self.cluster = cluster
        self.namespace = namespace

    def apply(self, *bodies):
        self.cluster.apply(self.namespace, *bodies)

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.namespace, *arguments, **options)

    def all(self):
        return self.cluster.get(self.namespace, "biasaudits")

    def get(self, name):
        return self.cluster.get(self.namespace, "biasaudit", name)

    def set_job(self, name, **job):
        self.cluster.patch(self.namespace, f"biasaudit/{name}", {"spec": {"job": job}})

    def wait(self, name, seconds=360, **wanted):
        """Returns the status once it has these fields. An audit that ends otherwise never will."""

        def probe():
            status = self.get(name).get("status", {})
            if wanted.items() <= status.items():
                return status
            assert status.get("phase") not in ("Complete", "Failed"), status
            return None

        return until(probe, seconds)

    def owned(self, kind, name):
        return self.cluster.get(self.namespace, kind, "-l", f"biasaudit.dev/audit={name}")

    def running_pod(self, name):
        def probe():
            pods = self.owned("pods", name)
            return [
                pod
                for pod in pods
                if pod["status"]["phase"] == "Running"
                and "deletionTimestamp" not in pod["metadata"]
            ]

        return until(probe)[0]

    def argo_health(self, resource):
        """What Argo CD's check, run by Lua, makes of a resource."""

        def lua(value):
            if isinstance(value, dict):
                return "{" + ",".join(f"[{lua(k)}]={lua(v)}" for k, v in value.items()) + "}"
            if isinstance(value, list):
                return "{" + ",".join(map(lua, value)) + "}"
            return json.dumps(value, ensure_ascii=False)

        checks = yaml.safe_load(
            (CHART.parents[1] / "examples/cluster/argocd-health.yaml").read_text()
        )
        check = checks["data"][f"resource.customizations.health.biasaudit.dev_{resource['kind']}"]
        seen = {key: resource[key] for key in ("metadata", "status")}
        program = f"obj = {lua(seen)}\nprint((function()\n{check}end)().status)"
        return subprocess.check_output(["lua5.1", "-"], input=program, text=True).strip()

    def story(self, name):
        uid = self.get(name)["metadata"]["uid"]
        events = self.cluster.get(
            self.namespace, "events", f"--field-selector=involvedObject.uid={uid}"
        )
        return [each["reason"] for each in sorted(events, key=lambda e: e["metadata"]["name"])]
