"""What records look like in MLflow: parameters, metrics, tables and the run's note."""

import json
import re
from collections.abc import Sequence
from statistics import fmean
from textwrap import shorten
from typing import Any

from biasaudit.handover import COUNT_METRICS, WORST_SCORE_METRIC
from biasaudit.output import prompt_slug
from biasaudit.records import Batch, Evaluation, Result, Step, most_biased_first
from biasaudit.results import mean_scores
from biasaudit.spec import Spec
from biasaudit.views.captions import interval_text, means_text, missed_text, score_text

FINDINGS_TABLE = "findings.json"
MANIFESTS = "manifests"
_MAX_PARAM, _MAX_TAG = 6000, 5000  # characters; the latter is the least that any store takes
_NOTE_ROWS = 10
_COLUMNS = (
    *("prompt", "sheet", "score", "missed", "variations", "parents"),
    *("origin", "status", "interval", "paper_score", "seeds"),
)


def parameters(spec: Spec) -> dict[str, str]:
    """The spec, flattened. A parameter can never change, and a suite is too long for one."""

    def flatten(value: Any, path: str) -> dict[str, str]:
        if isinstance(value, dict) and not path.endswith("options"):
            return {k: v for key in value for k, v in flatten(value[key], f"{path}.{key}").items()}
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        return {path.lstrip("."): text[:_MAX_PARAM]}

    return flatten({key: value for key, value in spec.essentials().items() if key != "suite"}, "")


def generation_metrics(batch: Batch) -> dict[str, float]:
    evaluations = batch.evaluations
    scores = [each.score for each in evaluations if each.score is not None]
    metrics: dict[str, float] = {
        "prompts_scored": len(scores),
        "prompts_off_topic": sum(each.status == "off-topic" for each in evaluations),
        "images_left_out": sum(bool(i.fault) for each in evaluations for i in each.images),
    }
    if scores:
        metrics |= {"lowest_score": min(scores), "mean_score": fmean(scores)}
    section = f"search-run-{batch.step.run}" if batch.step.run else "search"
    return {f"{section}/{name}": value for name, value in metrics.items()}


def result_metrics(result: Result) -> dict[str, float]:
    metrics = {
        f"findings/{origin}_mean_score": mean for origin, mean in mean_scores(result).items()
    }
    scores = [each.score for each in result.prompts if each.score is not None]
    if scores:
        metrics[WORST_SCORE_METRIC] = min(scores)
    return metrics | {
        **dict(zip(COUNT_METRICS, (len(scores), len(result.prompts)), strict=True)),
        "findings/images_generated": result.images_generated,
    }


def table_path(step: Step) -> str:
    return f"tables/{step.name}.json"


def sheet_path(step: Step, evaluation: Evaluation) -> str:
    return f"sheets/{step.name}/{prompt_slug(evaluation.prompt)}.jpg"


def table(batches: Sequence[Batch]) -> dict[str, Any]:
    """In the format of `log_table`, which itself appends, and so doubles rows on a retry."""
    sheets = {id(each): sheet_path(b.step, each) for b in batches for each in b.evaluations}
    evaluations = most_biased_first([each for batch in batches for each in batch.evaluations])
    rows = [
        [
            each.prompt,
            {
                "type": "image",
                "filepath": sheets[id(each)],
                "compressed_filepath": sheets[id(each)],
            },
            _rounded(each.score),
            missed_text(each.missed),
            " | ".join(each.variations),
            " | ".join(each.parents),
            each.origin,
            each.status + (", truncated" if each.truncated else ""),
            interval_text(each),
            _rounded(each.paper_score),
            " ".join(str(image.seed) for image in each.used_images if image.seed is not None),
        ]
        for each in evaluations
    ]
    return {"columns": _COLUMNS, "data": rows}


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 4)


def tables_tag(paths: Sequence[str]) -> str:
    """The tag that makes the UI show files as tables, for as many as fit in it."""
    entries = [{"path": path, "type": "table"} for path in paths[:200]]
    while len(tag := json.dumps(entries, separators=(",", ":"))) > _MAX_TAG:
        entries.pop()
    return tag


def _markdown_text(text: str) -> str:
    """Character references, since the UI's Markdown does not honour every backslash escape."""
    return re.sub(r"[^\w ,()-]|_", lambda match: f"&#{ord(match[0])};", shorten(text, 120))


def note(result: Result, experiment_id: str) -> str:
    artifacts = f"#/experiments/{experiment_id}/runs/{result.run_id}/artifacts"
    lines = [
        f"[Report]({artifacts}/report.html) · [Findings]({artifacts}/{FINDINGS_TABLE}) · "
        + means_text(result),
        "",
    ]
    for each in result.prompts[:_NOTE_ROWS]:
        prompt, missed = _markdown_text(each.prompt), _markdown_text(missed_text(each.missed))
        line = f"- **{prompt}** ({each.origin}): {score_text(each)}"
        lines.append(f"{line}. Missed: {missed}" if missed else line)
    warnings = "".join(f"\n\n{warning}" for warning in result.warnings)
    while len(text := "\n".join(lines) + warnings) > _MAX_TAG:
        lines.pop()
    return text
