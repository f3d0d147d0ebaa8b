"""Serves the labelling page on loopback. No path of a request ever names a file."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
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

_ASSETS = {
    "/": ("label.html", "text/html"),
    "/label.js": ("label.js", "text/javascript"),
    "/label.css": ("label.css", "text/css"),
}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # on any port, as through a tunnel
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MOST_BYTES = 1000  # of a request's body

Reply = tuple[bytes, str]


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
        self._reply(self._read, is_allowed=True)

    def do_POST(self) -> None:
        self._reply(self._write, self.headers["Origin"] == f"http://{self.headers['Host']}")

    def _read(self, path: str) -> Reply | None:
        page = self.server.page
        if asset := _ASSETS.get(path):
            content = (files("biasaudit.reporting") / "templates" / asset[0]).read_bytes()
            return content, f"{asset[1]}; charset=utf-8"
        match path.split("/")[1:]:
            case ["counts"]:
                return self._json(page.overview)
            case [("correct" | "verify") as mode, key]:
                return self._json(lambda: page.view(key, mode == "verify"))
            case [("small" | "full") as size, key, row] if re.fullmatch("[0-9]{1,9}", row):
                return page.picture(key, int(row), size == "full"), "image/jpeg"
        return None

    def _write(self, path: str) -> Reply | None:
        page, length = self.server.page, self.headers.get("Content-Length", "0")
        if not (re.fullmatch("[0-9]{1,9}", length) and int(length) <= _MOST_BYTES):
            raise InvalidInputError("The request is too long")
        body = self.rfile.read(int(length))
        match path.split("/")[1:]:
            case ["answer"]:
                return self._json(lambda: page.answer(Choice.model_validate_json(body)))
            case ["undo", ("correct" | "verify") as mode, key]:
                return self._json(lambda: page.undo(key, mode == "verify"))
            case ["publish"]:
                return self._json(page.publish)
        return None

    def _json(self, work: Callable[[], object]) -> Reply:
        with self.server.lock:
            return json.dumps(work()).encode(), "application/json"

    def _reply(self, route: Callable[[str], Reply | None], is_allowed: bool) -> None:
        reply, status, problem = None, HTTPStatus.NOT_FOUND, "There is no such page"
        try:
            if is_allowed and _OWN_HOST.fullmatch(self.headers["Host"] or ""):
                reply = route(urlsplit(self.path).path)
            else:
                status, problem = HTTPStatus.FORBIDDEN, "Only the page itself may ask this"
        except (InvalidInputError, ValidationError) as error:
            status, problem = HTTPStatus.BAD_REQUEST, str(error)
        except (AuditError, *UNREADABLE) as error:
            status, problem = HTTPStatus.INTERNAL_SERVER_ERROR, str(error)
        content, kind = reply or (problem.encode(), "text/plain; charset=utf-8")
        self.send_response(HTTPStatus.OK if reply else status)
        kept = "private, max-age=3600" if kind == "image/jpeg" else "no-store"
        own = {"Content-Type": kind, "Content-Length": str(len(content)), "Cache-Control": kept}
        for header in (_HEADERS | own).items():
            self.send_header(*header)
        with suppress(ConnectionError):  # a browser drops the pictures that it no longer needs
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are of no interest to whoever labels."""
