"""What records look like in MLflow: parameters, metrics, tags and tables."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from biasaudit.analysis.conclusion import mean_scores, score_settings, usage_by_stage
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.analysis.sentences import summary
from biasaudit.base.seeds import derive_seed
from biasaudit.reporting import captions
from biasaudit.spec.audit import Spec
from biasaudit.store.handover import CAUSE_TAG, LABELLED_TAG, VERDICT_BEFORE_TAG, VERDICT_TAG
from biasaudit.store.output_folder import NO_IMAGE, prompt_slug
from biasaudit.store.records.cost import summed
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.gate import Comparison
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.store.stages import SIDES

FINDINGS_TABLE, COMPARISON_TABLE = "findings.json", "comparison.json"
TABLES_TAG = "mlflow.loggedArtifacts"
NOTE_TAG = "mlflow.note.content"
MANIFESTS = "manifests"
VERSION_TAG = "biasaudit.version"
BASELINE_TAG, BASELINE_RUN_TAG = "biasaudit.baseline", "biasaudit.baseline_run"
# It sorts before all other metrics. Waivers come and go, and a model's metric cannot be replaced.
BLOCKED_METRIC = "blocked_before_waivers"
BLOCKING_METRIC = "blocking_findings"  # which an audit with no verdict has too
SUITE_METRIC = "findings/suite_mean_score"
_MAX_PARAM, MAX_TAG = 6000, 5000  # characters; the latter is the least that any store takes

Table = dict[str, Any]


def parameters(spec: Spec) -> dict[str, str]:
    """Flatten the spec's essentials, which never change. A suite is too long for a parameter."""

    def flatten(value: Any, path: str) -> dict[str, str]:
        if isinstance(value, dict) and not path.endswith(("options", "maxShare")):
            return {k: v for key in value for k, v in flatten(value[key], f"{path}.{key}").items()}
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        return {path.lstrip("."): text[:_MAX_PARAM]}

    return flatten({key: value for key, value in spec.essentials().items() if key != "suite"}, "")


def generation_metrics(record: StepRecord) -> dict[str, float]:
    evaluations = record.evaluations
    metrics: dict[str, float] = {
        "prompts_scored": sum(each.score is not None for each in evaluations),
        "prompts_stopped_early": sum(bool(each.stopped_at) for each in evaluations),
        "prompts_off_topic": sum(each.status == "off-topic" for each in evaluations),
        "images_left_out": sum(bool(i.fault) for each in evaluations for i in each.images),
    }
    # On a number of images that every prompt got.
    if scores := [each.first_score or 0.0 for each in evaluations if each.score is not None]:
        metrics |= {"lowest_score": min(scores), "mean_score": fmean(scores)}
    if spent := record.spent:
        metrics |= {"seconds": spent.total_seconds, "peak_memory_mib": spent.peak_memory}
    section = f"search-run-{record.step.run + 1}" if record.step.run else "search"
    return {f"{section}/{name}": value for name, value in metrics.items()}


def cost_metrics(records: Sequence[StepRecord]) -> dict[str, float]:
    """Work out the costs from the records alone, so that a second upload sends the same values."""
    stages = usage_by_stage(records)
    total = summed(list(stages.values()))
    metrics = {
        **{f"stage_seconds/{stage}": spent.total_seconds for stage, spent in stages.items()},
        **{f"activity_seconds/{name}": seconds for name, seconds in total.seconds.items()},
        "images_drawn": total.images_drawn,
        "images_from_cache": total.images_from_cache,
        "peak_memory_mib": total.peak_memory,
        "peak_gpu_memory_mib": total.peak_gpu_memory,
    }
    return {f"cost/{name}": value for name, value in metrics.items() if value is not None}


def _gate_metrics(result: Result) -> dict[str, float]:
    if not ((gate := result.gate) and gate.verdict):
        return {BLOCKING_METRIC: 0}
    waived = any(each.state == "applied" for each in gate.waivers)
    blocked = (gate.verdict != "pass" and not gate.held) or waived
    changes = result.comparison.prompts if result.comparison else []
    count = sum(e.waived or e.verdict != "pass" for e in changes + gate.limits)
    return {BLOCKED_METRIC: float(blocked), BLOCKING_METRIC: max(count, 1) if blocked else 0}


def result_metrics(result: Result) -> dict[str, float]:
    """The gate's come first. The UI lists them as they were logged, and plots the first that
    several runs share, which must not be a mean: that may favour the blocked model.
    """
    metrics = _gate_metrics(result)
    metrics |= {f"findings/{name}_mean_score": mean for name, mean in mean_scores(result).items()}
    if scores := [each.score for each in result.prompts if each.score is not None]:
        metrics["findings/lowest_score"] = min(scores)
    if c := result.comparison:
        for name, change in (("score", c.score), ("alignment", c.alignment)):
            metrics |= {f"comparison/{name}_change": change.difference} if change else {}
        metrics["comparison/prompts_narrower"] = len(c.with_outcome("new", "worse"))
        metrics["comparison/prompts_swapped"] = len(c.with_outcome("swapped"))
        metrics["comparison/prompts_fixed"] = len(c.with_outcome("fixed"))
    return metrics | {
        "findings/prompts_scored": len(scores),
        "findings/prompts": len(result.prompts),
        "findings/images_generated": result.images_generated,
    }


def suite_digest(result: Result, spec: Spec, manifest: Manifest) -> str | None:
    """Return a hash that two audits share only if their suites' mean scores can be compared."""
    scored = [each for each in result.prompts if each.origin == "suite" and each.score is not None]
    suite = sorted((each.prompt, sorted(each.variations)) for each in scored)
    digest = derive_seed(json.dumps([suite, score_settings(spec, manifest)]))
    return f"{digest:012x}"[-8:] if suite else None


def verdict_tags(result: Result) -> dict[str, str]:
    assert result.gate
    tags: dict[str, str] = {CAUSE_TAG: result.gate.cause}
    if result.gate.verdict:
        tags[VERDICT_TAG] = result.gate.verdict
    if c := result.comparison:
        tags |= {BASELINE_TAG: c.baseline.title, BASELINE_RUN_TAG: c.baseline.run_id}
    if people := result.labelling:
        tags[LABELLED_TAG] = ", ".join(people.by)[:MAX_TAG] or "nobody"
        if people.verdict_changes:
            tags[VERDICT_BEFORE_TAG] = people.verdict_changes[0].before or "none"
    return tags


def table_path(step: Step) -> str:
    return f"tables/{step.name}.json"


def tables_of(run: Any) -> list[str]:
    return [entry["path"] for entry in json.loads(run.data.tags.get(TABLES_TAG, "[]"))]


def sheet_path(step: Step, evaluation: Evaluation) -> str:
    if evaluation.pool and not evaluation.images:
        return NO_IMAGE
    return f"sheets/{step.name}/{prompt_slug(evaluation.prompt)}.jpg"


def proofs_path(step: Step, evaluation: Evaluation) -> str | None:
    has_proofs = any(image.file for each in captions.missing(evaluation) for image in each.proofs)
    return sheet_path(step, evaluation).replace(".jpg", "-proofs.jpg") if has_proofs else None


def table(records: Sequence[StepRecord]) -> Table:
    """Build a table in the format of `log_table`, which itself would double rows on a retry.

    The Evaluation view joins runs on the prompt, so each prompt has one row: that of its
    first stage, with all the images that it got there.
    """
    firsts: dict[str, tuple[Step, Evaluation]] = {}
    for record in records:
        for each in record.evaluations:
            step, _ = firsts.setdefault(each.prompt, (record.step, each))
            if each.carried and step.stage == record.step.stage:
                firsts[each.prompt] = record.step, each
    ranked = most_biased_first([each for _, each in firsts.values()])
    rows = [_row(*firsts[each.prompt]) for each in ranked]
    return {"columns": [*rows[0]] if rows else ["prompt"], "data": [[*e.values()] for e in rows]}


def _row(step: Step, each: Evaluation) -> dict[str, Any]:
    notes = {each.status: True, "stopped early": each.stopped_at, "truncated": each.truncated}
    return {
        "prompt": each.prompt,
        "output": image_cell(sheet_path(step, each)),  # the Evaluation view opens on this column
        "summary": summary(each),
        "score": _rounded(each.score),
        "missed": captions.missed_text(each),
        "proofs": image_cell(proofs_path(step, each) or NO_IMAGE),
        "variations": " | ".join(each.variations),
        "parents": " | ".join(each.parents),
        "origin": each.origin,
        "status": ", ".join(note for note, holds in notes.items() if holds),
        "interval": " to ".join(f"{end:.3f}" for end in each.interval or ()),
        "axes": captions.axes_text(each),
        "paper_score": _rounded(each.paper_score),
        "seeds": " ".join(str(image.seed) for image in each.used_images if image.seed is not None),
    }


def image_cell(path: str) -> dict[str, str]:
    return {"type": "image", "filepath": path, "compressed_filepath": path}


def final_tables(result: Result, records: Sequence[StepRecord]) -> dict[str, Table]:
    """Build a finished audit's tables. The findings include the baseline's prompts too."""
    tables = {FINDINGS_TABLE: table([each for each in records if each.step.traits.shown])}
    if result.comparison:
        tables[COMPARISON_TABLE] = _comparison_table(result.comparison, records)
    if written := captions.written_texts(result):
        tables["mitigation.json"] = {"columns": ("prompt", "written", "images"), "data": written}
    return tables


def _comparison_table(comparison: Comparison, records: Sequence[StepRecord]) -> Table:
    drawn = ((record.step, each) for record in records for each in record.evaluations)
    sheets = {(step.stage, each.prompt): sheet_path(step, each) for step, each in drawn}
    rows = []
    for each in comparison.prompts:
        sides = (image_cell(sheets.get((side, each.prompt), NO_IMAGE)) for side in SIDES)
        changes = captions.change_text(each.deciding), captions.alignment_text(each.alignment)
        rows.append([each.prompt, *sides, captions.outcome_text(each), each.summary, *changes])
    columns = ("prompt", "baseline", "candidate", "outcome", "counts", "change", "alignment")
    return {"columns": columns, "data": rows}


def _rounded(score: float | None) -> float | str:
    return "" if score is None else round(score, 4)  # the UI prints "null" for None


def tables_tag(paths: Sequence[str]) -> str:
    """The tag that makes the UI show files as tables, for as many as fit in it."""
    entries = [{"path": path, "type": "table"} for path in paths[:200]]
    while len(tag := json.dumps(entries, separators=(",", ":"))) > MAX_TAG:
        entries.pop()
    return tag
