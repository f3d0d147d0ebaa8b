"""People's decisions on an audit. MLflow overwrites a tag, so each decision is also a file."""

from biasaudit.store.handover import REVIEW_TAG
from biasaudit.store.records.result import Review
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import connected, documents_in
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
    """Return the run's reviews, oldest first."""
    with connected(address) as client:
        return documents_in(client, run_id, _FOLDER, Review)
