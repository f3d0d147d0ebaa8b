"""Where the tracking store is, and how to link to it. Imports no MLflow."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from biasaudit.base.errors import InvalidInputError

DEFAULT_URI = "sqlite:///mlflow.db"
UI_HOST, UI_PORT = "127.0.0.1", 5000
_SQLITE = "sqlite:///"


def without_login(text: str, uri: str) -> str:
    credentials, at, _ = urlsplit(uri).netloc.rpartition("@")
    return text.replace(credentials + at, "") if at else text


@dataclass(frozen=True)
class Address:
    uri: str
    namespace: str | None = None
    """In a cluster, the one whose part of the store is used."""
    model_owner: str | None = None
    only_namespace: str | None = None
    """These two are as in the pod's `Assignment`."""

    def __post_init__(self) -> None:
        scheme = urlsplit(self.uri).scheme
        if scheme == "file" or (not scheme and self.uri != "databricks"):
            raise InvalidInputError(
                f"The tracking URI {self.uri!r} is a plain path, which MLflow no longer takes; use "
                "sqlite:///PATH/mlflow.db or http://HOST:PORT"
            )

    @property
    def database(self) -> Path | None:
        if not self.uri.startswith(_SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(_SQLITE).partition("?")[0])).absolute()

    @property
    def is_missing(self) -> bool:
        """Whether it is a local store that has not been made yet."""
        return bool(self.database and not self.database.exists())

    @property
    def is_server(self) -> bool:
        return urlsplit(self.uri).scheme in ("http", "https")

    def __str__(self) -> str:
        return without_login(self.uri, self.uri)

    @property
    def _port_file(self) -> Path | None:
        return self.database and self.database.with_name(f".{self.database.name}.port")

    @property
    def port(self) -> int:
        """The port on which `biasaudit ui` last served this store, so that links lead there."""
        with suppress(OSError, ValueError):
            if self._port_file:
                return int(self._port_file.read_text())
        return UI_PORT

    def remember_port(self, port: int) -> None:
        with suppress(OSError):  # a store may be read-only
            if self._port_file and port != self.port:
                self._port_file.write_text(str(port))

    @property
    def ui(self) -> str:
        return str(self).rstrip("/") if self.is_server else f"http://{UI_HOST}:{self.port}"
