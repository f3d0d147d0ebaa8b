"""Connects to MLflow, and turns its failures into ours."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import RunTag

from biasaudit.base.errors import AuditError, InvalidInputError, TrackingError, TrackingRefusedError
from biasaudit.base.redaction import excerpt
from biasaudit.base.wording import printable
from biasaudit.store import handover
from biasaudit.store.output_folder import ANSWERS, D, OutputFolder
from biasaudit.tracking.address import Address, without_login
from biasaudit.tracking.moved import ARTIFACTS, follow_move

MISSING, EXISTS = "RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"
# Other errors may quote the name of a model or an experiment, which can have the first word too.
_NO_REGISTRY = re.compile(r"legacy [a-z ]*registry", re.IGNORECASE)
_REFUSALS = {
    **dict.fromkeys(
        ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"),
        "check the login, and its rights on the experiment and the registered model",
    ),
    "ENDPOINT_NOT_FOUND": handover.TOO_OLD,
    "FEATURE_DISABLED": "check the server's settings, and MLFLOW_WORKSPACE",
}


class Client:
    """MLflow's client, whose calls raise our errors. The caller's global store is never used.

    Audits are registered beside their runs, where every release looks for them. They have no
    weights and no signature, so Unity Catalog would not take them. `of_team`, its registry is that
    of the team's own models, wherever MLflow itself would look for them.
    """

    def __init__(self, address: Address, of_team: bool = False) -> None:
        self.address = address
        with mlflow_errors(address):
            if address.database:
                (_create if address.is_missing else follow_move)(address.database)
            self.mlflow = MlflowClient(address.uri, None if of_team else address.uri)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call: Callable[..., Any] = getattr(self.mlflow, name)
        return mlflow_errors(self.address)(call)


def _create(database: Path) -> None:
    """Create a store atomically. MLflow cannot open one whose tables were only half made."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_name(f".{database.name}.lock")):
        if not database.exists():
            with TemporaryDirectory(prefix=".", dir=database.parent) as scratch:
                MlflowClient(f"sqlite:///{quote(scratch)}/new.db")
                Path(scratch, "new.db").replace(database)


def active_run(client: Client, run_id: str | None) -> Any:
    with tolerating(MISSING):
        if run_id and (run := client.get_run(run_id)).info.lifecycle_stage == "active":
            return run
    return None


def start_run(client: Client, experiment: str, name: str | None, tags: dict[str, str]) -> Any:
    address = client.address
    experiment = handover.experiment_of(experiment, address.namespace)
    if address.namespace:
        tags = tags | {handover.NAMESPACE_TAG: address.namespace}
    if client.get_experiment_by_name(experiment) is None:
        # Beside the database, so that they are found from any working folder.
        location = str(address.database.parent / ARTIFACTS) if address.database else None
        with tolerating(EXISTS):
            client.create_experiment(experiment, location, handover.EXPERIMENT_TAGS)
    experiment_id = client.get_experiment_by_name(experiment).experiment_id
    return client.create_run(experiment_id, tags=tags, run_name=name)


def set_tags(client: Client, run_id: str, tags: dict[str, str]) -> None:
    client.log_batch(run_id, tags=[RunTag(*item) for item in tags.items()])


def log_table(client: Client, run_id: str, table: Mapping[str, Any], path: str) -> None:
    """The UI shows its cells as they are, so none keeps a control character."""

    def shown(cells: Iterable[Any]) -> list[Any]:
        return [printable(each) if isinstance(each, str) else each for each in cells]

    data = [*map(shown, table["data"])]
    client.log_dict(run_id, {"columns": shown(table["columns"]), "data": data}, path)


def download(client: Client, artifact_uri: str, name: str, folder: Path) -> None:
    """Download an artifact to `folder / name`, whole or not at all."""
    file, uri = folder / name, f"{artifact_uri}/{name}"
    with mlflow_errors(client.address):
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder) as scratch:
            got = download_artifacts(uri, dst_path=scratch, tracking_uri=client.address.uri)
            Path(got).replace(file)


def documents_in(client: Client, run_id: str, folder: str, kind: type[D]) -> list[D]:
    """Download and read each file in a folder of the run, in the order of their names."""
    names = sorted(file.path for file in client.list_artifacts(run_id, folder))
    with TemporaryDirectory() as scratch:
        for name in names:
            download(client, client.get_run(run_id).info.artifact_uri, name, Path(scratch))
        return [each for name in names if (each := OutputFolder(Path(scratch)).read(name, kind))]


def exchange_answers(client: Client, run: Any, output: OutputFolder) -> None:
    """Give an audit's run and its folder each the files of answers that only the other has."""
    listed = (each.path for each in client.list_artifacts(run.run_id, ANSWERS))
    theirs = {path for path in listed if path.endswith(".json") and "/." not in path}
    if theirs and not (output.path / ANSWERS).exists():
        download(client, run.artifact_uri, ANSWERS, output.path)
    ours = set(output.answer_files())
    for name in theirs - ours:
        download(client, run.artifact_uri, name, output.path)
    for name in ours - theirs:
        client.log_artifact(run.run_id, output.path / name, ANSWERS)


@contextmanager
def tolerating(code: str) -> Iterator[None]:
    try:
        yield
    except TrackingError as error:
        if getattr(error.__cause__, "error_code", None) != code:
            raise


@contextmanager
def mlflow_errors(address: Address) -> Iterator[None]:
    """Turn any failure into one of ours. Each store and back end raises errors of its own."""
    try:
        yield
    except AuditError:
        raise
    except ImportError as error:
        raise InvalidInputError(
            f"MLflow at {address} needs a library that is not installed ({error}); install it, or "
            "use a server that proxies artifacts"
        ) from error
    except Exception as error:
        if address.uri.startswith("databricks") and _NO_REGISTRY.search(str(error)):
            raise InvalidInputError(
                "Audits are listed in the workspace's model registry, which is turned off. Track "
                "them in another store, with MLFLOW_REGISTRY_URI=databricks-uc for your models"
            ) from error
        without_page = without_login(str(error), address.uri).partition(" Response body: '<")[0]
        cause = excerpt(without_page, 300).rstrip(".")
        if remedy := _REFUSALS.get(getattr(error, "error_code", "")):
            raise TrackingRefusedError(f"MLflow at {address} refused: {cause}; {remedy}") from error
        raise TrackingError(
            f"MLflow at {address} failed: {cause}",
            "Check the server, and --tracking-uri or MLFLOW_TRACKING_URI",
        ) from error
