"""Triggers, on a real MLflow and a stand-in for the API server. Each look is as after a crash."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from mlflow import MlflowClient

from biasaudit_operator.kube import ApiError
from biasaudit_operator.mlflow_api import MlflowApi
from biasaudit_operator.resources import audit_of
from biasaudit_operator.status import seconds_of, stamp
from biasaudit_operator.trigger_resource import trigger_of
from biasaudit_operator.triggers import TriggerReconciler
from tests.operator import objects
from tests.webhook import listening

PIPELINE = {"model": {"diffusers": {"id": "org/toy"}}}


class World:
    def __init__(self, url, template=None, **spec):
        self.url, self.mlflow, self.name = url, MlflowClient(url, url), f"it's {uuid.uuid4().hex}"
        spec = spec if "schedule" in spec else spec | {"registeredModel": self.name}
        meta = objects.metadata("watch", labels={"team": "vision"})
        self.trigger = {"metadata": meta, "spec": spec | {"template": {"spec": template or {}}}}
        self.audits, self.made, self.crashes, self.settings = {}, [], False, objects.settings()

    def register(self):
        if not self.mlflow.search_registered_models(f"name LIKE '%{self.name[5:]}'"):
            self.mlflow.create_registered_model(self.name)
        self.mlflow.create_model_version(self.name, "s3://bucket/model")

    def create(self, kind, namespace, body):
        if (name := body["metadata"]["name"]) in self.audits:
            raise ApiError(409, "exists")
        self.audits[name] = body | {"metadata": objects.metadata(name) | body["metadata"]}
        self.made.append(body["spec"])
        return self.audits[name]

    def delete(self, kind, namespace, name, **preconditions):
        del self.audits[name]

    def set_status(self, kind, trigger, status):
        if self.crashes:
            raise ApiError(0, "killed")
        self.trigger["status"] = status

    def look(self, sees_audits=True):
        reconciler = TriggerReconciler(self.settings, self, MlflowApi(self.url), lambda *_: None)
        seen = [audit_of(body) for body in self.audits.values() if sees_audits]
        with suppress(ApiError):
            reconciler.reconcile(trigger_of(self.trigger), seen)
        holding = (
            e for e in self.trigger.get("status", {}).get("conditions", ()) if e["status"] == "True"
        )
        return next(((e["type"], e["reason"], e["message"]) for e in holding), None)

    def end(self, verdict, phase="Complete", run_id=None):
        self.look(), self.look()
        (audit,) = (each for each in self.audits.values() if "status" not in each)
        status = {
            "phase": phase,
            "verdict": verdict,
            "reason": "Why",
            "runId": run_id or f"run{len(self.made)}",
        }
        audit["status"] = status | {"completionTime": objects.THEN}
        self.look()

    def compared(self):
        return [(e["model"]["version"], e.get("compare", {}).get("baseline")) for e in self.made]


def test_each_version_is_audited_once_and_against_the_last_that_passed(server):
    world = World(server, {"job": {"ttlSecondsAfterFinished": 0}}, historyLimit=2)
    assert world.look()[:2] == ("Reconciling", "NoSuchModel")
    for _ in range(5):
        world.register()
    world.crashes = True
    world.look(), world.look(sees_audits=False), world.look()
    world.crashes = False
    for verdict, phase in (
        (None, "Complete"),
        ("regressed", "Complete"),
        (None, "Failed"),
        ("pass", "Complete"),
        ("inconclusive", "Complete"),
    ):
        world.end(verdict, phase)
    assert world.look()[:2] == ("Ready", "Waiting")
    assert world.compared() == [("1", None), ("2", "1"), ("3", "1"), ("4", "1"), ("5", "4")]
    assert world.made[1]["model"]["mlflow"] == {"uri": f"models:/{world.name}/2"}
    assert world.made[1]["job"] == {}
    history = world.trigger["status"]["history"]
    assert [(e["version"], e["verdict"]) for e in history] == [("5", "inconclusive"), ("4", "pass")]
    assert {e["audit"] for e in history} == set(world.audits)
    assert all(e["metadata"]["labels"]["team"] == "vision" for e in world.audits.values())
    world.audits.clear()
    assert (world.look()[1], len(world.made)) == ("Waiting", 5)


def test_it_starts_at_the_newest_version_and_follows_an_alias(server):
    world = World(server, {"compare": {"baseline": "@production", "margin": 0.2}})
    for _ in range(3):
        world.register()
    world.trigger["metadata"]["creationTimestamp"] = stamp(time.time() + 1)
    world.mlflow.set_registered_model_alias(world.name, "production", "2")
    world.end("pass")
    world.trigger["spec"]["suspend"] = True
    world.register()
    world.mlflow.set_registered_model_alias(world.name, "production", "4")
    assert (world.look()[1], len(world.made)) == ("Suspended", 1)
    world.trigger["spec"]["suspend"] = False
    world.look()
    assert world.compared() == [("3", "2"), ("4", "3")]
    assert world.made[1]["compare"]["margin"] == 0.2


def test_an_alias_is_neither_guessed_nor_moved_without_a_comparison(server):
    template = {"model": {"mlflow": {"aliasOnPass": "live"}}, "compare": {"baseline": "@lve"}}
    world = World(server, template)
    world.register(), world.register()
    world.trigger["metadata"]["creationTimestamp"] = stamp(time.time() + 1)
    world.mlflow.set_registered_model_alias(world.name, "live", "1")
    assert (world.look()[1], world.made) == ("NoSuchAlias", [])
    del template["compare"]
    world.mlflow.set_registered_model_tag(world.name, "biasaudit.namespace", "others")
    assert (world.look()[1], world.made) == ("NotAllowed", [])
    world.mlflow.set_registered_model_tag(world.name, "biasaudit.namespace", "team")
    world.look()
    assert world.compared() == [("2", "1")]


def test_a_failed_audit_shows_and_is_tried_again_once_deleted(server):
    world = World(server, historyLimit=1)
    world.register(), world.register()
    world.end(None)
    world.end(None, "Failed")
    assert world.look()[:2] == ("Stalled", "AuditFailed")
    world.audits.clear()
    world.end("pass")
    assert world.look()[:2] == ("Ready", "Waiting")
    assert world.compared() == [("1", None), ("2", "1"), ("2", "1")]
    assert [each["verdict"] for each in world.trigger["status"]["history"]] == ["pass"]


def test_a_version_that_was_deleted_or_rejected_is_no_baseline(server):
    world = World(server)

    def audit():
        world.register()
        world.end("pass", run_id=(run_id := world.mlflow.create_run("0").info.run_id))
        return run_id

    runs = [audit(), audit()]
    world.mlflow.delete_model_version(world.name, "2")
    world.mlflow.set_tag(audit(), "biasaudit.review", "rejected")
    runs.append(audit())
    for number in "14":
        world.mlflow.delete_model_version(world.name, number)
    audit()
    assert [baseline for _, baseline in world.compared()] == [None, "1", "1", "1", runs[-1]]


def test_a_schedule_makes_one_audit_for_all_the_times_that_were_missed(server, monkeypatch):
    def at(moment):
        monkeypatch.setattr(time, "time", lambda: seconds_of(f"2026-01-{moment}:00Z"))

    world = World(server, PIPELINE, schedule="0 3 * * *")
    at("01T02:59")
    assert (world.look()[1], world.made) == ("Waiting", [])
    for moment, verdict in (("01T03:01", None), ("05T12:00", "regressed"), ("06T03:01", "pass")):
        at(moment)
        world.end(verdict)
        assert world.look()[1] == "Waiting"
    assert world.compared() == [
        ("20260101-0300", None),
        ("20260105-0300", "run1"),
        ("20260106-0300", "run1"),
    ]


@pytest.mark.parametrize(
    ("template", "spec", "reason", "message"),
    [
        ({"scorng": {}}, {}, "InvalidInput", "scoring"),
        ({"compare": {"margin": 7}}, {}, "InvalidInput", "compare.margin"),
        ({"model": "mine"}, {}, "InvalidInput", "spec.model"),
        (PIPELINE, {}, "InvalidInput", "exactly one of"),
        ({"model": {"mlflow": {"aliasOnPass": "Latest"}}}, {}, "InvalidInput", "MLflow reserves"),
        ({"job": {"gpus": 2}}, {}, "InvalidInput", "one GPU"),
        ({"job": {"image": "own"}}, {}, "NotAllowed", "allowedImages"),
        ({}, {"webhook": "other"}, "NotAllowed", "triggers.webhooks"),
        ({}, {"webhook": "theirs"}, "NotAllowed", "triggers.webhooks"),
        (PIPELINE, {"schedule": "0 25 * * *"}, "InvalidInput", "spec.schedule: Bad hour"),
        (PIPELINE, {"schedule": "* * * * * *"}, "InvalidInput", "number of fields"),
    ],
)
def test_a_flaw_uses_up_no_version(server, template, spec, reason, message):
    world = World(server, template, **spec)
    world.settings = objects.settings(webhooks={"theirs": {"variable": "A", "namespaces": ["b"]}})
    world.register()
    health, why, said = world.look()
    assert (health, why, world.made) == ("Stalled", reason, [])
    assert message in said


def test_a_webhook_is_told_in_order_once_it_answers_and_holds_nothing_up(server, monkeypatch):
    world = World(server, webhook="chat")
    world.settings = objects.settings(webhooks={"chat": {"variable": "HOOK"}})
    with listening("127.0.0.1") as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/private")
        hook.status = 503
        for verdict in (None, "regressed"):
            world.register()
            world.end(verdict)
        assert world.look() == (
            "Reconciling",
            "WebhookFailed",
            "The webhook is tried again: it answers 503",
        )
        hook.status = 200
        assert world.look()[0] == world.look()[0] == "Ready"
    assert [(e["version"], e["verdict"]) for e in hook.heard] == [("1", None), ("2", "regressed")]
    assert hook.heard[1]["text"] == "Bias audit team/watch, version 2: regressed."


@pytest.mark.parametrize("name", ["registry", "schedule"])
def test_the_examples_make_an_audit(server, name):
    file = Path(__file__).parents[2] / f"examples/cluster/trigger-{name}.yaml"
    spec = yaml.safe_load(file.read_text())["spec"]
    world = World(server, spec.pop("template")["spec"], **spec)
    key = {"name": "images", "env": "IMAGES_API_KEY", "hosts": ["images.example.com"]}
    world.settings = objects.settings(allowed={"secrets": [key]})
    world.register()
    world.mlflow.set_registered_model_alias(world.name, "production", "1")
    assert world.look()[1] == "Auditing"
