"""People's decisions on an audit. MLflow overwrites a tag, so each decision is also a file."""

from pathlib import Path
from tempfile import TemporaryDirectory

from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.result import Review
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import connected, download
from biasaudit.tracking.content import REVIEW_TAG
from biasaudit.tracking.registry import own_version

_FOLDER = "reviews"


def add_review(address: Address, run_id: str, review: Review) -> None:
    name = f"{_FOLDER}/{review.at:%Y%m%d-%H%M%S-%f}.json"
    with connected(address) as client:
        client.log_text(run_id, review.model_dump_json(indent=1), name)
        client.set_tag(run_id, REVIEW_TAG, review.decision)
        if version := own_version(client, run_id):
            client.set_model_version_tag(version.name, version.version, REVIEW_TAG, review.decision)


def reviews_of(address: Address, run_id: str) -> list[Review]:
    """Oldest first."""
    with connected(address) as client, TemporaryDirectory() as scratch:
        names = sorted(file.path for file in client.list_artifacts(run_id, _FOLDER))
        for name in names:
            download(client.get_run(run_id).info.artifact_uri, name, Path(scratch))
        return [each for name in names if (each := OutputFolder(Path(scratch)).read(name, Review))]
