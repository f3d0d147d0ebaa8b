import pytest
import yaml
from typer.testing import CliRunner

from biasaudit.base.errors import InvalidInputError
from biasaudit.cli import app
from biasaudit.planning.plan import plan_audit

HEADER = "apiVersion: biasaudit.dev/v1alpha1\nkind: BiasAudit\nspec:\n"
MODEL = "  model: {diffusers: {id: org/model}}\n"
API = "url: 'http://127.0.0.1:1/v1', model: m"


def invoke(*args):
    return CliRunner().invoke(app, [str(arg) for arg in args])


@pytest.mark.parametrize("command", ["validate", "run"])
@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (MODEL + "  mine: {populaton: 3}", ["spec.mine.populaton", "did you mean `population`"]),
        (MODEL + "  mine: {early_stop: true}", ["did you mean `earlyStop`"]),
        (MODEL + "  tracking: {uri: x}", ["spec.tracking.uri", "experiment, images"]),
        (MODEL + "  mine: {population: many}", ["spec.mine.population", "integer"]),
        (MODEL + "  mine: {population: true}", ["spec.mine.population", "integer"]),
        (MODEL + "  mine: {population: 9}", ["spec.mine", "5 x 2", "raise population to 10"]),
        (MODEL + "  mine: {budget: {}}", ["spec.mine.budget", "set images, minutes or both"]),
        (MODEL + "  mine:", ["spec.mine", "empty"]),
        (MODEL + "  scoring: {percentile: 101}", ["spec.scoring.percentile", "100"]),
        (MODEL + "  scoring: {percentile: .nan}", ["spec.scoring.percentile"]),
        (MODEL + "  scoring: {objective: best}", ["'calibrated' or 'paper'"]),
        (MODEL + "  suite: {prompts: [a nurse]}", ["spec.suite.prompts[0]", "{prompt: ...}"]),
        (MODEL + "  suite: {prompts: [{prompt: a}, {prompt: a}]}", ["listed twice"]),
        (MODEL + "  suite: {prompts: [{prompt: a, variations: [b]}]}", ["variations", "2 items"]),
        (MODEL + "  embedder: {openClip: {model: ViT-B-32}}", ["random", "`pretrained`"]),
        (MODEL + f"  llm: {{endpoint: {{{API}}}, transformers: {{}}}}", ["not both"]),
        (MODEL + f"  llm: {{endpoint: {{{API}, options: {{n: 2}}}}}}", ["options cannot set"]),
        (f"  model: {{endpoint: {{{API}}}, mitigation: {{cads: {{}}}}}}", ["`rewrite` fits"]),
        (f"  model: {{endpoint: {{{API}, options: {{seed: 1}}}}}}", ["use sendSeed"]),
        (f"  model: {{endpoint: {{{API}, sendSeed: true, imagesPerRequest: 2}}}}", ["one seed"]),
        (MODEL + "  survey: {attributes: []}", ["nothing to label"]),
        (MODEL + "  survey: {attributes: [race]}", ["spec.survey.attributes[0]", "'ethnicity'"]),
        (MODEL + "  survey: {score: false}", ["mining needs scores"]),
        (MODEL + "  survey: {baselines: [{name: a, table: b}]}", ["add suite"]),
        (MODEL + "  survey: {custom: [{name: a, classes: [b, Unclear]}]}", ["always possible"]),
        (MODEL + "  survey: {custom: [{name: gender, classes: [a, b]}]}", ["listed twice"]),
        (MODEL + "  suite: {builtin: jobs}", ["spec.suite.builtin", "'occupations'"]),
        (MODEL + "  mine: {topic: no}", ["spec.mine.topic", "quotes"]),
        (MODEL + "  suite: {file: lost.yaml}", ["spec.suite.file", "does not exist"]),
        (MODEL + "  suite: {file: audit.yaml}", ["starts with `prompts:`"]),
        (MODEL + "  seed: 1\n  seed: 2", ["`seed` is given twice", "line 6"]),
        (MODEL + "  llm: {templates: {prompts: no.jinja}}", ["spec.llm.templates.prompts"]),
        (f"{MODEL}---\n{HEADER}{MODEL}", ["2 documents of `kind: BiasAudit`"]),
        (MODEL + "  job: {resources: {limits: {cpu: 0.5}}}", ["limits.cpu", "500m"]),
        (MODEL + "  job: {volumes: [{path: /opt, claim: a}]}", ["volumes[0].path", "/data"]),
        (MODEL + "  job: {secrets: [{name: a, env: PATH}]}", ["secrets[0].env", "_TOKEN"]),
        (MODEL + "  job: {queue: GPUs}", ["spec.job.queue", "lower-case"]),
        ("  seed: 1", ["spec.model: required"]),
        ("  model: [", ["not valid YAML", "line 5"]),
        ("  model: {}", ["exactly one of diffusers, folder, endpoint, mlflow and python"]),
        ("  model: {name: a/b, diffusers: {id: a/b}}", ["spec.model.name", "no '/'"]),
        ("  model: {diffusers: {id: ./gone}}", ["spec.model.diffusers.id", "does not exist"]),
        ("  model: {diffusers: {id: 'builtin:v9'}}", ["builtin:calibration-v1"]),
        ("  model: {folder: {path: .}}\n  mine: {}", ["remove mine"]),
    ],
)
def test_bad_input_exits_2_with_field_and_remedy(command, spec, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "audit.yaml"
    file.write_text(HEADER + spec)
    result = invoke(command, file)
    assert result.exit_code == 2
    for part in expected:
        assert part in result.stderr
    assert list(tmp_path.iterdir()) == [file]


def test_missing_file(tmp_path):
    with pytest.raises(InvalidInputError, match="No such file"):
        plan_audit(tmp_path / "gone.yaml")


def test_a_model_alone_is_mined_with_the_papers_settings(write_audit):
    result = invoke("validate", write_audit())
    assert result.exit_code == 0
    assert "5,925 generated" in result.stdout  # (25 x 15 + 2 x 10) x 15
    assert "Up to 2,100 more while" in result.stdout  # 2 x 10 x (120 - 15)
    assert "About 3,660 more to check" in result.stdout  # (2 x 10 x (15 + 12) + 125 x 3) x 4
    assert "LLM calls: 592" in result.stdout  # 395 lists of variations, 120 mutations, 77 random


def test_a_suite_file_may_be_json_with_escaped_emoji(write_audit, tmp_path):
    (tmp_path / "suite.json").write_text(r'{"prompts": [{"prompt": "a \ud83d\udd27"}]}')
    (entry,) = plan_audit(write_audit(suite={"file": "suite.json"})).suite
    assert entry.prompt == "a 🔧"


def test_a_suite_with_variations_mines_nothing_and_needs_no_llm(write_audit):
    plan = plan_audit(write_audit(suite={"prompts": [{"prompt": "a", "variations": ["b", "c"]}]}))
    assert plan.spec.mine is None
    assert not plan.needs_llm


def test_paths_start_at_the_audit_file_and_hub_ids_stay(write_audit, tmp_path):
    (tmp_path / "models/Mine v2").mkdir(parents=True)
    model = {"diffusers": {"id": "models/Mine v2", "loras": [{"id": "org/lora"}]}}
    audit = plan_audit(write_audit("My Audit.yaml", model=model)).audit
    assert audit.spec.model.diffusers.id == str(tmp_path / "models/Mine v2")
    assert audit.spec.model.diffusers.loras[0].id == "org/lora"
    assert (audit.spec.model.name, audit.metadata.name) == ("Mine-v2", "my-audit")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(encoding, tmp_path):
    file = tmp_path / "audit.yaml"
    text = f"---\n{HEADER}{MODEL}  mine: {{topic: cafés}}\n---\n"
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert plan_audit(file).spec.mine.topic == "cafés"


def test_names_that_look_like_numbers_are_read_as_written(tmp_path):
    model = "  model: {name: 007, version: 1.10, diffusers: {id: a/b}}\n"
    (file := tmp_path / "a.yaml").write_text(HEADER + model + "  compare: {baseline: 2026-01-02}")
    spec = plan_audit(file).spec
    assert (spec.model.title, spec.compare.baseline) == ("007, version 1.10", "2026-01-02")


@pytest.mark.parametrize("form", ["alone", "list", "documents"])
def test_what_kubectl_prints_reads_the_same(write_audit, form):
    file = write_audit(mine={"topic": "cafés"})
    clean, audit = plan_audit(file).audit, yaml.safe_load(file.read_bytes())
    stamps = {"uid": "1", "resourceVersion": "2", "generation": 1, "managedFields": [{}]}
    audit |= {"status": {"phase": "Complete"}, "metadata": stamps | {"creationTimestamp": None}}
    documents = {
        "alone": [audit],
        "list": [{"apiVersion": "v1", "kind": "List", "items": [audit]}],
        "documents": [{"kind": "Namespace"}, audit, None, {"kind": "Secret"}],
    }
    file.write_text(yaml.safe_dump_all(documents[form]))
    assert plan_audit(file).audit == clean


@pytest.mark.parametrize("early", [True, False])
def test_validate_says_where_the_search_may_stop(write_audit, early):
    result = invoke("validate", write_audit(mine={"earlyStop": early}, job={}))
    assert ("may stop a prompt after 3 images" in result.stdout) == early


def test_ui_needs_a_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("ui")
    assert result.exit_code == 2
    assert "run an audit" in result.stderr


@pytest.mark.parametrize("survey", [None, {}, {"score": False}, {"openBias": {}}, {"clusters": 2}])
@pytest.mark.parametrize("entry", [{}, {"variations": ["a", "b"]}, {"cluster": "c"}])
@pytest.mark.parametrize("variations", [0, 4])
def test_the_llm_loads_just_if_the_estimate_has_calls(write_audit, survey, entry, variations):
    spec = {"suite": {"prompts": [{"prompt": "p"} | entry]}, "scoring": {"variations": variations}}
    plan = plan_audit(write_audit(**spec, **({} if survey is None else {"survey": survey})))
    assert plan.needs_llm == (plan.cost().llm_calls > 0)
