"""Finds a cluster audit's run, and fills an empty output folder from it."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from biasaudit.errors import InvalidInputError, TrackingError
from biasaudit.handover import UID_TAG
from biasaudit.output import MANIFEST, OutputFolder, manifest_differences
from biasaudit.records import Manifest, Stage, Step
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import connect, download, talking
from biasaudit.tracking.content import MANIFESTS


def find_run(address: Address, experiment_name: str, uid: str) -> str:
    """The operator makes the run, so that pods which start together cannot make one each."""
    with talking(address):
        client = connect(address)
        experiment = client.get_experiment_by_name(experiment_name)
        runs = experiment and client.search_runs(
            [experiment.experiment_id],
            f"tags.`{UID_TAG}` = '{uid}'",
            max_results=1,
            order_by=["attributes.start_time ASC"],
        )
    if not runs:
        raise TrackingError(f"The operator has not yet made this audit's run at {address}")
    return str(runs[0].info.run_id)


def restore(
    address: Address,
    run_id: str,
    output: OutputFolder,
    steps: Sequence[Step],
    stages: Sequence[Stage],
) -> None:
    """Fetch the manifest, and what is finished of `steps` and `stages`. Images stay in MLflow."""
    if (output.path / MANIFEST).exists():
        return
    with talking(address):
        client = connect(address)
        root = client.get_run(run_id).info.artifact_uri
        manifest = _agreed_manifest(
            root, [f.path for f in client.list_artifacts(run_id, MANIFESTS)]
        )
        if manifest is None:
            return
        wanted = {output.record_name(step) for step in steps}
        whole = {f"records/{stage}" for stage in stages}
        finished = [
            file.path
            for folder in whole | {str(PurePosixPath(name).parent) for name in wanted}
            for file in client.list_artifacts(run_id, folder)
            if folder in whole or file.path in wanted
        ]
        for name in finished:
            download(root, name, output.path)
    manifest.run_id = run_id
    manifest.mirrored = [name.removeprefix("records/").removesuffix(".json") for name in finished]
    output.write(MANIFEST, manifest)


def _agreed_manifest(root: str, names: list[str]) -> Manifest | None:
    """Each pod loads the models for itself, and findings on different weights must not merge."""
    with TemporaryDirectory() as scratch:
        for name in names:
            download(root, name, Path(scratch))
        fetched = OutputFolder(Path(scratch))
        manifests = [each for name in names if (each := fetched.read(name, Manifest))]
    for other in manifests[1:]:
        if changed := manifest_differences(manifests[0], other):
            raise InvalidInputError(
                f"The audit's pods differ in {', '.join(changed)}, which changed while they ran; "
                "pin it, and create the audit again"
            )
    return next(iter(manifests), None)
