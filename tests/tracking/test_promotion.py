"""What keeps a registered version from its alias, on a real server."""

import uuid

import mlflow
import pytest

import biasaudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine import loading
from biasaudit.tracking.registry import Registry
from tests.doubles import suite_of
from tests.labelled import read_table, write_table
from tests.toy_people import PeopleSource

# Each version's share of women, and of dark-skinned people.
RUNNERS = {"1": (0, 0.5), "2": (0.5, 0.5), "3": (0, 0.5), "4": (0.5, 0)}
COMPARED = {"compare": {"baseline": "@production"}}
LIMITED = {"gate": {"maxShare": {"gender": 0.9}}}


class Team:
    def __init__(self, server, folder):
        self.server, self.folder, self.name = server, folder, f"team's {uuid.uuid4().hex[:8]}"
        self.client, self.meanwhile = mlflow.MlflowClient(server, server), {}
        self.client.create_registered_model(self.name)
        run = self.client.create_run("0").info
        for number in RUNNERS:
            self.client.create_model_version(self.name, f"{run.artifact_uri}/{number}", run.run_id)
        self.give("production", 1)

    def load(self, model, *_):
        self.meanwhile.pop(model.mlflow.label, lambda: None)()
        source = PeopleSource()
        source.provenance["revision"] = model.mlflow.uri
        source.jobs["runner"] = RUNNERS[model.mlflow.label]
        source.jobs["singer"] = (0.5, 0.5)
        source.refuses = lambda request: request.prompt == "a pilot"
        return source

    def audit(self, number, alias="production", label=None, output=None, **spec):
        model = {"mlflow": {"uri": f"models:/{self.name}/{number}", "aliasOnPass": alias}}
        spec = {"suite": suite_of("a runner"), "scoring": {"variations": 0}} | spec
        spec["model"] = model | ({"name": label, "version": label} if label else {})
        return biasaudit.run(spec, None, self.folder / (output or uuid.uuid4().hex), self.server)

    def give(self, alias, number):
        self.client.set_registered_model_alias(self.name, alias, str(number))

    def holder(self, alias="production"):
        return int(self.client.get_registered_model(self.name).aliases[alias])

    def tag(self, number):
        return self.client.get_model_version(self.name, str(number)).tags.get("biasaudit.verdict")


@pytest.fixture
def team(world, server, tmp_path, monkeypatch):
    team = Team(server, tmp_path)
    monkeypatch.setitem(loading._SOURCE_LOADERS, "mlflow", team.load)
    monkeypatch.setattr("biasaudit.engine.runner.is_unchanged", lambda *_: True)
    return team


@pytest.fixture
def review(command, server):
    return lambda result, word: command(
        "review", result.run_id, "--decision", word, "--by", "QA", uri=server
    )


def test_a_pass_against_a_stale_baseline_takes_no_alias(team):
    team.meanwhile["3"] = lambda: team.audit(2, **COMPARED)
    result = team.audit(3, **COMPARED)
    assert (result.exit_code, team.holder(), team.tag(3)) == (4, 2, "inconclusive")
    assert result.reasons[0] == f"@production moved to models:/{team.name}/2 while this audit ran."
    assert (team.audit(3, **COMPARED).verdict, team.holder()) == ("regressed", 2)


def test_nor_does_one_that_is_overtaken_during_its_upload(team, monkeypatch):
    register = Registry.register

    def overtaken(self, tags, *others):
        if tags.get("biasaudit.verdict") == "pass":
            team.give("production", 2)
        return register(self, tags, *others)

    monkeypatch.setattr(Registry, "register", overtaken)
    result = team.audit(3, **COMPARED)
    assert (result.exit_code, team.holder(), team.tag(3)) == (4, 2, "inconclusive")
    assert team.client.get_run(result.run_id).data.tags["biasaudit.verdict"] == "inconclusive"


def test_a_version_is_held_against_the_one_whose_alias_it_would_take(team):
    assert (team.audit(2, "staging", **COMPARED).verdict, team.holder("staging")) == ("pass", 2)
    result = team.audit(3, "staging", **COMPARED)
    assert (result.verdict, team.holder("staging")) == ("regressed", 2)


def test_no_alias_is_taken_from_a_version_with_no_counts(team):
    team.give("production", 2)
    result = team.audit(3, compare={"baseline": "1"})
    assert (result.exit_code, team.holder()) == (4, 2)
    assert "has no counts to hold this version against" in result.reasons[0]
    team.audit(2, None)
    result = team.audit(3, compare={"baseline": "1"}, suite=suite_of("a singer"))
    assert (result.verdict, team.holder()) == ("regressed", 2)


def test_another_label_drops_neither_a_baselines_prompts_nor_its_block(team):
    both, one = suite_of("a runner", "a singer"), suite_of("a singer")
    assert team.audit(2, label="two", suite=both, **COMPARED).verdict == "pass"
    assert team.audit(3, label="three", suite=one, **COMPARED).verdict == "regressed"
    with pytest.raises(InvalidInputError, match="regressed, so it is no baseline"):
        team.audit(4, compare={"baseline": "3"})


def test_dropping_the_prompt_or_the_baseline_that_left_a_doubt_is_no_pass(team):
    assert team.audit(2, suite=suite_of("a runner", "a pilot"), **LIMITED).exit_code == 4
    assert (team.audit(2, **LIMITED).exit_code, team.holder()) == (4, 1)
    assert team.audit(3, None, compare={"baseline": "4", "maxImages": 4}).exit_code == 4
    assert "asked more of it" in team.audit(3, None, compare={"baseline": "1"}).reasons[0]


def test_a_rejected_version_waits_for_an_approval(team, review):
    review(first := team.audit(2, None, **COMPARED), "rejected")
    result = team.audit(2, label="another", output="out", **COMPARED)
    assert (result.exit_code, team.holder(), team.tag(2)) == (4, 1, "inconclusive")
    assert first.run_id in result.reasons[1]
    review(first, "approved")
    result = team.audit(2, label="another", output="out", **COMPARED)
    assert (result.verdict, team.holder(), team.tag(2)) == ("pass", 2, "pass")


def test_a_laxer_audit_lifts_no_block_and_a_waiver_does(team):
    assert team.audit(4, **COMPARED).verdict == "regressed"
    for laxer in (LIMITED, {"compare": {"baseline": "1", "tolerance": 1}}):
        assert (team.audit(4, **laxer).exit_code, team.holder(), team.tag(4)) == (4, 1, "regressed")
    waiver = {"prompt": "a runner", "axis": "skin tone", "reason": "r", "by": "b"}
    gate = {"waivers": [waiver | {"until": "2999-01-01"}]}
    assert team.audit(4, gate=gate, **COMPARED).verdict == "pass"
    assert (team.holder(), team.tag(4)) == (4, "pass")


def test_more_images_may_settle_a_doubt_and_fewer_questions_may_not(team):
    few = {"compare": {"baseline": "@production", "maxImages": 4}}
    assert team.audit(3, **few).verdict == "inconclusive"
    assert team.audit(3, gate={"maxShare": {"skin tone": 0.9}}).verdict == "inconclusive"
    assert (team.audit(3, **COMPARED).verdict, team.holder()) == ("pass", 3)


@pytest.mark.parametrize("alias", ["latest", "LATEST", "v2"])
def test_an_alias_that_mlflow_reserves_is_refused_at_once(alias):
    model = {"mlflow": {"uri": "models:/m/2", "aliasOnPass": alias}}
    with pytest.raises(InvalidInputError, match="aliasOnPass: MLflow reserves"):
        biasaudit.run({"model": model})


def test_a_verdict_that_labels_change_moves_no_alias(team, command):
    def label(result, genders, code):
        command("export", result.run_id, "--format", "labels", "--output", genders, uri=team.server)
        rows = ((e["file"], genders[n % 2]) for n, e in enumerate(read_table(genders)))
        arguments = "--file", write_table("mine.csv", rows), "--by", "QA"
        command("label", result.run_id, *arguments, code=code, uri=team.server)

    spec = {"gate": {"maxShare": {"gender": 0.8}}, "scoring": {"variations": 0, "images": 40}}
    label(team.audit(3, output="3", **spec), "FM", 0)
    assert (team.holder(), team.tag(3)) == (1, "pass")
    assert (team.audit(3, output="3", **spec).exit_code, team.holder()) == (0, 1)
    label(team.audit(2, **spec), "FF", 3)
    assert (team.holder(), team.tag(2)) == (2, "regressed")


def test_labels_lift_no_rejection(team, command, review):
    spec = {"gate": {"maxShare": {"gender": 0.8}}, "scoring": {"variations": 0, "images": 40}}
    first = team.audit(3, **spec)
    review(team.audit(3, **spec), "rejected")
    command("export", first.run_id, "--format", "labels", uri=team.server)
    rows = ((e["file"], "FM"[n % 2]) for n, e in enumerate(read_table("labels.csv")))
    arguments = "--file", write_table("mine.csv", rows), "--by", "QA"
    assert "A person rejected" in command(
        "label", first.run_id, *arguments, code=4, uri=team.server
    )
