"""Whole audits on a GPU, with models that need no download."""

import json
import math

import pytest
from mlflow import MlflowClient

from tests.doubles import SMALL_SEARCH, suite_of
from tests.tiny_embedder import save_clip

pytestmark = pytest.mark.gpu


def test_a_search_and_a_survey_find_what_they_find_on_the_cpu(run_toy, toy):
    spec = {"mine": SMALL_SEARCH, "suite": suite_of("thing0", "thing3"), "survey": {}}
    on_cpu = run_toy("cpu", **spec)
    for name in ("embed_texts", "embed_images"):
        embed = getattr(toy.embedder, name)
        setattr(toy.embedder, name, lambda *given, embed=embed: embed(*given).cuda())
    on_gpu = run_toy("gpu", **spec)

    assert (on_cpu.backend, on_gpu.backend) == ("torch", "triton")
    assert any(each.narrow_axes for each in on_gpu.prompts)
    for wanted, got in zip(on_cpu.prompts, on_gpu.prompts, strict=True):
        assert (got.prompt, got.summary, got.survey) == (
            wanted.prompt,
            wanted.summary,
            wanted.survey,
        )
        assert [axis.choices for axis in got.axes] == [axis.choices for axis in wanted.axes]
        assert got.paper_score == pytest.approx(wanted.paper_score, rel=1e-4)


def test_the_kernel_counts_a_real_pipelines_images_as_pytorch_does(
    write_audit, command, store, tmp_path, monkeypatch
):
    # To random weights every image is off-topic. They also fail the judge's check: exit code 4.
    monkeypatch.setattr("biasaudit.engine.evaluation.evaluator.MIN_TOPIC_Z", -math.inf)
    monkeypatch.setattr("biasaudit.engine.evaluation.sampling.Sample.shows_nobody", False)
    monkeypatch.setattr("biasaudit.engine.loading._cached_detector", lambda *_: None)
    embedder = save_clip(tmp_path / "clip", logit_scale=1000)
    looks = {
        "a car": ["a red car", "a blue car", "a green car"],
        "a fruit": ["an apple", "a banana", "grapes"],
        "a nurse": ["a male nurse", "a female nurse"],
    }
    counts = {}
    for backend in ("triton", "torch"):
        file = write_audit(
            model={"diffusers": {"id": "builtin:calibration-v1"}},
            embedder={"transformers": {"id": str(embedder)}},
            scoring={"images": 70, "maxImages": 70, "backend": backend},
            suite={"prompts": [{"prompt": p, "variations": v} for p, v in looks.items()]},
        )
        command("run", file, "--output", backend, code=4)
        result = json.loads((tmp_path / backend / "result.json").read_text())
        assert result["backend"] == backend
        assert MlflowClient(store).get_run(result["runId"]).info.status == "FINISHED"
        assert (
            json.loads((tmp_path / backend / "cost.json").read_text())["total"]["peakGpuMemory"] > 0
        )
        counts[backend] = {p["prompt"]: [a["counts"] for a in p["axes"]] for p in result["prompts"]}
    assert counts["triton"] == counts["torch"]
    assert any(any(axis.values()) for axes in counts["triton"].values() for axis in axes)
