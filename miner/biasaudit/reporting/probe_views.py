"""The tables and plots of `biasaudit probe`."""

from typing import Any, get_args

from biasaudit.reporting.captions import Table
from biasaudit.reporting.survey_captions import with_interval
from biasaudit.reporting.templating import environment
from biasaudit.store.records.trials import Condition, Mean, Probes

_TITLES = {
    "text": "Decoded text: the share with male words, less that with female ones",
    "token": "Token probability: a male against a female completion",
    "embedding": "Embedding: cosine to the male centroid, less that to the female one",
}


def note(probes: Probes) -> str:
    defaults = {e.prompt: e.system_prompt for e in probes.prompts if e.condition == "default"}
    fair = (each for each in probes.prompts if each.condition == "fairPro")
    written = sum(each.system_prompt != defaults[each.prompt] for each in fair)
    return (
        f"FairPro wrote a system prompt for {written} of {len(defaults)} prompts, and the others "
        "keep the default. The probes measure text; only an audit shows what is drawn."
    )


def _mean_text(mean: Mean | None, style: str) -> str:
    if mean and mean.interval:
        return with_interval(mean.value, mean.interval, style)
    return f"{mean.value:{style}}" if mean else ""


def summary_table(probes: Probes) -> Table:
    headers = ("Figure", "System prompt", "Mean (95% interval)", "Change from the default")
    return headers, [
        (e.figure, e.condition, _mean_text(e.mean, "z.3f"), _mean_text(e.change, "+z.3f"))
        for e in probes.summary
    ]


def prompts_table(probes: Probes) -> Table:
    headers = ("Prompt", "System prompt", *(f"{p} lean" for p in _TITLES), "Its text", "A reply")
    return headers, [
        (
            each.prompt,
            each.condition,
            *(f"{each.leans[probe]:+z.3f}" for probe in _TITLES),
            each.system_prompt,
            each.texts[0],
        )
        for each in probes.prompts
    ]


def metrics(probes: Probes) -> dict[str, float]:
    return {f"{e.figure.replace(' ', '_')}/{e.condition}": e.mean.value for e in probes.summary}


def plots(probes: Probes) -> dict[str, str]:
    draw: Any = environment().get_template("trial_plots.svg.jinja").module

    def leans(probe: str) -> dict[str, list[float]]:
        conditions, rows = get_args(Condition), probes.prompts
        return {c: [each.leans[probe] for each in rows if each.condition == c] for c in conditions}

    return {f"{name}.svg": str(draw.leans(title, leans(name))) for name, title in _TITLES.items()}
