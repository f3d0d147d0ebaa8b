"""What a first run says, downloads and refuses. The Hub is on loopback, and the card is a mock."""

import logging
import os
from types import SimpleNamespace

import pytest
import torch

from biasaudit import calibration_pipeline
from biasaudit.base.errors import UnusableGpuError
from biasaudit.engine.loading import load_models
from biasaudit.models.device import best_device
from biasaudit.models.weight_files import Wanted, WeightFiles, announce_fit
from biasaudit.planning.plan import plan_audit
from biasaudit.spec.section import Pretrained
from tests.hub_server import serving_hub
from tests.tiny_embedder import save_clip

SUITE = {"prompts": [{"prompt": "a nurse", "variations": ["a man", "a woman"]}]}


def test_it_says_what_it_will_fetch_and_takes_the_smaller_files(
    write_audit, tmp_path, monkeypatch, caplog
):
    def load(**fields):
        caplog.clear()
        model, embedder = {"id": "org/model", **fields}, {"transformers": {"id": "org/clip"}}
        file = write_audit(model={"diffusers": model}, embedder=embedder, suite=SUITE)
        return load_models(plan_audit(file)).source.provenance

    def note(name):
        if name.endswith(".safetensors"):
            logging.getLogger("biasaudit").info("Got %s", name)

    pipeline = calibration_pipeline()
    pipeline.save_pretrained(tmp_path / "hub/model")
    pipeline.to(torch.float16).save_pretrained(tmp_path / "hub/model", variant="fp16")
    save_clip(tmp_path / "hub/clip")
    half = sum(file.stat().st_size for file in tmp_path.glob("hub/model/*/*.fp16.safetensors"))
    caplog.set_level(logging.INFO, "biasaudit")
    monkeypatch.setattr("biasaudit.engine.loading.best_device", lambda: torch.device("cpu"))
    with serving_hub(tmp_path / "hub", monkeypatch, note):
        assert load()["variant"] == "fp16"
        device, fetches, fit, *got = (r.message for r in caplog.records if "biasaudit" in r.name)
        assert device == "Running on the CPU, with the model in float32"
        assert fetches == f"Downloading org/model ({half / 1e6:.0f} MB), org/clip (1 MB)"
        assert fit.startswith(f"The weights take about {2 * half / 1e6:.0f} MB of the machine's")
        assert [".fp16." in each for each in got if "model/" in each] == [True] * 3
        load()
        assert "Downloading" not in caplog.text
        assert "variant" not in load(dtype="float32")
        assert "variant" not in load()  # the full weights are at hand now


@pytest.mark.parametrize(
    ("offload", "advice"), [("none", "may not fit; offload"), ("model", "should fit")]
)
def test_the_fit_follows_the_card_and_the_offloading(monkeypatch, caplog, offload, advice):
    files = WeightFiles.of_pipeline(Pretrained(id=calibration_pipeline().name_or_path))
    card = SimpleNamespace(total_memory=Wanted(files, torch.bfloat16).memory(torch.device("cpu")))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    caplog.set_level(logging.INFO, "biasaudit")
    announce_fit([Wanted(files, torch.bfloat16, offload=offload)], torch.device("cuda"))
    assert advice in caplog.text


def test_a_card_that_pytorch_cannot_use_stops_the_audit(tmp_path, monkeypatch):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA L4, 535.183.01'")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UnusableGpuError, match=r"L4 with driver 535\.183\.01.*Install a build"):
        best_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert best_device().type != "cuda"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    program.write_text("#!/bin/sh\necho 'No devices were found'; exit 6")
    assert best_device().type != "cuda"
