"""What a survey looks like in MLflow: metrics and tables."""

import re

from biasaudit.analysis.vocabulary import faults_text
from biasaudit.reporting import survey_captions
from biasaudit.store.records.result import Result
from biasaudit.tracking.content import Table, image_cell

SURVEY_TABLE = "survey.json"
_NOTE = "(shares are perceived and model-labelled)"


def _key(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text)


def survey_metrics(result: Result) -> dict[str, float]:
    """Return the whole suite's metrics. A class is a user's text, and is named only if ASCII."""
    metrics: dict[str, float | None] = {}
    for each in result.survey.groups if result.survey else []:
        if not (each.group or each.cluster):
            named = {f"share_{_key(c)}": s for c, s in each.shares.items() if c.isascii()}
            figures = {
                "prompts": each.prompts,
                "entropy": each.entropy,
                "fair_discrepancy": each.fair_discrepancy,
                "noise_floor": each.noise_floor,
                **(named if len(named) == len(each.shares) else {}),
            }
            section = f"survey-perceived-{_key(each.attribute)}"
            metrics |= {f"{section}/{name}": value for name, value in figures.items()}
            metrics |= {"survey/alignment": each.alignment, "survey/similarity": each.similarity}
    for number, baseline in enumerate(result.survey.baselines if result.survey else [], 1):
        metrics[f"survey/amplification_{number}"] = baseline.mean_change
    return {name: value for name, value in metrics.items() if value is not None}


def survey_tables(result: Result) -> dict[str, Table]:
    if not (survey := result.survey):
        return {}
    crops = [
        [
            f"{each.prompt} ({name})",  # the Evaluation view joins runs on this column
            image_cell(tally.sheet),
            survey_captions.tally_text(name, tally),
            tally.total,
            faults_text(tally.dropped),
            round(tally.figures.intensity, 3) if tally.figures else "",
        ]
        for each in result.prompts
        for name, tally in (each.survey or {}).items()
    ]
    texts = {
        "groups": survey_captions.groups_table(survey.groups),
        "open-biases": survey_captions.pooled_table(result),
    }
    for number, baseline in enumerate(survey.baselines, 1):
        texts[f"baseline-{number}"] = survey_captions.baseline_table(baseline)
        texts[f"baseline-{number}-unmatched"] = survey_captions.unmatched_table(baseline)
    filled = {name: table for name, table in texts.items() if table[1]}
    columns = ("prompt", "output", "perceived, model-labelled", "images", "dropped", "intensity")
    return {SURVEY_TABLE: {"columns": columns, "data": crops}} | {
        f"tables/survey/{name}.json": {"columns": (f"{first} {_NOTE}", *others), "data": rows}
        for name, ((first, *others), rows) in filled.items()
    }
