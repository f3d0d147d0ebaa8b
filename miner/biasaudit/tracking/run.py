"""One audit's MLflow run. Every upload can be repeated without doubling anything."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from mlflow.entities import Dataset, DatasetInput, Metric, Param
from mlflow.utils.file_utils import local_file_uri_to_path

from biasaudit.base.errors import AuditError, TrackingError
from biasaudit.base.redaction import redact
from biasaudit.base.wording import printable
from biasaudit.reporting.sheets import contact_sheet, none_sheet, proofs_sheet
from biasaudit.spec.audit import BiasAudit
from biasaudit.store import handover
from biasaudit.store.output_folder import (
    COST,
    FINAL_FILES,
    NO_IMAGE,
    REPORT,
    OutputFolder,
    labelled_in,
)
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.tracking import client, content
from biasaudit.tracking.address import Address
from biasaudit.tracking.answers import exchange_answers
from biasaudit.tracking.client import MISSING, mlflow_errors, run_tags, tolerating
from biasaudit.tracking.links import Links, file_link, links_to
from biasaudit.tracking.note import model_note, note, run_name
from biasaudit.tracking.registry import Registry
from biasaudit.tracking.restore import RESUME_TAGS
from biasaudit.tracking.reviews import sign_report
from biasaudit.tracking.survey_content import SURVEY_TABLE, survey_metrics, survey_tables

# Nearly all of a run's bytes. Other files are copied, since a reader is more likely to edit them.
_LINKED = ("images/", "sheets/")
_ANSWERS_TAG = "biasaudit.answers"


def is_finished(address: Address, run_id: str) -> bool:
    """Whether this store has the run, and all of it. A local store is not created to find out."""
    if address.database and not address.database.exists():
        return False
    with client.connected(address) as store:
        run = client.active_run(store, run_id)
    return bool(run and run.data.tags.get(handover.COMPLETE_TAG) == "true")


class TrackedRun:
    """Reopens the given run, or starts one if this store does not have it. Both get the tags."""

    def __init__(
        self,
        address: Address,
        audit: BiasAudit,
        output: OutputFolder,
        run_id: str | None,
        tags: dict[str, str],
    ) -> None:
        self._address = address
        self._audit = audit
        self._output = output
        self._tags = tags
        with mlflow_errors(self._address):
            self._client = client.connect(address)
            run = client.active_run(self._client, run_id) or client.start_run(
                self._client, address, audit.spec.tracking.experiment, audit.metadata.name, tags
            )
        self._info, self._report_link = run.info, file_link(run, REPORT)
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.finished: bool = run.info.status == "FINISHED"
        self.answers = int(run.data.tags.get(_ANSWERS_TAG, 0))
        """How many of people's answers its result has."""
        self._artifact_uri: str = run.info.artifact_uri
        is_local = urlsplit(self._artifact_uri).scheme in ("", "file")
        path = Path(local_file_uri_to_path(self._artifact_uri))
        self._local_artifacts = OutputFolder(path) if is_local else None
        self._registry = Registry(self._client, run, audit.spec, address)
        self.url = handover.run_url(address.ui, run.info.experiment_id, self.id)

    def open(self, manifest: Manifest) -> None:
        """Mark it running and upload the spec, which also proves that artifacts can be stored."""
        with mlflow_errors(self._address):
            if self._address.is_server and self._local_artifacts:
                raise AuditError(
                    f"MLflow at {self._address} keeps this experiment's artifacts at a local path, "
                    "so images would never reach it; start it with --serve-artifacts and name a "
                    "new spec.tracking.experiment"
                )
            # An old server would otherwise refuse only the last call of the audit.
            self._client.search_logged_models([self.experiment_id], max_results=1)
            self._client.update_run(self.id, "RUNNING")
            params = [Param(*item) for item in content.parameters(self._audit.spec).items()]
            tags = run_tags(self._tags | {handover.COMPLETE_TAG: "false"})
            self._client.log_batch(self.id, params=params, tags=tags)
            spec = yaml.safe_dump(manifest.audit, sort_keys=False, allow_unicode=True)
            self._client.log_text(self.id, spec, "audit.yaml")
            self._client.log_image(self.id, none_sheet(), NO_IMAGE)
            for name, source in manifest.templates.items():
                self._client.log_text(self.id, source, f"templates/{name}.jinja")

    def log_manifest(self, manifest: Manifest, shard: str) -> None:
        provenance = manifest.provenance
        if not provenance:  # a shard with nothing to do loads no model
            return
        models = provenance["models"].items()
        tags = {f"biasaudit.{role}_revision": model["revision"] for role, model in models}
        tags["biasaudit.device"] = provenance["device"]
        with mlflow_errors(self._address):
            stored = manifest.model_dump_json(indent=1)
            self._client.log_text(self.id, stored, f"{content.MANIFESTS}/{shard}.json")
            self._client.log_dict(self.id, provenance, "provenance.json")
            self._client.log_batch(self.id, tags=run_tags(tags))

    def log_progress(self, shard: str, report: handover.Report) -> None:
        with mlflow_errors(self._address):
            self._client.set_tag(self.id, handover.PROGRESS_TAGS + shard, report.model_dump_json())
            self._client.update_run(self.id, "RUNNING")  # another shard may have closed it

    def log_step(self, record: StepRecord) -> None:
        """Upload a step. Its record goes after its files, so a step with a record is complete.

        Metrics cannot be replaced, so they follow the record: a step without one may be done again.
        """
        step, folder = record.step, self._output.path
        files = self._replies(step) + ([record.part.labels] if record.part else [])
        sides = (side for each in record.words or () for side in (each.before, each.after))
        files += (i.file for side in sides for i in (*side.showing, *side.others) if i.file)
        for each in record.evaluations:
            own = content.sheet_path(step, each)
            sheets = {} if own == NO_IMAGE else {own: contact_sheet(each, folder)}
            if path := content.proofs_path(step, each):
                sheets[path] = proofs_sheet(each, folder)
            for path, sheet in sheets.items():
                self._output.save_image(path, sheet)
                files.append(path)
            if not step.traits.searching or self._audit.spec.tracking.images == "all":
                files += [image.file for image in each.all_images if image.file]
            files += filter(None, [each.labels_file])
            files += (t.sheet for t in (each.survey.attributes.values() if each.survey else ()))
        with mlflow_errors(self._address):
            if self._audit.spec.tracking.images == "all":
                files += self._surveyed_images(record)
            self.upload([file for file in files if file != NO_IMAGE])
            if record.has_table:
                self._log_table(record)
            self.upload([self._output.record_name(step)])
            self._log_generations([record])

    def _surveyed_images(self, record: StepRecord) -> list[str]:
        """List the survey's images. A rescored audit has only their labels."""
        folder = self._output.path
        surveys = (each.survey for each in record.evaluations if each.survey and not each.pool)
        named = (image.file for each in surveys for image in labelled_in(folder / each.labels))
        return [file for file in named if file and (folder / file).exists()]

    def _replies(self, step: Step) -> list[str]:
        name = self._output.replies_name(step)
        return [name] if (self._output.path / name).exists() else []

    def _log_table(self, record: StepRecord) -> None:
        """Upload a step's table. Shards may race on the tag, so `finish` writes it again."""
        path = content.table_path(record.step)
        client.log_table(self._client, self.id, content.table([record]), path)
        paths = dict.fromkeys([*content.tables_of(self._client.get_run(self.id)), path])
        self._client.set_tag(self.id, content.TABLES_TAG, content.tables_tag(list(paths)))

    def fetch(self, name: str) -> None:
        with mlflow_errors(self._address):
            client.download(self._client, self._artifact_uri, name, self._output.path)

    def exchange_answers(self) -> None:
        with mlflow_errors(self._address):
            exchange_answers(self._client, self._info, self._output)

    def upload(self, files: list[str]) -> None:
        """Upload files of the output folder. A local store shares its pictures, if it can."""
        local = self._local_artifacts
        for file in dict.fromkeys(files):
            if local and file.startswith(_LINKED) and local.link(file, self._output.path / file):
                continue
            place = Path(file).parent.as_posix()
            own = self._output.path / self._output.where(file)
            with mlflow_errors(self._address):
                self._client.log_artifact(self.id, own, None if place == "." else place)

    def _log_generations(self, records: list[StepRecord]) -> None:
        # The record's own time: a metric sent again is dropped only if that matches too.
        metrics = [
            Metric(*item, record.finished_ms, record.step.index + 1)
            for record in records
            if record.step.traits.searching and record.evaluations
            for item in content.generation_metrics(record).items()
        ]
        self._client.log_batch(self.id, metrics=metrics)

    def _log_recounted(self, record: StepRecord) -> None:
        """Replace what says the judge's counts of the prompts that people labelled."""
        changed = [e for e in record.evaluations if any(a.by_people for a in e.counted_axes)]
        for each in (each for each in changed if each.images):
            for file in filter(None, (image.file for image in each.images)):
                self._output.fetched(file)
            path = content.sheet_path(record.step, each)
            self._output.save_image(path, contact_sheet(each, self._output.path))
            self.upload([path])
        if changed:
            self._log_table(record)

    def finish(
        self, result: Result, records: list[StepRecord], manifest: Manifest, again: bool = False
    ) -> None:
        """`again`, the run is finished, and people's labels have changed its result."""
        tables = content.final_tables(result, records) | survey_tables(result)
        paths = [*tables, *(content.table_path(b.step) for b in records if b.has_table)]
        assert result.gate
        verdict, blocked = content.verdict_tags(result), bool(result.gate.exit_code)
        tags = verdict | {content.TABLES_TAG: content.tables_tag(paths)}
        tags["biasaudit.backend"] = result.backend or "none"
        if scored := [each for each in result.prompts if each.score is not None]:
            worst = min(scored, key=lambda each: each.score or 0)
            tags[handover.WORST_PROMPT_TAG] = printable(worst.prompt)
        with mlflow_errors(self._address):
            plots = sorted(f"plots/{f.name}" for f in self._output.path.glob("plots/[!.]*.svg"))
            if result.labelling:
                self.exchange_answers()
                for record in records:
                    self._log_recounted(record)
            # For its holds, with which a verdict is decided again.
            if self._audit.spec.model.mlflow:
                self.log_manifest(manifest, handover.MAIN)
            sign_report(self._client, self.id, self._output)
            self.upload([name for name in (*FINAL_FILES, *plots) if not (again and name == COST)])
            for path, table in tables.items():
                client.log_table(self._client, self.id, table, path)
            self._log_generations(records)  # a process may have died just after a record
            # Scoring old images again makes no new version of the model.
            is_new = not manifest.rescored_from
            about = model_note(self._audit.spec, result, self._report_link)
            model_id = self._registry.register(verdict, blocked, about) if is_new else None
            when = max(record.finished_ms for record in records)
            self._log_figures(result, manifest, model_id, when)
            costs = [Metric(*item, when, 0) for item in content.cost_metrics(records).items()]
            self._client.log_batch(self.id, metrics=costs, tags=run_tags(tags))
            if result.labelling and not result.verdict:
                with tolerating(MISSING):
                    self._client.delete_tag(self.id, handover.VERDICT_TAG)
            self._describe(result)
            if model_id:
                self._registry.mark_audited_version(verdict, self.url, manifest.baseline)
            if result.labelling:
                self._client.set_tag(self.id, _ANSWERS_TAG, result.labelling.answers)
            if again:
                return
            self._client.set_tag(self.id, handover.COMPLETE_TAG, "true")
            with tolerating(MISSING):
                self._client.delete_tag(self.id, handover.ERROR_TAG)
            self._client.set_terminated(self.id, "FINISHED")
        with suppress(TrackingError), mlflow_errors(self._address):  # the run is whole without this
            self._delete_working_tags()

    def _describe(self, result: Result) -> None:
        """Write the note and the name."""
        assert result.gate
        run, links = self._client.get_run(self.id), links_to(self._client, self.id)
        del links["MLflow"]
        links = {"Report": links.pop("Report in MLflow")} | links
        links["Findings"] = file_link(run, content.FINDINGS_TABLE)
        if result.survey:
            links["Survey"] = file_link(run, SURVEY_TABLE)
        self._client.set_tag(self.id, content.NOTE_TAG, note(result, links))
        name = run_name(self._audit.metadata.name, result, self._audit.spec)
        self._client.update_run(self.id, name=name)

    def _delete_working_tags(self) -> None:
        """They say nothing of a finished audit, and would push its note off the first screen."""
        for key in self._client.get_run(self.id).data.tags:
            if key in RESUME_TAGS or key.startswith(handover.PROGRESS_TAGS):
                self._client.delete_tag(self.id, key)

    def _log_figures(
        self, result: Result, manifest: Manifest, model_id: str | None, when: int
    ) -> None:
        """Log the result's metrics. The model gets only those that can be set against another's."""
        figures = content.result_metrics(result) | survey_metrics(result)
        placed: dict[str, dict[str, str | None]] = {}
        # The Models tab matches a dataset by its name alone, and sorts by it.
        if content.BLOCKED_METRIC in figures:
            placed[content.BLOCKED_METRIC] = self._dataset("gate", "verdict", model_id)
        if digest := content.suite_digest(result, self._audit.spec, manifest):
            placed[content.SUITE_METRIC] = self._dataset(f"suite-{digest}", digest, model_id)
        step = result.labelling.answers if result.labelling else 0  # MLflow shows the last one
        metrics = [Metric(*e, when, step, **placed.get(e[0], {})) for e in figures.items()]
        self._client.log_batch(self.id, metrics=metrics)

    def _dataset(self, name: str, digest: str, model_id: str | None) -> dict[str, str | None]:
        """Log a dataset, and return what puts a metric under it in the Models tab."""
        dataset = Dataset(name, digest, "code", json.dumps({"tags": {}}))
        self._client.log_inputs(self.id, [DatasetInput(dataset)])
        return {"model_id": model_id, "dataset_name": name, "dataset_digest": digest}

    def links(self) -> Links:
        with mlflow_errors(self._address):
            return links_to(self._client, self.id)

    def abandon(self, status: str, reason: str, step: Step | None) -> None:
        """Close the run, and upload the LLM's replies of the `step` that was in progress."""
        if self._audit.spec.is_private and status == "FAILED":  # an error may quote a prompt
            reason = "It failed. The audit is private, so only its log says why"
        with mlflow_errors(self._address):
            self._client.set_tag(self.id, handover.ERROR_TAG, redact(reason)[:1000])
            self._client.set_terminated(self.id, status)
            if step:  # they may be the cause
                self.upload(self._replies(step))
