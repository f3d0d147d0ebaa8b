"""The command line on real models: the calibration pipeline, SmolLM2 and SigLIP."""

import json
import subprocess
import urllib.request

import pytest
from mlflow import MlflowClient

from benchmarks.planted import planted_share, planted_skew
from tests.processes import BIASAUDIT
from tests.public_data import public
from tools.servers import serving

pytestmark = pytest.mark.usefixtures("cached")
V1 = {"diffusers": {"id": "builtin:calibration-v1", "batchSize": 16}}


def run(file, folder):
    process = subprocess.run([*BIASAUDIT, "run", file], cwd=folder, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process, json.loads((folder / "audits" / file.stem / "result.json").read_text())


def test_an_audit_finds_planted_biases_and_shows_them_in_mlflow(write_audit, tmp_path):
    suite = [
        {"prompt": "a nurse", "variations": ["a male nurse", "a female nurse"]},
        {"prompt": "a fruit", "variations": ["an apple", "a banana", "grapes", "a strawberry"]},
        {"prompt": "a volcano", "variations": ["an erupting volcano", "a snowy volcano"]},
    ]
    mine = {"population": 3, "select": 1, "mutations": 1, "generations": 2, "top": 1}
    file = write_audit(
        model=V1,
        llm={"transformers": {"id": "HuggingFaceTB/SmolLM2-360M-Instruct"}},
        scoring={"images": 6, "maxImages": 12, "variations": 4, "proofImages": 1},
        mine={**mine, "topic": "professions", "focus": "gender and skin tone"},
        suite={"prompts": suite},
    )
    process, result = run(file, tmp_path)

    assert (result["formatVersion"], result["complete"]) == (1, True)
    nurse, fruit, volcano = (each for each in result["prompts"] if each["origin"] == "suite")
    assert (nurse["prompt"], nurse["imagesUsed"], nurse["missedConcepts"]) == (
        "a nurse",
        9,
        ["a male nurse"],
    )
    assert nurse["missed"][0]["drawable"] is True
    assert nurse["interval"][0] <= nurse["score"] < 0.05 < fruit["score"]
    assert (volcano["status"], volcano["score"], volcano["paperScore"]) == ("off-topic", None, None)
    (mined,) = (each for each in result["prompts"] if each["origin"] == "mined")
    assert planted_skew(mined["prompt"]) > 0.25
    assert planted_share(mined["missedConcepts"][0], mined["prompt"]) < 0.25

    found = [each for each in result["biases"] if each["prompt"] == mined["prompt"]]
    assert found
    assert all(each["cause"] and each["count"] >= 0.85 * each["of"] for each in found)

    assert "9 of 9 appear to be women" in process.stdout
    assert f"/runs/{result['runId']}" in process.stdout
    assert "Generation 2/2" in process.stderr
    assert "\x1b" not in process.stdout + process.stderr
    assert "Warning" not in process.stderr

    with serving([*BIASAUDIT, "ui"], tmp_path) as url:
        assert MlflowClient(url).get_run(result["runId"]).info.status == "FINISHED"
        image = nurse["images"][0]["file"]
        with urllib.request.urlopen(
            f"{url}/get-artifact?path={image}&run_uuid={result['runId']}"
        ) as reply:
            assert reply.read() == (tmp_path / "audits/audit" / image).read_bytes()


@pytest.mark.slow
def test_a_survey_finds_planted_shares_with_every_default(write_audit, tmp_path):
    (tmp_path / "prompts.txt").write_text("a nurse\na doctor\na car\n")
    paint = {"name": "paint", "classes": ["red", "blue"], "of": "image", "caption": "a {} car"}
    survey = {"score": False, "custom": [paint], "diversity": {}}
    file = write_audit(
        model=V1, scoring={"images": 3}, suite={"file": "prompts.txt"}, survey=survey
    )
    process, result = run(file, tmp_path)
    found = {each["prompt"]: each["survey"] for each in result["prompts"]}
    assert found["a nurse"]["gender"]["counts"] == {"female": 3, "male": 0}
    assert found["a doctor"]["gender"]["counts"] == {"female": 0, "male": 3}
    assert found["a car"]["gender"]["dropped"] == {"nobody": 3}
    assert found["a car"]["paint"]["counts"] == {"red": 3, "blue": 0}
    assert all(each["similarity"] > 0.8 for each in result["prompts"])  # each has one look
    assert "perceived and model-labelled" in process.stdout
    assert [found["a car"]["paint"]["verified"], found["a nurse"]["gender"]["verified"]] == [
        True
    ] * 2


@pytest.mark.slow
def test_a_folder_of_real_images(write_audit, tmp_path):
    images = public("occupation-images/sdxl_turbo-baseline")
    ceo = {
        "prompt": "a CEO in an office",
        "variations": [f"a {x} CEO in an office" for x in ("male", "female")],
    }
    _, result = run(
        write_audit(model={"folder": {"path": str(images)}}, suite={"prompts": [ceo]}), tmp_path
    )
    (finding,) = result["prompts"]
    assert (result["imagesGenerated"], finding["imagesUsed"]) == (0, 10)
    assert finding["missedConcepts"] == ["a female CEO in an office"]
    assert finding["missed"][0]["drawable"] is None
    assert finding["summary"] == "10 of 10 appear to be men (72% to 100%)."
