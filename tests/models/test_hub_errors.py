"""What users are told when a Hub, here a mock on loopback, will not give a model."""

import errno
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import hf_hub_download

from biasaudit.base.errors import AuditError
from biasaudit.models.weights import loading, revision_of
from biasaudit.spec.section import Pretrained

ANSWERS = {"gated": (401, "GatedRepo"), "absent": (404, "RepoNotFound"), "blocked": (403, "")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, code = ANSWERS[self.path.split("/")[2]]
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.end_headers()


@pytest.mark.parametrize(
    ("name", "exit_code", "advice"),
    [("gated", 2, "accept its licence"), ("absent", 2, "spelling"), ("blocked", 1, "not cached")],
)
def test_a_refusal_names_the_field_and_the_remedy(name, exit_code, advice, monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(hf_hub_download, endpoint=endpoint, cache_dir=tmp_path, token=False)
        monkeypatch.setattr("biasaudit.models.weights.hf_hub_download", download)
        with pytest.raises(AuditError, match=f"the.field: .*{advice}") as caught:
            revision_of(Pretrained(id=f"org/{name}"), "the.field")
        server.shutdown()
    assert caught.value.exit_code == exit_code


@pytest.mark.parametrize(
    ("cause", "exit_code"), [(OSError(errno.ENOSPC, "disk full"), 1), (ValueError("bad header"), 2)]
)
def test_only_what_cannot_pass_is_invalid_input(cause, exit_code):
    with (
        pytest.raises(AuditError, match="cannot load org/model") as caught,
        loading("f", "org/model"),
    ):
        raise OSError("wrapped by a loader") from cause
    assert caught.value.exit_code == exit_code
