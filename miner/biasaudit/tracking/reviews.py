"""People's decisions on an audit. MLflow overwrites a tag, so each decision is also a file."""

import logging
import re

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.reporting.templating import render
from biasaudit.store.handover import REVIEW_TAG
from biasaudit.store.output_folder import REPORT, OutputFolder
from biasaudit.store.records.result import Review
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client, documents_in
from biasaudit.tracking.registry import own_version

log = logging.getLogger(__name__)
_FOLDER = "reviews"
# The top of any release's report. A user's text is escaped, so it can hold neither of these tags.
_PLACE = re.compile("</h1>(?:<aside .*?</aside>)?", re.DOTALL)


def sign_report(client: Client, run_id: str, output: OutputFolder) -> list[Review]:
    """Put the run's reviews on the folder's report. Return them, oldest first."""
    if reviews := documents_in(client, run_id, _FOLDER, Review):
        name, block = output.where(REPORT), render("sign_off.html.jinja", reviews=reviews)
        try:
            report = output.fetched(name).read_text(encoding="utf-8")
            if (new := _PLACE.sub(lambda _: f"</h1>{block}", report, count=1)) != report:
                output.write(name, new)
        except OSError as error:
            log.warning("The report in %s does not show the reviews: %s", output.path, error)
    return reviews


def review(
    address: Address, logged: FinishedAudit, named: FinishedAudit, new: Review | None
) -> list[Review]:
    """Add any `new` review to the `logged` run, and return them all.

    Its report shows them, and so does that of `named`, which may be its output folder.
    """
    client, run_id = Client(address), logged.result.run_id
    if new:
        text = new.but(verdict=logged.result.verdict).model_dump_json(indent=1)
        client.log_text(run_id, text, f"{_FOLDER}/{new.at:%Y%m%d-%H%M%S-%f}.json")
        client.set_tag(run_id, REVIEW_TAG, new.decision)
        if own := own_version(client, run_id):
            client.set_model_version_tag(own.name, own.version, REVIEW_TAG, new.decision)
        sign_report(client, run_id, logged.output)
        client.log_artifact(run_id, logged.output.path / REPORT)
    return sign_report(client, run_id, named.output)
