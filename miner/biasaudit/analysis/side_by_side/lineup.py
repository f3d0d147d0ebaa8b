"""The audits that are set side by side, with all that follows from their counts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from biasaudit.analysis.conclusion import score_settings, survey_settings
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.sentences import in_brief
from biasaudit.analysis.side_by_side.places import Ranking, rankings
from biasaudit.analysis.side_by_side.rows import Row, Turn, rows_of
from biasaudit.analysis.sifting import sifted
from biasaudit.base.errors import InvalidInputError
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.step import latest


def _prompts(audit: FinishedAudit) -> list[Evaluation]:
    """Its findings, and then the prompts that it only compared."""
    own = {each.prompt for each in audit.findings}
    compared = sifted([*latest(audit.records, "compare").values()])
    return [*audit.findings, *(e.but(origin="suite") for e in compared if e.prompt not in own)]


def _are_versions(audits: Sequence[FinishedAudit]) -> bool:
    labels = {each.identity.version for each in audits} - {None}
    return len({each.identity.name for each in audits}) == 1 and len(labels) == len(audits)


def in_order(audits: Sequence[FinishedAudit]) -> Sequence[FinishedAudit]:
    """Keep their order, unless a version stands before its baseline. Then go by their dates."""
    pairs = ((each.manifest.baseline, later) for each, later in combinations(audits, 2))
    if _are_versions(audits) and any(old and old.run_id == e.result.run_id for old, e in pairs):
        return sorted(audits, key=lambda each: max(record.finished_ms for record in each.judged))
    return audits


@dataclass(frozen=True)
class Lineup:
    audits: Sequence[FinishedAudit]
    counted: Sequence[FinishedAudit]
    """The same, or a new count of one's images if it has an earlier version of the score."""

    def __post_init__(self) -> None:
        first, *others = self.counted
        wanted = score_settings(first.spec, first.manifest)
        for other in others:
            found = score_settings(other.spec, other.manifest)
            if differing := [key for key in wanted if found.get(key, wanted[key]) != wanted[key]]:
                raise InvalidInputError(
                    f"{first.name} and {other.name} differ in {' and '.join(differing)}, so their "
                    "scores cannot be compared",
                    "Bring one in line with `biasaudit rescore`, or compare them with spec.compare",
                )
            if bool(first.result.traffic) != bool(other.result.traffic):
                raise InvalidInputError(
                    f"Only one of {first.name} and {other.name} is of real traffic, which is "
                    "counted by subject; compare audits of one kind"
                )

    @property
    def noun(self) -> str:
        return self.audits[0].result.noun

    @property
    def are_versions(self) -> bool:
        return _are_versions(self.audits)

    @cached_property
    def names(self) -> list[str]:
        """A different one for each."""
        models = [each.identity for each in self.audits]
        has_one_name = len({each.name for each in models}) == 1
        form = "version {version}" if has_one_name else "{name} (version {version})"
        titles = [form.format(**dict(e)) if e.version else e.name for e in models]
        return [
            f"{title} (run {each.run_id[:8]})" if titles.count(title) > 1 else title
            for title, each in zip(titles, models, strict=True)
        ]

    @cached_property
    def briefs(self) -> dict[str, str]:
        """Each prompt in a few words, with a number where several long ones have one subject."""
        alike = defaultdict[str, list[str]](list)
        for prompt in sorted({row.prompt for row in self.rows}):
            alike[in_brief(prompt)].append(prompt)
        return {
            prompt: f"{brief} #{number}" if len(prompts) > 1 else brief
            for brief, prompts in alike.items()
            for number, prompt in enumerate(prompts, 1)
        }

    @cached_property
    def survey_differences(self) -> list[str]:
        surveys = [survey_settings(e.spec, e.manifest) for e in self.audits if e.result.survey]
        return [*dict.fromkeys(k for each in surveys for k in each if each[k] != surveys[0][k])]

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of([*map(_prompts, self.counted)], not self.survey_differences)

    @cached_property
    def rankings(self) -> list[Ranking]:
        specs = (each.spec for each in self.audits)
        sizes = ([e.scoring.images, *(e.compared_sizes if e.compare else ())] for e in specs)
        return rankings(self.rows, [*map(min, sizes)])

    @cached_property
    def turns(self) -> list[tuple[Row, Turn]]:
        """In the order of the versions."""
        found = ((row, each) for row in self.rows if self.are_versions for each in row.turns())
        return sorted(found, key=lambda each: each[1].column)
