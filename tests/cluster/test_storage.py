"""The bundled MLflow on PostgreSQL and a bucket, in a release of its own."""

import json

import boto3
import psycopg
import pytest

from tests.cluster.release import VALUES, Audits, manifest
from tests.cluster.servers import minio, postgres
from tests.tiny_embedder import save_clip
from tools.cluster.client import audit

KEYS = {"AWS_ACCESS_KEY_ID": "biasaudit", "AWS_SECRET_ACCESS_KEY": "bucket-password"}


@pytest.mark.usefixtures("release")
def test_an_audit_completes_on_postgresql_and_a_bucket(cluster, prepared, tmp_path):
    cluster.namespace("stored")
    audits = Audits(cluster, "stored")
    for file in save_clip(clip := prepared.folder("clip")).iterdir():
        file.chmod(0o644)
    prepared.claim("stored", "clip", clip)
    with postgres("database-password") as database, minio(tmp_path, *KEYS.values()) as endpoint:
        s3 = boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, **{k.lower(): v for k, v in KEYS.items()}
        )
        s3.create_bucket(Bucket="evidence")
        audits.apply(
            manifest("Secret", "database", stringData={"uri": database}),
            manifest("Secret", "bucket", stringData=KEYS),
        )
        bucket = {
            "uri": "s3://evidence/audits",
            "endpointUrl": endpoint,
            "credentialsSecret": "bucket",
        }
        values = {
            "crds": {"install": False},
            "audits": {"offline": True, "resources": VALUES["audits"]["resources"]},
            "mlflow": {"bundled": {"databaseSecret": "database", "bucket": bucket}},
        }
        cluster.install("stored", "stored", values)
        try:
            job = {"gpus": 0, "volumes": [{"path": "clip", "claim": "clip"}]}
            models = {
                "embedder": {"transformers": {"id": "./clip"}},
                "survey": {"wholeImage": True},
            }
            audits.apply(audit("kept", job=job, **models))  # which needs nothing from the Hub
            run_id = audits.wait("kept", phase="Complete")["runId"]
            assert [each["metadata"]["name"] for each in cluster.get("stored", "pvc")] == ["clip"]
            assert "-password" not in json.dumps(cluster.get("stored", "pods,configmaps"))
            with psycopg.connect(database) as connection:
                runs = connection.execute("SELECT run_uuid, status FROM runs").fetchall()
                versions = connection.execute("SELECT name FROM model_versions").fetchall()
            assert (runs, versions) == ([(run_id, "FINISHED")], [("calibration-v1-audits.stored",)])
            stored = [each["Key"] for each in s3.list_objects_v2(Bucket="evidence")["Contents"]]
            assert f"audits/1/{run_id}/artifacts/result.json" in stored
            assert sum("/images/" in each for each in stored) >= 4
        finally:
            print(audits.kubectl("logs", "-l", "app.kubernetes.io/name=biasaudit", "--tail=30"))
            cluster.helm("uninstall", "stored", "-n", "stored", "--wait")
