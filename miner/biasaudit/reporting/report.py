"""report.html: the verdict and the findings with their evidence, in a file that needs no other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from biasaudit.analysis.ranking import Direction, axis_rank, model_defaults, reported
from biasaudit.reporting import survey_captions
from biasaudit.reporting.gallery import Gallery
from biasaudit.reporting.opening import Finding, Lead, findings_of
from biasaudit.reporting.survey_plots import survey_plots
from biasaudit.reporting.templating import render
from biasaudit.spec.audit import Spec
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.counts import Axis, in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Table
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.result import PromptResult, Result
from biasaudit.store.records.step import StepRecord, latest
from biasaudit.store.stages import SIDES

# So many of each kind have pictures. The rest are rows of a table.
_FINDINGS, _CHANGES, _PROMPTS, _TALLIES = 20, 12, 30, 24

Side = tuple[Evaluation, Axis | None]


def _side(each: Evaluation, name: str | None) -> Side:
    """Pair it with the axis that a comparison or a limit names."""
    return each, next((axis for axis in each.counted_axes if axis.name == name), None)


@dataclass(frozen=True)
class Report:
    """The page's figures all come from `result`. The records only say which image is which."""

    result: Result
    records: Sequence[StepRecord]
    spec: Spec
    manifest: Manifest
    output: OutputFolder
    table: Callable[[Evaluation], Table]

    def render(self) -> str:
        result, findings = self.result, findings_of(self.result)
        has_file = partial(self.output.has_image, manifest=self.manifest)
        return render(
            "report.html.jinja",
            gallery=Gallery(self.output.fetched, self.table, has_file),
            report=self,
            result=result,
            spec=self.spec,
            counted_axes=[axis for each in result.prompts for axis in each.counted_axes],
            findings=findings[:_FINDINGS],
            other_findings=findings[_FINDINGS:],
            most_changes=_CHANGES,
            most_prompts=_PROMPTS,
            plots=list(survey_plots(result)),
            tallies=list(self._tallies(findings[:_FINDINGS]))[:_TALLIES],
        )

    @cached_property
    def _evaluations(self) -> dict[tuple[str, str], Evaluation]:
        return {(each.prompt, each.origin): each for each in reported(self.records)}

    @cached_property
    def _sides(self) -> list[dict[str, Evaluation]]:
        return [latest(self.records, side) for side in SIDES]

    @cached_property
    def _defaults(self) -> set[Direction]:
        return model_defaults(self._evaluations.values())

    @property
    def has_searched(self) -> bool:
        return any(each.step.traits.searching for each in self.records)

    @property
    def has_drawn_more(self) -> bool:
        """Whether a prompt that was in doubt got more than its first images."""
        own = (e for each in self.records if each.step.traits.reported for e in each.evaluations)
        return any(e.may_stop() and len(e.used_images) > self.spec.scoring.images for e in own)

    @property
    def only_compared(self) -> int:
        compared = self.result.comparison.prompts if self.result.comparison else []
        return len({e.prompt for e in compared} - {e.prompt for e in self.result.prompts})

    @property
    def pairing(self) -> str:
        """Say how the two sides of a comparison got their pictures."""
        if self.result.traffic:
            return "Each subject is compared with itself, on prompts that are worded alike."
        old, new = ({(p, i.seed) for p in side for i in side[p].images} for side in self._sides)
        are_paired = any(seed is not None for _, seed in old & new)
        text = "Both sides are pictures of the same prompts"
        text += ", from the same seeds where those are known." if are_paired else "."
        has_grown = any(each.carried for side in self._sides for each in side.values())
        return f"{text} A prompt in doubt got more pictures." if has_grown else text

    def evaluation(self, each: PromptResult) -> Evaluation:
        return self._evaluations[each.prompt, each.origin]

    def worst_axes_first(self, each: PromptResult) -> list[Axis]:
        front = in_front(each.counted_axes)
        shown = (axis for axis in each.counted_axes if axis.by_people or axis in front)
        return sorted(shown, key=lambda axis: axis_rank(axis, self._defaults))

    def sides(self, prompt: str, axis: str | None) -> dict[str, Side]:
        """Return the prompt on the baseline and on this model, by their titles."""
        found = zip(("Before", "Now"), (side.get(prompt) for side in self._sides), strict=True)
        return {title: _side(each, axis) for title, each in found if each}

    def behind(self, lead: Lead) -> dict[str, Side]:
        if lead.kind == "change":
            return self.sides(lead.prompt, lead.axis)
        if found := lead.finding:
            return {"": (self.evaluation(found.prompt), found.axis)}
        own = (each for each in self._evaluations.values() if each.prompt == lead.prompt)
        return {"": _side(next(own, None) or self._sides[1][lead.prompt], lead.axis)}

    def _tallies(self, shown: Sequence[Finding]) -> Iterator[tuple[PromptResult, str, Axis]]:
        """Yield the survey's counts whose crops no finding shows, the most lopsided first."""
        taken = {(each.prompt.prompt, each.axis.surveyed_as) for each in shown}
        found = [(p, *item) for p in self.result.prompts for item in (p.survey or {}).items()]
        found.sort(key=lambda each: survey_captions.worst_first(each[0], each[2]))
        for each, name, tally in (row for row in found if (row[0].prompt, row[1]) not in taken):
            own = (axis for axis in each.axes if axis.by_labeller and axis.surveyed_as == name)
            yield each, name, next(own, tally.as_axis(name))
