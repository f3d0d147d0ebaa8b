"""A run that is no audit: it sums up trials, probes or several audits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlflow.entities import Metric

from biasaudit.reporting.captions import Table
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.trials import Probes, Trials
from biasaudit.tracking import content
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import Client, active_run, log_table, set_tags, start_run
from biasaudit.tracking.links import file_link


@dataclass(frozen=True)
class Summary:
    """What a summary run holds. `note` is shown as Markdown, so a user's text in it is escaped."""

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
    run = active_run(client := Client(address), record.run_id)
    run = run or start_run(client, summary.experiment, summary.name, {})
    record.run_id = run.info.run_id
    output.write(name, record)
    client.log_artifact(record.run_id, output.path / name)
    return fill_run(client, run, summary)


def fill_run(client: Client, run: Any, summary: Summary) -> str:
    """Log a summary to its run, and return the page that it opens on."""
    run_id = run.info.run_id
    for file, text in summary.files.items():
        client.log_text(run_id, text, file)
    for file, (columns, rows) in summary.tables.items():
        log_table(client, run_id, {"columns": columns, "data": rows}, file)
    now = time.time_ns() // 1_000_000
    changed = (each for each in summary.metrics.items() if each not in run.data.metrics.items())
    client.log_batch(run_id, metrics=[Metric(key, value, now, 0) for key, value in changed])
    tables = content.tables_tag([*summary.tables])
    set_tags(client, run_id, {content.TABLES_TAG: tables, content.NOTE_TAG: summary.note})
    for child in summary.children:
        client.set_tag(child, "mlflow.parentRunId", run_id)
    client.set_terminated(run_id, "FINISHED")
    return file_link(run, summary.opens_on)
