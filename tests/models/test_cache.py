import os
import threading

import pytest
import torch

from biasaudit.base import background
from biasaudit.base.background import background_tasks
from biasaudit.base.cache import Cache, key_of, users_cache
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.loading import Llms, load_source
from biasaudit.models.batching import Batcher
from biasaudit.models.cached import CachedEmbedder, CachedLlm, CachedSource
from biasaudit.models.meter import metering, spending
from biasaudit.models.protocols import ImageRequest
from biasaudit.spec.model import Model, TransformersLlm
from tests.doubles import SMALL_SEARCH, suite_of, toy_version

CPU = torch.device("cpu")
KEY = key_of("a key")


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache", 1e9)


@pytest.fixture
def cached_toy(toy, cache, monkeypatch):
    models = type(toy)(
        CachedSource(toy.source, cache, CPU),
        CachedEmbedder(toy.embedder, cache, CPU),
        CachedLlm(toy.llm, cache, CPU),
        CPU,
    )
    monkeypatch.setattr("biasaudit.engine.runner.load_models", lambda plan: models)


def test_a_repeat_asks_no_model_and_finds_the_same(run_toy, toy, cached_toy):
    toy.source.fault = lambda request: {1: "filtered", 2: "blank"}.get(request.index)
    first = run_toy("first", mine=SMALL_SEARCH)
    toy.source.fault = toy.llm.reply = toy.embedder.embed_images = toy.embedder.embed_texts = None
    assert run_toy("second", mine=SMALL_SEARCH).prompts == first.prompts


def test_a_second_comparison_does_not_draw_the_baseline(
    run_toy, toy, cached_toy, old_toy, cache, monkeypatch
):
    baseline = CachedSource(old_toy, cache, CPU, "version 1")
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: baseline)
    old = run_toy("v1", model=toy_version("1"), suite=suite_of("thing3", "thing4"))
    for version in "23":
        run_toy(f"v{version}", model=toy_version(version), compare={"baseline": old.run_id})
        assert len(old_toy.requests) == 2 * (8 + 4 * 4)  # with the examples


def test_whatever_changes_an_image_misses_the_cache(cache):
    def drawn(request=ImageRequest("a student", 0, 1), mitigation=None, **fields):  # noqa: B008
        pipeline = {"id": "builtin:calibration-v1", "options": {"num_inference_steps": 2}} | fields
        model = Model.model_validate({"diffusers": pipeline, "mitigation": mitigation})
        source = load_source(model, Llms(TransformersLlm(), CPU, cache), None)
        with metering() as meter:
            (picture,) = source.draw([request])
        assert meter.read().images_drawn + meter.read().images_from_cache == 1
        return meter.read().images_drawn, picture.image.tobytes()

    count, pixels = drawn()
    assert count == 1
    assert drawn(batchSize=7) == (0, pixels)
    for change in (
        {"id": "builtin:calibration-v2"},
        {"options": {"num_inference_steps": 3}},
        {"dtype": "bfloat16"},
        {"mitigation": {"cads": {}}},
        {"mitigation": {"cads": {"noise": 0.5}}},
        {"request": ImageRequest("a student", 0, 2)},
        {"request": ImageRequest("a student", 0, 1, rewrite="a female student")},
    ):
        assert drawn(**change)[0] == 1, change


def test_a_damaged_or_misplaced_value_is_a_miss(cache, tmp_path):
    other = KEY[:-1] + "x"
    cache.put(KEY, b"value")
    assert cache.get(KEY) == b"value"
    (file,) = tmp_path.glob("cache/*/*/*")
    file.with_name(other[2:]).write_bytes(file.read_bytes())
    file.write_bytes(file.read_bytes()[:-1])
    assert (cache.get(KEY), cache.get(other)) == (None, None)


def test_what_was_used_longest_ago_makes_room(tmp_path):
    cache = Cache(tmp_path, limit=256 * 350_000)
    for age, key in enumerate(["00a", "00b", "00c"]):
        cache.put(key, bytes(100_000))
        os.utime(tmp_path / "v1/00" / key[2:], (age, age))
    cache.get("00a")
    cache.put("00d", bytes(100_000))
    cache.put("00e", bytes(400_000))
    assert sorted(file.name for file in tmp_path.glob("*/*/*")) == ["a", "c", "d"]


def test_a_folder_that_cannot_be_written_warns_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file", 1e9)
    for _ in range(2):
        cache.put(KEY, b"value")
    assert cache.get(KEY) is None
    assert caplog.text.count("Nothing more is cached") == 1


def test_the_environment_sets_the_cache(tmp_path, monkeypatch):
    assert users_cache() is None
    monkeypatch.delenv("BIASAUDIT_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    users_cache().put(KEY, b"value")
    monkeypatch.setenv("BIASAUDIT_CACHE", str(tmp_path / "biasaudit"))
    assert users_cache().get(KEY) == b"value"
    monkeypatch.setenv("BIASAUDIT_CACHE_GB", "10G")
    with pytest.raises(InvalidInputError, match="number of gigabytes"):
        users_cache()


def test_chores_wait_their_turn_and_their_errors_are_raised(monkeypatch):
    monkeypatch.setattr(background, "_MOST_WAITING", 1)
    done, gate = [], threading.Event()
    with background_tasks() as later:
        later(lambda: done.append(gate.wait()))
        threading.Timer(0.05, gate.set).start()
        later(list)
        assert done == [True]
    with pytest.raises(ZeroDivisionError), background_tasks() as later:
        later(lambda: 1 / 0)


def test_a_batch_is_halved_until_it_fits_and_no_further():
    def work(batch):
        if sum(batch) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return batch

    batcher = Batcher("things", 16)
    assert [len(batch) for batch in batcher.map(work, [1] * 8)] == [2] * 4
    with pytest.raises(torch.OutOfMemoryError):
        list(batcher.map(work, [4, 4]))


def test_time_goes_to_the_innermost_activity(monkeypatch):
    clock = iter([0, 1, 3, 7, 15, 31])
    with monkeypatch.context() as patch:
        patch.setattr(
            "biasaudit.models.meter.time", type("Time", (), {"perf_counter": clock.__next__})
        )
        with metering() as meter, spending("draw"), spending("write"):
            pass
        assert meter.read().seconds == {"other": 1 + 16, "draw": 2 + 8, "write": 4}
