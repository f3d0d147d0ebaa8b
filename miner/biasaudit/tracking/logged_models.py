"""Finds and downloads the models in a store. MLflow's own calls would ask its global store."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlsplit

from mlflow.artifacts import download_artifacts
from mlflow.store.artifact.utils.models import get_model_name_and_version
from mlflow.utils.file_utils import local_file_uri_to_path

from biasaudit.base.errors import InvalidInputError, NoSuchModelError, TrackingError
from biasaudit.base.redaction import excerpt
from biasaudit.spec.sources import Logged
from biasaudit.store.handover import NAMESPACE_TAG
from biasaudit.tracking.address import Address, without_login
from biasaudit.tracking.client import MISSING, Client, mlflow_errors
from biasaudit.tracking.registry import holder_of, logged_models

log = logging.getLogger(__name__)
_NOT_THERE = (MISSING, "INVALID_PARAMETER_VALUE")  # the latter is its answer for an alias
_IN_UNITY_CATALOG = re.compile(r"models:/(?:m-\w+|[^./@]+\.[^./@]+\.[^./@]+(?:/\d+|@[^/]+))")


class LoggedModels:
    """What it downloads goes into `scratch`."""

    def __init__(self, address: Address, scratch: Path) -> None:
        self._address, self._client, self._scratch = address, Client(address, of_team=True), scratch
        self._registry: str = self._client.mlflow._registry_uri
        self.is_unity_catalog = self._registry.startswith(("databricks-uc", "uc:"))
        self._folders: dict[str, Path] = {}

    def pinned(self, uri: str, field: str) -> str:
        """Return the URI with a version's number in place of an alias, a stage or `latest`."""
        with self._finding(uri, field):
            if uri.startswith("models:/"):
                if self.is_unity_catalog and not _IN_UNITY_CATALOG.fullmatch(uri):
                    raise InvalidInputError(
                        f"{field}: Unity Catalog takes models:/CATALOG.SCHEMA.NAME, then /NUMBER "
                        "or @ALIAS. For the legacy registry, set MLFLOW_REGISTRY_URI=databricks"
                    )
                named = get_model_name_and_version(self._client.mlflow, uri)
                uri = "models:/" + "/".join(map(str, named))
            self._location(uri)
        return uri

    def owner(self, name: str) -> str | None:
        """In a cluster, return the one namespace that may mark this registered model, if any."""
        if not (address := self._address).namespace:
            return None
        tagged: str | None = self._client.get_registered_model(name).tags.get(NAMESPACE_TAG)
        return address.model_owner or tagged or address.only_namespace

    def holder(self, logged: Logged | None) -> str | None:
        return holder_of(self._client, logged)

    def fetch(self, uri: str) -> Path:
        if uri not in self._folders:
            with self._finding(uri, "spec.model.mlflow.uri"):
                self._folders[uri] = self._download(self._location(uri), uri)
        return self._folders[uri]

    def _download(self, location: str, uri: str) -> Path:
        parts, own = urlsplit(location), urlsplit(self._address.uri).hostname
        gets_login = parts.scheme in ("http", "https", "mlflow-artifacts")
        if self._address.namespace and gets_login and parts.hostname not in (None, own):
            raise InvalidInputError(
                f"{uri} leads to {parts.hostname}, which would be sent this cluster's MLflow "
                "login; log the model to the tracking server or to a bucket"
            )
        if parts.scheme in ("", "file"):
            folder = Path(local_file_uri_to_path(location))
        else:
            log.info("Downloading %s from MLflow", uri)
            self._scratch.mkdir(exist_ok=True)
            target, store = mkdtemp(dir=self._scratch), self._address.uri
            stores = {"tracking_uri": store, "registry_uri": self._registry}
            folder = Path(download_artifacts(location, dst_path=target, **stores))
        if not folder.is_dir():
            raise NoSuchModelError(f"{uri} leads to {location}, which is no folder of files")
        return folder

    def _location(self, uri: str) -> str:
        """Follow a URI to where the files are stored."""
        client = self._client
        if uri.startswith("models:/"):
            if len(named := get_model_name_and_version(client.mlflow, uri)) == 1:
                return str(client.get_logged_model(*named).artifact_location)
            if self._registry.startswith(("databricks", "uc:")):  # which give out the credentials
                client.get_model_version(*named)
                return uri
            return self._location(client.get_model_version_download_uri(*named))
        if not uri.startswith("runs:/"):
            return uri
        run_id, _, path = uri.removeprefix("runs:/").partition("/")
        run, (name, slash, rest) = client.get_run(run_id).info, path.partition("/")
        # A model that a run logged is kept apart from its files, and is found by its name.
        models = logged_models(client, run.experiment_id, run_id, name)
        if newest := next(models, None):
            return f"{newest.artifact_location}{slash}{rest}"
        return f"{run.artifact_uri}/{path}"

    @contextmanager
    def _finding(self, uri: str, field: str) -> Iterator[None]:
        try:
            with mlflow_errors(self._address):
                yield
        except TrackingError as error:
            cause, code = str(error.__cause__), getattr(error.__cause__, "error_code", None)
            if code not in _NOT_THERE and "No versions of" not in cause:
                raise
            store = self._registry if uri.startswith("models:/") else self._address.uri
            raise NoSuchModelError(
                f"{field}: {without_login(store, store)} has no {uri} ({excerpt(cause, 200)})",
                "Check the name, and --tracking-uri or MLFLOW_TRACKING_URI",
            ) from error
