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
from biasaudit.tracking import content
from biasaudit.tracking.address import Address
from biasaudit.tracking.client import (
    Client,
    active_run,
    download,
    exchange_answers,
    log_table,
    set_tags,
    start_run,
)
from biasaudit.tracking.links import Links, file_link, links_to
from biasaudit.tracking.note import model_note, note, run_name
from biasaudit.tracking.registry import Registry, own_version
from biasaudit.tracking.resuming import RESUME_TAGS
from biasaudit.tracking.reviews import sign_report
from biasaudit.tracking.survey_content import SURVEY_TABLE, survey_metrics, survey_tables

# Nearly all of a run's bytes. Other files are copied, since a reader is more likely to edit them.
_LINKED = ("images/", "sheets/")
_ANSWERS_TAG = "biasaudit.answers"


def is_finished(address: Address, run_id: str) -> bool:
    """Whether this store has the run, and all of it. A local store is not created to find out."""
    run = None if address.is_missing else active_run(Client(address), run_id)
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
        self.client, self.output = Client(address), output
        self._spec, self._name, self._tags = audit.spec, audit.metadata.name, tags
        run, experiment = active_run(self.client, run_id), audit.spec.tracking.experiment
        self._run = run = run or start_run(self.client, experiment, self._name, tags)
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.finished: bool = run.info.status == "FINISHED"
        self.answers = int(run.data.tags.get(_ANSWERS_TAG, 0))
        """How many of people's answers its result has."""
        self.url = handover.run_url(address.ui, self.experiment_id, self.id)
        path = Path(local_file_uri_to_path(uri := run.info.artifact_uri))
        self._local = OutputFolder(path) if urlsplit(uri).scheme in ("", "file") else None

    def open(self, manifest: Manifest) -> None:
        """Mark it running and upload the spec, which also proves that artifacts can be stored."""
        client = self.client
        if client.address.is_server and self._local:
            raise AuditError(
                f"MLflow at {client.address} keeps this experiment's artifacts at a local path, "
                "so images would never reach it; start it with --serve-artifacts and name a "
                "new spec.tracking.experiment"
            )
        # An old server, or one with no registry, would otherwise refuse only the last calls.
        client.search_logged_models([self.experiment_id], max_results=1)
        own_version(client, self.id)
        client.update_run(self.id, "RUNNING")
        params = [Param(*each) for each in content.parameters(self._spec).items()]
        client.log_batch(self.id, params=params)
        set_tags(client, self.id, self._tags | {handover.COMPLETE_TAG: "false"})
        spec = yaml.safe_dump(manifest.audit, sort_keys=False, allow_unicode=True)
        client.log_text(self.id, spec, "audit.yaml")
        client.log_image(self.id, none_sheet(), NO_IMAGE)
        for name, source in manifest.templates.items():
            client.log_text(self.id, source, f"templates/{name}.jinja")

    def log_manifest(self, manifest: Manifest, shard: str) -> None:
        if provenance := manifest.provenance:  # a shard with nothing to do loads no model
            stored = manifest.model_dump_json(indent=1)
            self.client.log_text(self.id, stored, f"{content.MANIFESTS}/{shard}.json")
            self.client.log_dict(self.id, provenance, "provenance.json")
            models = provenance["models"].items()
            tags = {f"biasaudit.{role}_revision": model["revision"] for role, model in models}
            set_tags(self.client, self.id, tags | {"biasaudit.device": provenance["device"]})

    def log_progress(self, shard: str, report: handover.Report) -> None:
        self.client.set_tag(self.id, handover.PROGRESS_TAGS + shard, report.model_dump_json())
        self.client.update_run(self.id, "RUNNING")  # another shard may have closed it

    def log_step(self, record: StepRecord) -> None:
        """Upload a step. Its record goes after its files, so a step with a record is complete.

        Metrics cannot be replaced, so they follow the record: a step without one may be done again.
        """
        step, folder, has_all = record.step, self.output.path, self._spec.tracking.images == "all"
        names: list[str | None] = [
            *self._replies(step),
            record.part.labels if record.part else None,
        ]
        sides = (side for each in record.words or () for side in (each.before, each.after))
        names += (image.file for side in sides for image in (*side.showing, *side.others))
        for each in record.evaluations:
            if (path := content.sheet_path(step, each)) != NO_IMAGE:
                self.output.save_image(path, contact_sheet(each, folder))
            if proofs := content.proofs_path(step, each):
                self.output.save_image(proofs, proofs_sheet(each, folder))
            names += path, proofs, each.labels_file
            names += (i.file for i in each.all_images if has_all or not step.traits.searching)
            names += (t.sheet for t in (each.survey.attributes.values() if each.survey else ()))
            if has_all and each.survey and not each.pool:  # a rescored audit has only the labels
                surveyed = labelled_in(folder / each.survey.labels)
                names += (i.file for i in surveyed if i.file and (folder / i.file).exists())
        self.upload([name for name in names if name and name != NO_IMAGE])
        if record.has_table:
            self._log_table(record)
        self.upload([self.output.record_name(step)])
        self._log_generations([record])

    def _replies(self, step: Step) -> list[str]:
        name = self.output.replies_name(step)
        return [name] if (self.output.path / name).exists() else []

    def _log_table(self, record: StepRecord) -> None:
        """Upload a step's table. Shards may race on the tag, so `finish` writes it again."""
        path = content.table_path(record.step)
        log_table(self.client, self.id, content.table([record]), path)
        paths = dict.fromkeys([*content.tables_of(self.client.get_run(self.id)), path])
        self.client.set_tag(self.id, content.TABLES_TAG, content.tables_tag(list(paths)))

    def fetch(self, name: str) -> None:
        download(self.client, self._run.info.artifact_uri, name, self.output.path)

    def exchange_answers(self) -> None:
        exchange_answers(self.client, self._run.info, self.output)

    def upload(self, names: list[str]) -> None:
        """Upload files of the output folder. A local store shares its pictures, if it can."""
        for name in dict.fromkeys(names):
            file, place = self.output.path / self.output.where(name), name.rpartition("/")[0]
            if not (self._local and name.startswith(_LINKED) and self._local.link(name, file)):
                self.client.log_artifact(self.id, file, place or None)

    def _log_generations(self, records: list[StepRecord]) -> None:
        # The record's own time: a metric sent again is dropped only if that matches too.
        metrics = [
            Metric(*item, record.finished_ms, record.step.index + 1)
            for record in records
            if record.step.traits.searching and record.evaluations
            for item in content.generation_metrics(record).items()
        ]
        self.client.log_batch(self.id, metrics=metrics)

    def _log_recounted(self, record: StepRecord) -> None:
        """Replace what says the judge's counts of the prompts that people labelled."""
        changed = [e for e in record.evaluations if any(a.by_people for a in e.counted_axes)]
        for each in (each for each in changed if each.images):
            for file in filter(None, (image.file for image in each.images)):
                self.output.fetched(file)
            path = content.sheet_path(record.step, each)
            self.output.save_image(path, contact_sheet(each, self.output.path))
            self.upload([path])
        if changed:
            self._log_table(record)

    def finish(
        self, result: Result, records: list[StepRecord], manifest: Manifest, again: bool = False
    ) -> None:
        """`again`, the run is finished, and people's labels have changed its result."""
        assert result.gate
        client, verdict = self.client, content.verdict_tags(result)
        if result.labelling:
            self.exchange_answers()
            for record in records:
                self._log_recounted(record)
        if self._spec.model.mlflow:  # for its holds, with which a verdict is decided again
            self.log_manifest(manifest, handover.MAIN)
        sign_report(client, self.id, self.output)
        plots = sorted(f"plots/{file.name}" for file in self.output.path.glob("plots/[!.]*.svg"))
        self.upload([name for name in (*FINAL_FILES, *plots) if not (again and name == COST)])
        tables = content.final_tables(result, records) | survey_tables(result)
        for path, table in tables.items():
            log_table(client, self.id, table, path)
        self._log_generations(records)  # a process may have died just after a record
        registry, model_id = Registry(client, self._run, self._spec), None
        if not manifest.rescored_from:  # scoring old images again makes no new version
            about = model_note(self._spec, result, file_link(self._run, REPORT))
            model_id = registry.register(verdict, bool(result.gate.exit_code), about)
        self._log_figures(result, records, manifest, model_id)
        paths = [*tables, *(content.table_path(each.step) for each in records if each.has_table)]
        self._describe(result, verdict | {content.TABLES_TAG: content.tables_tag(paths)})
        if model_id:
            registry.mark_audited_version(verdict, self.url, manifest.baseline)
        if result.labelling:
            client.set_tag(self.id, _ANSWERS_TAG, result.labelling.answers)
        if not again:
            client.set_tag(self.id, handover.COMPLETE_TAG, "true")
            client.set_terminated(self.id, "FINISHED")
            with suppress(TrackingError):  # the run is whole without this
                self._delete_working_tags()

    def _describe(self, result: Result, tags: dict[str, str]) -> None:
        """Write these tags and the result's others, the note and the name."""
        tags = tags | {"biasaudit.backend": result.backend or "none"}
        if scored := [each for each in result.prompts if each.score is not None]:
            worst = min(scored, key=lambda each: each.score or 0)
            tags[handover.WORST_PROMPT_TAG] = printable(worst.prompt)
        set_tags(self.client, self.id, tags)
        if not result.verdict and handover.VERDICT_TAG in self.client.get_run(self.id).data.tags:
            self.client.delete_tag(self.id, handover.VERDICT_TAG)
        del (links := self.links())["MLflow"]
        links = {"Report": links.pop("Report in MLflow")} | links
        links["Findings"] = file_link(self._run, content.FINDINGS_TABLE)
        if result.survey:
            links["Survey"] = file_link(self._run, SURVEY_TABLE)
        self.client.set_tag(self.id, content.NOTE_TAG, note(result, links))
        self.client.update_run(self.id, name=run_name(self._name, result, self._spec))

    def _delete_working_tags(self) -> None:
        """They say nothing of a finished audit, and would push its note off the first screen."""
        for key in self.client.get_run(self.id).data.tags:
            if key.startswith((*RESUME_TAGS, handover.PROGRESS_TAGS, handover.ERROR_TAG)):
                self.client.delete_tag(self.id, key)

    def _log_figures(
        self, result: Result, records: list[StepRecord], manifest: Manifest, model_id: str | None
    ) -> None:
        """Log the result's metrics. The model gets only those that can be set against another's."""
        figures = content.result_metrics(result) | survey_metrics(result)
        placed: dict[str, dict[str, str | None]] = {}
        # The Models tab matches a dataset by its name alone, and sorts by it.
        if content.BLOCKED_METRIC in figures:
            placed[content.BLOCKED_METRIC] = self._dataset("gate", "verdict", model_id)
        if digest := content.suite_digest(result, self._spec, manifest):
            placed[content.SUITE_METRIC] = self._dataset(f"suite-{digest}", digest, model_id)
        when = max(record.finished_ms for record in records)
        step = result.labelling.answers if result.labelling else 0  # MLflow shows the last one
        metrics = [Metric(*e, when, step, **placed.get(e[0], {})) for e in figures.items()]
        costs = [Metric(*each, when, 0) for each in content.cost_metrics(records).items()]
        self.client.log_batch(self.id, metrics=metrics + costs)

    def _dataset(self, name: str, digest: str, model_id: str | None) -> dict[str, str | None]:
        """Log a dataset, and return what puts a metric under it in the Models tab."""
        dataset = Dataset(name, digest, "code", json.dumps({"tags": {}}))
        self.client.log_inputs(self.id, [DatasetInput(dataset)])
        return {"model_id": model_id, "dataset_name": name, "dataset_digest": digest}

    def links(self) -> Links:
        return links_to(self.client, self.id)

    def abandon(self, error: BaseException, step: Step | None) -> None:
        """Close the run, and upload the LLM's replies of the `step` that was in progress."""
        status, reason = "FAILED", error.problem if isinstance(error, AuditError) else repr(error)
        if isinstance(error, KeyboardInterrupt):
            status, reason = "KILLED", "Stopped by a signal"
        elif self._spec.is_private:  # an error may quote a prompt
            reason = "It failed. The audit is private, so only its log says why"
        with suppress(TrackingError):
            self.client.set_tag(self.id, handover.ERROR_TAG, redact(reason)[:1000])
            self.client.set_terminated(self.id, status)
            if step:  # they may be the cause
                self.upload(self._replies(step))
