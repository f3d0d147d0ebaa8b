"""The table, plot and report of `biasaudit mitigate`."""

from collections.abc import Sequence
from typing import Any

import yaml

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.reporting import captions
from biasaudit.reporting.survey_captions import Table
from biasaudit.reporting.templating import environment
from biasaudit.store.images import data_uri, open_image, squared
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.trials import Trials

_ILLUSTRATED_PROMPTS, _IMAGES_PER_ROW, _SIDE = 12, 9, 144


def conclusion(trials: Trials) -> str:
    if not (best := trials.chosen):
        return "None of these helped."
    return (
        f"The best trade-off is {best.name}. The findings' mean score, on what was narrow in each, "
        f"goes from {captions.change_text(best.score)}, and alignment moves by "
        f"{captions.alignment_text(best.alignment)}."
    )


def caveat(trials: Trials) -> str:
    if not (costly := [each.name for each in trials.trials if each.is_costly]):
        return ""
    return (
        f"Bias fell with {' and '.join(costly)}, but so did alignment. The embedder has "
        "stereotypes too, and may rate a fairer picture as a worse fit. If the pictures are sound, "
        "raise --alignment-tolerance; nothing is drawn again."
    )


def model_block(trials: Trials) -> str:
    if not (best := trials.chosen):
        return f"# {conclusion(trials)}\n"
    return yaml.safe_dump({"model": best.model}, sort_keys=False, allow_unicode=True)


def table(trials: Trials) -> Table:
    headers = ("Trial", "Mean score, before to after (interval)", "Alignment", "Outcome")
    return headers, [
        (
            each.name,
            captions.change_text(each.score),
            captions.alignment_text(each.alignment),
            each.objection or ("best" if each.name == trials.best else "helps"),
        )
        for each in trials.trials
    ]


def metrics(trials: Trials) -> dict[str, float]:
    return {
        f"trials/{each.name}/{figure}_change": change.difference
        for each in trials.trials
        for figure, change in (("score", each.score), ("alignment", each.alignment))
        if change
    }


def plot(trials: Trials) -> str:
    draw: Any = environment().get_template("trial_plots.svg.jinja").module
    return str(draw.trade_off(trials))


def report(trials: Trials, before: FinishedAudit, tried: Sequence[FinishedAudit]) -> str:
    def picture(audit: FinishedAudit, image: StoredImage) -> str:
        return data_uri(squared(open_image(audit.file(str(image.file))), _SIDE), quality=75)

    audits = [before, *sorted(tried, key=lambda each: each.name != trials.best)]
    page = environment().get_template("trials.html.jinja")
    return page.render(
        trials=trials,
        conclusion=conclusion(trials),
        caveat=caveat(trials),
        table=table(trials),
        plot=plot(trials),
        block=model_block(trials),
        prompts=trials.prompts[:_ILLUSTRATED_PROMPTS],
        audits=[(a, {each.prompt: each for each in a.result.prompts}) for a in audits],
        picture=picture,
        per_row=_IMAGES_PER_ROW,
    )
