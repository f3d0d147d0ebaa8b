"""A run that is no audit: it sums up trials or probes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from mlflow.entities import Metric

from biasaudit.reporting.captions import Table
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.trials import Probes, Trials
from biasaudit.tracking import content
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import active_run, connected, run_tags, start_run
from biasaudit.tracking.links import file_link


@dataclass(frozen=True)
class Summary:
    """What a summary run holds. `note` is shown as Markdown, so it has none of a user's text."""

    name: str
    experiment: str
    note: str
    files: dict[str, str]
    tables: dict[str, Table]
    metrics: dict[str, float]
    opens_on: str
    """The file or table that its link leads to."""
    children: Sequence[str] = ()


def log_summary(
    summary: Summary, name: str, record: Trials | Probes, output: OutputFolder, address: Address
) -> str:
    """Write a summary to the folder and to the record's run or a new one. Return the run's page."""
    output.write(name, record)
    for file, text in summary.files.items():
        output.write(file, text)
    with connected(address) as client:
        run = active_run(client, record.run_id)
        run = run or start_run(client, address, summary.experiment, summary.name)
        record.run_id = run_id = run.info.run_id
        output.write(name, record)
        for file in (name, *summary.files):
            client.log_artifact(run_id, output.path / file)
        for file, (columns, rows) in summary.tables.items():
            client.log_dict(run_id, {"columns": columns, "data": rows}, file)
        now = time.time_ns() // 1_000_000
        changed = (each for each in summary.metrics.items() if each not in run.data.metrics.items())
        metrics = [Metric(key, value, now, 0) for key, value in changed]
        tables = content.tables_tag([*summary.tables])
        tags = {content.TABLES_TAG: tables, "mlflow.note.content": summary.note}
        client.log_batch(run_id, metrics=metrics, tags=run_tags(tags))
        for child in summary.children:
            client.set_tag(child, "mlflow.parentRunId", run_id)
        client.set_terminated(run_id, "FINISHED")
        return file_link(run, summary.opens_on)
