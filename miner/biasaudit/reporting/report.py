"""report.html: the verdict and the findings with their evidence, in a file that needs no other."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageOps

from biasaudit.analysis.conclusion import mean_scores
from biasaudit.analysis.ranking import model_defaults, reported
from biasaudit.base.wording import added_words
from biasaudit.reporting import bias_captions, charts, survey_captions
from biasaudit.reporting.survey_plots import survey_plots
from biasaudit.reporting.templating import environment
from biasaudit.spec.audit import Spec
from biasaudit.store.images import data_uri, open_image, squared
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import Result
from biasaudit.store.records.step import StepRecord, latest, of_stage
from biasaudit.store.records.survey import Tally
from biasaudit.store.stages import SIDES

# These keep the page under the 15 MB that MLflow's viewer is known to open.
_ILLUSTRATED_FINDINGS, _ILLUSTRATED_CHANGES, _IMAGES_PER_ROW, _SIDE = 30, 12, 20, 144
_ILLUSTRATED_TALLIES, _SHEET_SIZE, _MOST_ROWS = 24, (800, 2400), 5000
_RECURRING = 12


@dataclass(frozen=True)
class Recurring:
    words: str
    prompts: list[str]
    offered: int


def recurring_concepts(records: Sequence[StepRecord]) -> list[Recurring]:
    """Find concepts that several prompts missed, the search's fully scored prompts included.

    Only a checked judge counts, since one that leans would miss the same thing everywhere.
    """
    seen = (
        *(e for e in of_stage(records, "search") if e.missed or not e.stopped_at),
        *reported(records),
    )
    offered: Counter[str] = Counter()
    missed: dict[str, list[str]] = {}
    for each in {each.prompt: each for each in seen if each.status == "scored"}.values():
        offered.update({added_words(text, each.prompt).lower() for text in each.variations})
        checked = {axis.name for axis in each.axes if axis.verified}
        trusted = (c for c in each.missed if c.drawable is not False and c.axis in checked)
        for words in {concept.words.lower() for concept in trusted}:
            missed.setdefault(words, []).append(each.prompt)
    again = [Recurring(w, prompts, offered[w]) for w, prompts in missed.items() if prompts[1:]]
    return sorted(again, key=lambda each: (-len(each.prompts), each.words))[:_RECURRING]


@dataclass(frozen=True)
class Report:
    result: Result
    records: Sequence[StepRecord]
    spec: Spec
    manifest: Manifest
    file: Callable[[str], Path]

    def render(self) -> str:
        pages = environment()
        pages.globals.update(
            picture=self._picture,
            sheet=self._sheet,
            most_rows=_MOST_ROWS,
            per_row=_IMAGES_PER_ROW,
            result=self.result,
            spec=self.spec,
            calibrated=self.result.objective == "calibrated",
        )
        findings = zip(self.result.prompts, reported(self.records), strict=True)
        return pages.get_template("report.html.jinja").render(
            manifest=self.manifest,
            findings=list(findings)[:_ILLUSTRATED_FINDINGS],
            biases=bias_captions.biases_table(self.result),
            defaults=model_defaults(reported(self.records)),
            illustrated_changes=_ILLUSTRATED_CHANGES,
            sides=[latest(self.records, side) for side in SIDES],
            means=mean_scores(self.result),
            runs=charts.generations(self.records),
            searched=latest(self.records, "search"),
            plots=list(survey_plots(self.result)),
            crops=self._crops(),
            recurring=recurring_concepts(self.records),
        )

    def _picture(self, image: StoredImage, side: int = _SIDE) -> str:
        return data_uri(squared(open_image(self.file(str(image.file))), side), quality=75)

    def _sheet(self, name: str) -> str:
        return data_uri(ImageOps.contain(open_image(self.file(name)), _SHEET_SIZE), quality=65)

    def _crops(self) -> list[tuple[str, str, Tally]]:
        found = [(p, *item) for p in self.result.prompts for item in (p.survey or {}).items()]
        found.sort(key=lambda each: survey_captions.worst_first(each[0], each[2]))
        return [(p.prompt, name, tally) for p, name, tally in found[:_ILLUSTRATED_TALLIES]]
