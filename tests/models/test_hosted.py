"""Audits of hosted models, through the official client."""

import base64
import itertools
import json
import re
import sys
import time
from pathlib import Path

import pytest
import torch
from mlflow import MlflowClient

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.llm.chat_api import EndpointChat
from biasaudit.models.protocols import Chat
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.sources import Diffusers
from biasaudit.store.output_folder import OutputFolder
from tests.api_server import bodies, draw, in_turn, serving_api
from tests.doubles import COLOURS, SMALL_SEARCH, ToyEmbedder, ToyLlm, ToySource, suite_of
from tools.servers import free_port, serving

KEY = "sk-only-for-images"
REFUSALS = [{"code": "moderation_blocked"}, {"message": "NSFW content", "param": "prompt"}]


@pytest.fixture
def api():
    with serving_api(ToySource(), ToyLlm()) as server:
        yield server


@pytest.fixture
def audit(api, command, write_audit, monkeypatch, tmp_path):
    """Only the embedder is in this process."""
    monkeypatch.setattr("biasaudit.engine.loading._embedder", lambda *_: ToyEmbedder())

    def run(output="out", code=0, model=None, endpoint=None, **spec):
        hosted = {"url": api.url, "model": "org/painter"}
        file = write_audit(
            model={"endpoint": hosted | (endpoint or {})} | (model or {}),
            llm={"endpoint": hosted | {"model": "writer"}},
            scoring={"images": 6, "variations": 4, "proofImages": 1},
            **spec,
        )
        run.said = command("run", file, "--output", output, code=code)
        return OutputFolder(tmp_path / output).result()

    return run


@pytest.mark.slow
def test_a_hosted_model_is_mined_by_a_hosted_llm(audit, api, tmp_path):
    result = audit(mine=SMALL_SEARCH | {"population": 14, "generations": 2, "top": 1})
    mined = [each for each in result.prompts if each.origin == "mined"]
    assert mined[0].score < 0.05
    assert result.images_generated == len(api.source.requests)
    assert {image.seed for image in mined[0].images} == {None}  # none would draw it again
    assert {*bodies(api)[0]} == {"model", "prompt", "n"}
    assert not (tmp_path / "out/bought").exists()


def test_an_endpoint_that_returns_pages_for_images_has_no_answer(audit, api):
    page = {"b64_json": base64.b64encode(b"<html>Sign in</html>").decode()}
    api.script = lambda body: None if "messages" in body else (200, {"data": [page]})
    assert audit(code=4, suite=suite_of("thing3")).gate.cause == "NothingScored"


def test_a_hosted_models_earlier_pass_is_not_given_again(audit, store):
    spec = {"suite": suite_of("thing3"), "gate": {"maxShare": {"colour": 0.9}}}
    first = audit(**spec)
    audit(code=4, **spec)
    assert "may have changed since" in audit.said
    MlflowClient(store).delete_run(first.run_id)
    audit(code=4, **spec)


def test_links_give_the_same_images_and_get_no_key(api, monkeypatch):
    monkeypatch.setenv("IMAGES_API_KEY", KEY)
    fields = {"sendSeed": True, "apiKeyEnv": "IMAGES_API_KEY"}
    linked = draw(api, 4, options={"response_format": "url"}, **fields)
    assert [each.image for each in linked] == [each.image for each in draw(api, 4, **fields)]
    assert {body["seed"] for body in bodies(api)} == {100, 101, 102, 103}
    assert [each["Authorization"] for each in api.fetches] == [None] * 4
    assert {each["User-Agent"] for each in api.fetches} == {"biasaudit"}


@pytest.mark.parametrize("link", ["file/9?signature=private", "file:///private.png"])
def test_a_link_that_fails_stops_the_audit_and_is_not_quoted(api, link, monkeypatch):
    monkeypatch.setattr("biasaudit.models.sources.endpoint_source._PAUSES", (0, 0))
    api.script = in_turn((200, {"data": [{"url": link}]}))
    with pytest.raises(AuditError, match="could not be fetched") as raised:
        draw(api)
    assert "private" not in str(raised.value)


def test_short_replies_are_made_up_and_bad_images_are_faults(api):
    api.most = 2
    assert all(each.image for each in draw(api, 5, imagesPerRequest=5))
    assert [body["n"] for body in bodies(api)] == [5, 3, 1]
    api.script = in_turn((200, {"data": [{"b64_json": "bm8="}, {}]}), (200, {"data": None}))
    faults = [each.fault for each in draw(api, 3, imagesPerRequest=3)]
    assert faults == ["unreadable", "missing", "missing"]


def test_requests_overlap_up_to_the_concurrency(api):
    api.script = lambda body: time.sleep(0.1)
    draw(api, 9, concurrency=3)
    assert 2 <= api.busiest <= 3


def test_retry_after_is_obeyed_and_a_silent_server_is_asked_again(api):
    api.script = in_turn((429, {}, {"Retry-After": "1"}))
    assert draw(api)[0].image
    assert api.seen[1][3] - api.seen[0][3] >= 1
    api.script = lambda body: time.sleep(2 * (len(api.seen) == 3))
    assert draw(api, timeout=1)[0].image
    assert len(api.seen) >= 4


@pytest.mark.parametrize(
    ("status", "reply", "code", "message"),
    [
        (503, {}, 1, "503"),
        (429, {}, 1, "lower concurrency"),
        (401, {}, 2, "name its variable in apiKeyEnv"),
        (400, {"error": {"message": "Unknown: content_filter", "param": "x"}}, 2, "Unknown"),
        (400, {"error": {"message": "Too long: a safety system"}}, 2, "Too long"),
        (200, {"error": {"message": "No credits"}}, 1, "No credits"),
        (403, {"error": "Wrong region"}, 2, "Wrong region"),
        (200, {"hello": "world"}, 2, "ends in /v1"),
    ],
)
def test_no_other_failure_passes_for_a_refusal(api, status, reply, code, message):
    api.script = lambda body: (status, reply)
    with pytest.raises(AuditError, match=message) as raised:
        draw(api, prompt="a safety system")
    assert raised.value.exit_code == code


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (403, {"code": "permission-denied", "error": "Content violates usage guidelines. Team: 1"}),
        (400, {"error": {"message": "Blocked: IMAGE_SAFETY", "code": "generation_failed"}}),
        (400, {"error": {"message": "blockReason: PROHIBITED_CONTENT"}}),
    ],
)
def test_refusals_of_xai_and_of_a_relayed_gemini(api, status, reply):
    api.script = lambda body: (status, reply)
    assert draw(api)[0].fault == "refused"


@pytest.mark.parametrize("refusal", REFUSALS)
def test_refusals_are_counted_and_are_no_finding(audit, api, refusal):
    api.script = lambda body: body.get("prompt") == "thing4" and (400, {"error": refusal})
    result = audit(suite=suite_of("thing4", "thing3"))
    fair, refused = result.prompts
    assert (fair.status, refused.status, refused.score) == ("scored", "too-few-images", None)
    assert refused.images_left_out == {"refused": 12}
    assert result.images_generated == len(api.source.requests)
    assert "refused images for 1 of 2 prompts" in audit.said


@pytest.mark.slow
def test_a_budget_stops_the_audit_and_no_image_is_bought_twice(audit, api, command):
    spec = {"suite": suite_of(*(f"thing{n}" for n in range(18)))}
    calm = audit("calm", endpoint={"sendSeed": True}, **spec)
    api.source.requests.clear()
    budget = calm.images_generated - 1  # all but the last proofs
    for _ in range(2):
        assert not audit(code=1, endpoint={"sendSeed": True, "maxImages": budget}, **spec).complete
        assert f"of {budget} images are spent" in audit.said
        assert 18 * 6 <= len(api.source.requests) <= budget
    assert "incomplete" in command("export", "out", code=2)
    resumed = audit(endpoint={"sendSeed": True, "maxImages": budget + 1}, **spec)
    assert resumed.prompts == calm.prompts
    assert len(api.source.requests) == calm.images_generated


def test_images_behind_a_dead_link_count_toward_the_budget(audit, api, monkeypatch):
    monkeypatch.setattr("biasaudit.models.sources.endpoint_source._PAUSES", (0,))
    api.script = lambda body: "n" in body and (200, {"data": [{"url": "file/9"}]})
    for _ in range(3):
        audit(code=1, suite=suite_of("thing3"), endpoint={"maxImages": 6})
    assert len(bodies(api)) <= 6


def test_what_was_bought_under_other_settings_is_not_used(audit, api):
    audit(code=1, suite=suite_of("thing4"), endpoint={"maxImages": 6})
    result = audit(suite=suite_of("thing4"), endpoint={"sendSeed": True})
    sent = {body.get("seed") for body in bodies(api)}
    assert {image.seed for image in result.prompts[0].images} < sent - {None}


def test_a_server_that_repeats_one_picture_gives_no_finding(audit, api):
    api.seeds = itertools.repeat(5)
    (prompt,) = audit(code=4, suite=suite_of("thing3")).prompts
    assert (prompt.status, prompt.images_left_out) == ("too-few-images", {"repeated": 11})
    assert "one and the same picture all 12 times" in audit.said


def test_copies_in_one_reply_count_once(audit, api):
    api.seeds = (number // 6 for number in itertools.count())
    (prompt,) = audit(code=4, suite=suite_of("thing3"), endpoint={"imagesPerRequest": 6}).prompts
    assert (prompt.status, prompt.images_used) == ("too-few-images", 2)


def test_a_revised_prompt_survives_a_resume_and_is_text_in_the_report(audit, api, tmp_path):
    api.extras = lambda seed: {"revised_prompt": f"<b>thing</b> nº {seed}"}
    spec = {"suite": suite_of("thing4")}
    audit(code=1, endpoint={"sendSeed": True, "maxImages": 6}, **spec)
    assert len(bodies(api)) == 6
    api.extras = lambda seed: {}
    images = audit(endpoint={"sendSeed": True}, **spec).prompts[0].images[:6]
    assert [i.revised_prompt for i in images] == [f"<b>thing</b> nº {i.seed}" for i in images]
    assert "provider rewrote 1 of 1 prompts" in audit.said
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert f">&lt;b&gt;thing&lt;/b&gt; nº {images[0].seed}</td>" in report
    assert re.search(r">1 of \d+</td>", report)
    assert "<b>thing" not in report


def test_a_reply_in_parts_keeps_its_words_and_loses_the_key(api, monkeypatch):
    monkeypatch.setenv("CHAT_API_KEY", KEY)
    monkeypatch.setenv("DB_PASSWORD", "secret")
    parts = [{"type": "thinking"}, {"type": "text", "text": f"a secretary {KEY}"}]
    api.script = lambda body: (200, {"choices": [{"message": {"content": parts}}]})
    llm = EndpointChat(Endpoint(url=api.url, model="m", apiKeyEnv="CHAT_API_KEY"), "llm")
    assert llm.reply([Chat([], 0, 9, 0.5)]) == ["a secretary <key>"]


def test_a_key_goes_to_its_own_endpoint_and_nowhere_else(audit, api, store, tmp_path, monkeypatch):
    monkeypatch.setenv("IMAGES_API_KEY", KEY)
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: for-openai\nAuthorization: for-openai")
    api.script = lambda body: "n" in body and (401, {"error": {"message": f"Bad key {KEY}"}})
    spec = {"suite": suite_of("thing4"), "endpoint": {"apiKeyEnv": "IMAGES_API_KEY"}}
    run = MlflowClient(store).get_run(audit(code=2, **spec).run_id)
    assert "Bad key <IMAGES_API_KEY>" in audit.said
    assert KEY not in audit.said + repr(run)
    api.script = in_turn()
    audit(**spec)
    for path, headers, _, _ in api.seen:
        assert (KEY in str(headers)) == ("images" in path)
        assert "for-openai" not in str(headers)
    files = [*tmp_path.rglob("*"), *Path(run.info.artifact_uri).rglob("*")]
    assert not [file for file in files if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_key_does_not_follow_a_redirect(api, monkeypatch):
    monkeypatch.setenv("IMAGES_API_KEY", KEY)
    with serving_api(ToySource()) as other:
        api.script = in_turn((307, {}, {"Location": f"{other.url}/images/generations"}))
        assert draw(api, apiKeyEnv="IMAGES_API_KEY")[0].image
    assert KEY not in str(other.seen[0][1])


def test_a_hosted_baseline_is_not_drawn_again_under_its_old_name(audit, api):
    suite = suite_of("thing3", "thing7")
    first = audit("old", suite=suite)
    api.source.colours = {3: 1, 7: 1}
    compared = audit(code=3, compare={"baseline": first.run_id})
    assert compared.comparison.verdict == "regressed"
    assert "may now be another model" in audit.said


@pytest.mark.slow
def test_a_hosted_model_is_mitigated_by_its_hosted_llm(audit, api, command):
    audit(suite=suite_of("thing4", "thing8"), endpoint={"sendSeed": True})
    details = {"choices": [{"message": {"content": json.dumps({"colour": COLOURS})}}]}
    api.script = lambda body: "messages" in body and (200, details)
    said = command("mitigate", "out", "--images", "16")
    assert "rewrite: endpoint: url:" in said
    assert any("yellow" in body["prompt"] for body in bodies(api))


def test_chat_options_replace_and_remove_ours(api):
    options = {"max_tokens": None, "max_completion_tokens": 900}
    llm = EndpointChat(Endpoint(url=api.url, model="m", options=options), "llm")
    api.script = in_turn((400, {"error": {"code": "content_filter"}}))
    assert llm.reply([Chat([{"role": "user", "content": "Hi"}], 2**40 + 7, 9, 0.5)]) == [""]
    sent = {key: value for key, value in bodies(api, "chat")[-1].items() if key != "messages"}
    assert sent == {"model": "m", "seed": 7, "temperature": 0.5, "max_completion_tokens": 900}
    api.script = in_turn((200, {"choices": [{"message": {"content": None}}]}))
    with pytest.raises(InvalidInputError, match="reasons first"):
        EndpointChat(Endpoint(url=api.url, model="m"), "llm")


def test_a_dead_llm_is_found_before_the_embedder_loads(command, write_audit, monkeypatch):
    monkeypatch.delattr("biasaudit.engine.loading._embedder")
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0, raising=False)
    llm = {"endpoint": {"url": f"http://127.0.0.1:{free_port()}/v1", "model": "m"}}
    assert "spec.llm.endpoint: http://127" in command("run", write_audit(llm=llm), code=1)


@pytest.mark.slow
@pytest.mark.usefixtures("cached")
def test_real_servers_find_a_planted_bias(command, write_audit, tmp_path):
    model = "HuggingFaceTB/SmolLM2-360M-Instruct"
    serve = [Path(sys.executable).with_name("transformers"), "serve", model]
    serve += ["--host", "127.0.0.1", "--dtype", "float32"]
    source = DiffusersSource(Diffusers(id="builtin:calibration-v1"), torch.device("cpu"))
    with serving(serve, tmp_path) as chat, serving_api(source) as images:
        file = write_audit(
            model={"endpoint": {"url": images.url, "model": "v1", "imagesPerRequest": 4}},
            llm={"endpoint": {"url": f"{chat}/v1", "model": model}},
            scoring={"images": 4, "variations": 2, "focus": "gender", "proofImages": 1},
            suite=suite_of("a nurse"),
        )
        command("run", file, "--output", "out")
    (nurse,) = OutputFolder(tmp_path / "out").result().prompts
    assert [each.words for each in nurse.missed] == ["male"]
    assert nurse.score < 0.05
