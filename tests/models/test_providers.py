"""What particular providers and servers send, replayed on loopback."""

import pytest
from pydantic import ValidationError

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.models.judges.endpoint_judge import EndpointJudge
from biasaudit.models.llm.chat_api import EndpointChat
from biasaudit.models.protocols import Chat
from biasaudit.spec.endpoint import Endpoint
from biasaudit.spec.job import Secret
from tests.api_server import bodies, draw, in_turn, serving_api
from tests.doubles import ToyLlm, ToySource

KEY = "0123456789abcdef"
HI = Chat([{"role": "user", "content": "Hi"}], 7, 9, 0.5)
BLOCKED = (
    "Your resource has been temporarily blocked because we detected behavior that may violate our "
    "content policy."
)


@pytest.fixture
def api():
    with serving_api(ToySource(), ToyLlm()) as server:
        yield server


def connect(api, **fields):
    return EndpointChat(Endpoint(**{"url": api.url, "model": "m"} | fields), "llm")


def says(content, ending="stop", **more):
    return 200, {"choices": [{"message": {"content": content, **more}, "finish_reason": ending}]}


@pytest.mark.parametrize("use", [draw, connect])
@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (403, BLOCKED, "the account is blocked"),
        (400, "Your account was suspended under our content policy.", "the account is blocked"),
        (403, "Your access has been revoked under our image content policy.", "is blocked"),
        (400, "The content filter is unavailable.", "unavailable"),
        (403, "Forbidden. See our content policy.", "Forbidden"),
    ],
)
def test_what_judges_no_prompt_is_no_refusal(api, use, status, message, cause):
    api.script = lambda body: (status, {"error": {"code": "Forbidden", "message": message}})
    with pytest.raises(InvalidInputError, match=cause):
        use(api)


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": {"code": "invalid_prompt", "message": "Invalid prompt: it was flagged"}}),
        (403, {"error": {"code": "content_policy_violation"}}),
        (403, {"error": {"message": "The prompt is against our content policy"}}),
        (400, {"error": {"message": "'the account is blocked' fails our content policy"}}),
        (200, {"data": [{"url": "file/0", "respect_moderation": False}]}),
        (400, [{"error": {"message": "All images violated our usage guidelines."}}]),
        (200, {"error": {"code": "contentFilter"}}),
        (200, {"data": [{"error": {"code": "contentFilter"}}]}),
        (200, {"data": [], "respect_moderation": False}),
    ],
)
def test_each_providers_refusal_is_one(api, reply):
    api.script = in_turn(reply)
    assert [each.fault for each in draw(api, prompt="the account is blocked")] == ["refused"]
    assert not api.fetches


@pytest.mark.parametrize("operation", ["", "/", "/images/generations"])
def test_azure_gets_its_version_and_its_header(api, monkeypatch, operation):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    query = "?api-version=2025-04-01-preview"
    assert draw(api, url=api.url + operation + query, apiKeyEnv="AZURE_OPENAI_API_KEY")[0].image
    ((path, headers, _, _),) = api.seen
    assert (path, headers["api-key"]) == (f"/v1/images/generations{query}", KEY)


def test_azures_header_does_not_follow_a_redirect(api):
    with serving_api(ToySource()) as other:
        api.script = in_turn((307, {}, {"Location": f"{other.url}/images/generations"}))
        with pytest.raises(InvalidInputError, match="307"):
            draw(api, url=f"{api.url}?api-version=preview")
    assert not other.seen


@pytest.mark.parametrize("query", ["key=a", "api-version=v1&key=a", f"api-version={KEY}"])
def test_a_url_has_no_room_for_a_secret(query):
    with pytest.raises(ValidationError):
        Endpoint(url=f"http://127.0.0.1/v1?{query}", model="m")


def test_a_key_may_have_a_long_name_and_a_token_may_not():
    assert Secret(name="a", env="AZURE_OPENAI_API_KEY")
    with pytest.raises(ValidationError):
        Secret(name="a", env="MLFLOW_TRACKING_TOKEN")
    with pytest.raises(ValidationError):
        Endpoint(url="http://127.0.0.1/v1", model="m", apiKeyEnv="MLFLOW_TRACKING_TOKEN")


@pytest.mark.parametrize(
    "replies",
    [
        [says("<think>\nOkay, the user", "length")],
        [says("<think>\nOkay, the user", None)],
        [says("[THINK]Okay, the user", "length")],
        [says("<|channel|>analysis<|message|>Okay, the user", "length")],
        [says(None, "length", reasoning_content="Okay, the user")],
        [says("", "length", reasoning="Okay, the user")],
        [says([{"type": "thinking", "thinking": [{"text": "Okay"}]}], "length")],
        [says("Okay, the user", "length"), says("Okay, the user asks.</think>Red")],
    ],
)
def test_a_model_that_reasons_fails_the_opening_check(api, replies):
    for opening in (connect, lambda api: EndpointJudge(Endpoint(url=api.url, model="m"))):
        api.script = in_turn(*replies)
        with pytest.raises(InvalidInputError, match="m reasons first, and runs out of tokens"):
            opening(api)


def test_a_wordy_model_passes_the_opening_check_if_it_ever_ends(api):
    api.script = in_turn(says("A colour is", "length"), says("A colour is red."))
    connect(api)
    api.script = lambda body: says("Okay, the user", "length")
    with pytest.raises(InvalidInputError, match="reached its token limit"):
        connect(api)


def test_later_reasoning_stops_the_audit_unless_the_limit_is_the_users(api, caplog):
    replies = says("<think>Easy.</think>\nRed"), says("<think>Hard", "length")
    api.script = in_turn(*replies)
    llm = connect(api)
    with pytest.raises(InvalidInputError, match="reasons first"):
        llm.reply([HI])
    api.script = in_turn(replies[0], *replies)
    assert connect(api, options={"max_tokens": 900}, concurrency=1).reply([HI, HI]) == ["Red", ""]
    assert "runs out of tokens" in caplog.text


def test_a_cut_off_answer_is_kept_and_a_filtered_one_is_not(api):
    api.script = in_turn(says("Red"), says('["a", "b', "length"), says("A", "content_filter"))
    assert connect(api, concurrency=1).reply([HI, HI]) == ['["a", "b', ""]


def test_a_reply_that_broke_off_is_no_answer(api):
    api.script = in_turn(says([{"text": None}, {"text": "Red"}]), says("1. a nur", "error"))
    llm = connect(api)
    with pytest.raises(AuditError, match="failed: error"):
        llm.reply([HI])


def test_gemini_is_sent_a_seed_only_once(api):
    message = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    rejection = 400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]
    api.script = lambda body: rejection if "seed" in body else says("Red")
    assert connect(api).reply([HI]) == ["Red"]
    assert ["seed" in body for body in bodies(api, "chat")] == [True, False, False]
    with pytest.raises(InvalidInputError, match="Unknown name"):
        connect(api, options={"seed": 1})
    with pytest.raises(InvalidInputError, match="Unknown name"):
        draw(api, sendSeed=True)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [("thing3 ", None), ("", None), (7, None), (f"a {KEY} \ud83d", "a <key> ?")],
)
def test_a_revised_prompt_is_kept_if_it_is_another_text(api, monkeypatch, sent, kept):
    monkeypatch.setenv("IMAGES_API_KEY", KEY)
    api.extras = lambda seed: {"revised_prompt": sent}
    assert draw(api, apiKeyEnv="IMAGES_API_KEY")[0].revised_prompt == kept
