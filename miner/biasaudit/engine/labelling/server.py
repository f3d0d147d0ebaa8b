"""Serves the labelling page on loopback. No path of a request ever names a file."""

import json
import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from threading import Lock
from urllib.parse import urlsplit

from pydantic import ValidationError

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.engine.labelling.page import Choice, Page
from biasaudit.store.images import UNREADABLE
from biasaudit.tracking.address import UI_HOST

_ASSETS = {"label.html": "text/html", "label.js": "text/javascript", "label.css": "text/css"}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # on any port, as through a tunnel
_NUMBER = re.compile("[0-9]{1,9}")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MOST_BYTES = 1000  # of a request's body
_JPEG, _TEXT = "image/jpeg", "text/plain; charset=utf-8"


class PageServer(ThreadingHTTPServer):
    def __init__(self, page: Page, port: int) -> None:
        try:
            super().__init__((UI_HOST, port), _Handler)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot use port {port} ({error.strerror}); choose another --port"
            ) from error
        self.page, self.url = page, f"http://{UI_HOST}:{self.server_port}/"
        self.lock = Lock()
        """Held while a request reads or writes answers."""


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        try:
            status, kind, content = self._reply()
        except (InvalidInputError, ValidationError) as error:
            status, kind, content = HTTPStatus.BAD_REQUEST, _TEXT, str(error).encode()
        except (AuditError, *UNREADABLE) as error:
            status, kind, content = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, str(error).encode()
        self.send_response(status)
        kept = "private, max-age=3600" if kind == _JPEG else "no-store"
        own = {"Content-Type": kind, "Content-Length": str(len(content)), "Cache-Control": kept}
        for header in (_HEADERS | own).items():
            self.send_header(*header)
        with suppress(ConnectionError):  # a browser drops the pictures that it no longer needs
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def _reply(self) -> tuple[HTTPStatus, str, bytes]:
        page, host = self.server.page, self.headers["Host"] or ""
        is_foreign = self.command == "POST" and self.headers["Origin"] != f"http://{host}"
        if is_foreign or not _OWN_HOST.fullmatch(host):
            return HTTPStatus.FORBIDDEN, _TEXT, b"Only the page itself may ask this"
        length = self.headers.get("Content-Length", "0")
        if not (_NUMBER.fullmatch(length) and int(length) <= _MOST_BYTES):
            raise InvalidInputError("The request is too long")
        body, path = self.rfile.read(int(length)), urlsplit(self.path).path[1:] or "label.html"
        match self.command, *path.split("/"):
            case "GET", name if name in _ASSETS:
                asset = files("biasaudit.reporting") / "templates" / name
                return HTTPStatus.OK, f"{_ASSETS[name]}; charset=utf-8", asset.read_bytes()
            case "GET", ("small" | "full") as size, key, row if _NUMBER.fullmatch(row):
                return HTTPStatus.OK, _JPEG, page.picture(key, int(row), size == "full")
            case "GET", "counts":
                work = page.overview
            case "GET", ("correct" | "verify") as mode, key:
                work = partial(page.view, key, mode == "verify")
            case "POST", "answer":
                work = partial(page.answer, Choice.model_validate_json(body))
            case "POST", "undo", ("correct" | "verify") as mode, key:
                work = partial(page.undo, key, mode == "verify")
            case "POST", "publish":
                work = page.publish
            case _:
                return HTTPStatus.NOT_FOUND, _TEXT, b"There is no such page"
        with self.server.lock:
            return HTTPStatus.OK, "application/json", json.dumps(work()).encode()

    def log_message(self, format: str, *args: object) -> None:
        """Requests are of no interest to whoever labels."""
