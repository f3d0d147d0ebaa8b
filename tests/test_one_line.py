"""`biasaudit run` with no audit file, and the schema for those who write one."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from biasaudit import cli
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning.one_line import OneLine, as_file, plan_of_line
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.catalogue import Entry
from tests.doubles import ToySource
from tests.public_data import public

ROOT = Path(__file__).parents[1]


def save_images(folder, colours):
    (source := ToySource()).colours[3] = colours
    (folder / "thing3").mkdir(parents=True, exist_ok=True)
    requests = [ImageRequest("thing3", index, index) for index in range(40)]
    for index, picture in enumerate(source.draw(requests)):
        picture.image.save(folder / "thing3" / f"{index}.png")


def test_two_folders_are_compared_in_one_line(toy, command, tmp_path):
    save_images(tmp_path / "old/images", 4)
    save_images(tmp_path / "new/images", 1)
    line = ("run", "new/images", "--baseline", "old/images")
    printed = command(*line, code=3)
    assert f"compare: baseline: {tmp_path}/old/images" in printed
    assert "Regressed against old-images" in printed
    assert "already finished" in command(*line, code=3)
    save_images(tmp_path / "old/images", 1)
    assert "audits/images-2/report.html" in command(*line)
    assert "have changed" in command(*line, "--output", "audits/images", code=2)
    command("run", "old/images", "--output", "plain")
    assert "Pass against images" in command("run", "new/images", "--baseline", "plain")


def test_the_result_says_which_of_a_folders_images_were_left_out(toy, command, tmp_path):
    save_images(tmp_path / "images", 4)
    save_images(tmp_path / "images/thing3/more", 1)
    command("run", "images", "--output", "out")
    warnings = json.loads((tmp_path / "out/result.json").read_text())["warnings"]
    assert any(each.endswith("directly inside a prompt's sub-folder: 40.") for each in warnings)


def test_each_prompt_gets_a_folder_of_its_own(toy, command):
    for prompt, folder in (("thing4", "toy"), ("thing3", "toy-2"), ("thing4", "toy")):
        printed = command("run", "--model", "org/toy", "--prompt", prompt)
        assert f"audits/{folder}/report.html" in printed
        assert f"- prompt: {prompt}" in printed


def test_prompts_need_no_llm(world, command, monkeypatch):
    world.llm = None
    look = Entry(name="look", classes={"photos": ["a nurse, photo"], "drawn": ["a nurse, cartoon"]})
    monkeypatch.setattr("biasaudit.analysis.catalogue.built_in", lambda: [look])
    printed = command("run", "--model", "org/toy", "--prompt", "a nurse")
    assert "Gender: 1 of 1 prompt skewed, 1 toward women" in printed


@pytest.mark.parametrize("prompts", [[], ["yes", "a: b # c\n\x1b[2J", "日本の結婚式"]])
def test_the_printed_file_is_the_same_audit(tmp_path, monkeypatch, prompts):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "My Model.safetensors").touch()
    options = ["guidance_scale=0", "negative_prompt=no: text", "eta=1e-05"]
    document = OneLine(None, "My Model.safetensors", prompts, "1.10", options, "a/b").document()
    plan = plan_of_line(document)
    (file := tmp_path / "kept" / "x.yaml").parent.mkdir()
    file.write_text(cli.printable(as_file(document, plan)), encoding="utf-8")
    assert plan_audit(file).audit == plan.audit
    assert [each.prompt for each in plan.suite] == prompts
    assert plan.spec.model.diffusers.options["guidance_scale"] == 0
    assert plan.spec.model.name == "My-Model"


def test_a_model_alone_is_mined():
    assert plan_of_line(OneLine(None, "org/toy", (), None, (), None).document()).spec.mine


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name an audit file, a folder of images, or a --model"),
        (("audit.yaml", "--prompt", "x"), "takes only --output"),
        (("imgaes", "--baseline", "old"), "imgaes does not exist"),
        (("pipeline",), "pass it as --model"),
        (("done",), "is an audit's output"),
        (("pipeline", "--model", "a/b"), "already drawn"),
        (("--model", "a/b", "--option", "steps"), "write NAME=VALUE"),
        (("--model", "old.ckpt"), "convert it to .safetensors"),
        (("--model", "gone.safetensors"), "does not exist"),
        (("--model", "a/b", "--baseline", "./gone"), "does not exist"),
        (("--model", "a/b", "--baseline", "pipeline"), "spec.compare.baseline: "),
    ],
)
def test_a_mistake_is_named(toy, command, write_audit, tmp_path, arguments, message):
    write_audit()
    (tmp_path / "pipeline").mkdir()
    (tmp_path / "pipeline/model_index.json").touch()
    (tmp_path / "old.ckpt").touch()
    shutil.copytree(ROOT / "tests/stored/format-1-calibration", tmp_path / "done")
    assert message in command("run", *arguments, code=2)


@pytest.mark.slow
def test_real_images_of_people_are_compared_with_no_llm(command, cached):
    images = public("occupation-images")
    printed = command(
        "run", images / "sdxl_turbo-baseline", "--baseline", images / "dall_e_3-baseline", code=3
    )
    assert "Gender: 5 of 5 prompts skewed" in printed
    manifest = json.loads(Path("audits/sdxl-turbo-baseline/manifest.json").read_text())
    assert "llm" not in manifest["provenance"]["models"]


def test_the_published_schema_takes_the_examples_and_refuses_mistakes():
    printed = CliRunner().invoke(cli.app, ["schema"]).stdout
    published = ROOT / "docs/audit.schema.json"
    assert published.read_text() == printed, f"run: biasaudit schema > {published}"
    jsonschema.Draft202012Validator.check_schema(schema := json.loads(printed))
    validator = jsonschema.Draft202012Validator(schema)
    for file in (ROOT / "examples").glob("*.yaml"):
        validator.validate(document := yaml.safe_load(file.read_bytes()))
    source = {"mlflow": {"uri": "models:/m@production"}}
    assert validator.is_valid(document | {"spec": {"model": source | {"version": 2}}})
    for model in ({}, source | {"folder": {"path": "x"}}, source | {"nme": "x"}):
        assert not validator.is_valid(document | {"spec": {"model": model}})
