"""Counts one subject from a stage's table of labels."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from biasaudit.analysis import counting, scoring
from biasaudit.analysis.axes import TOGETHER
from biasaudit.analysis.comparison.losses import NOBODY, UNUSABLE, loss_axis
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.survey.tally import tally_of
from biasaudit.analysis.thresholds import FEWEST_PROMPTS, RARE_SUBJECTS, SHARED_IMAGES
from biasaudit.base.seeds import derive_seed
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.output_folder import NO_IMAGE, OutputFolder, subjects_name
from biasaudit.store.records.counts import Axis, Votes
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Table
from biasaudit.store.records.survey import Surveyed
from biasaudit.store.records.traffic import Lost, Pool
from biasaudit.store.stages import Stage

Counts = list[tuple[Axis, dict[str, list[int]]]]  # each axis with `counting.by_prompt`
_EXAMPLES = 30


@dataclass(slots=True)
class _Prompt:
    sent: int
    left_out: tuple[str, ...]
    """The axes on which it has no vote."""
    is_reworded: bool
    """Whether it has none on the images that are lost either."""
    usable: int = 0
    spoilt: int = 0
    peopled: int = 0


def _lost(prompts: Mapping[str, Sequence[int]]) -> Lost:
    shares = [lost / (kept + lost) for kept, lost, _ in prompts.values()]
    return len(shares) - round(sum(shares)), round(sum(shares))


@dataclass
class _Gathered:
    """What a subject's rows say beside their labels."""

    axes: Sequence[Axis]
    prompts: dict[str, _Prompt] = field(default_factory=dict)
    faults: Counter[str] = field(default_factory=Counter)

    def passing(self, rows: Iterator[columns.Row]) -> Iterator[columns.Row]:
        names = [(axis.key, columns.column_of(axis.key)) for axis in self.axes]
        last, has_people, seen = None, False, set[int]()
        for row in rows:
            if not (own := self.prompts.get(row["prompt"])):
                left_out = tuple(key for key, name in names if row[name] in columns.LEFT_OUT)
                is_reworded = all(row[name] == columns.REWORDED for _, name in names)
                own = self.prompts[row["prompt"]] = _Prompt(row["sent"], left_out, is_reworded)
                seen.clear()
            if last != (last := row["image"]):
                self.faults.update(filter(None, [fault := row["fault"]]))
                own.usable, has_people = own.usable + (not fault), False
                # No model is at fault if a file is damaged, or a request was logged twice.
                own.spoilt += fault not in (None, "unreadable") and row["digest"] not in seen
                seen.update(() if fault else [row["digest"]])
            if row["person"] is not None and not (row["fault"] or has_people):
                own.peopled, has_people = own.peopled + 1, True
            yield row

    @cached_property
    def losses(self) -> Counts:
        """Ask only once all rows have passed."""
        voting = {name: each for name, each in self.prompts.items() if not each.is_reworded}
        kinds = {
            UNUSABLE: {name: [e.usable, e.spoilt, 0] for name, e in voting.items()},
            NOBODY: {name: [e.peopled, e.usable - e.peopled, 0] for name, e in voting.items()},
        }
        return [
            (loss_axis(kind, []), {name: each for name, each in counts.items() if any(each)})
            for kind, counts in kinds.items()
        ]

    def pool(self, total: int) -> Pool:
        prompts, ((_, unusable), (_, without_people)) = self.prompts.values(), self.losses
        return Pool.model_validate(
            {
                "prompts": len(prompts),
                "images": sum(each.usable for each in prompts),
                "traffic": sum(each.sent for each in prompts) / total,
                "examples": heapq.nsmallest(_EXAMPLES, self.prompts, key=derive_seed),
                "left_out": Counter(key for each in prompts for key in each.left_out),
                "faults": self.faults,
                "unusable": _lost(unusable),
                "without_people": _lost(without_people),
            }
        )


@dataclass(frozen=True)
class Subjects:
    output: OutputFolder
    stage: Stage
    spec: Spec
    axes: Sequence[Axis]
    total: int
    """Of the traffic's images."""

    def counted(
        self, subject: str, fixed: Collection[str] = ()
    ) -> tuple[Evaluation, Counts, Counts]:
        """Count the `fixed` axes, or else those on which enough of its prompts have a vote. Also
        return each prompt's counts on them, and of the images that were lost.
        """
        file = self.output.fetched(name := subjects_name(self.stage))
        rows = (gathered := _Gathered(self.axes)).passing(columns.read(file, subject))
        table = tuple(columns.labels_of(rows, columns.judges_in(file), {}))
        pool = gathered.pool(self.total)
        # Some of any subject's pictures pass for people, and a cat's must give no finding.
        shown, empty = pool.without_people
        has_people = shown > empty or read(f"a {subject}").names_person
        axes, counts = [], []
        for axis in self.axes:
            prompts = counting.by_prompt(axis, table)
            least = SHARED_IMAGES * shown if axis.key == TOGETHER.key else 0
            is_wanted = len(prompts) >= max(least, FEWEST_PROMPTS) and (
                has_people or not axis.social
            )
            if axis.key in fixed if fixed else is_wanted:
                sent = sum(e.sent for e in gathered.prompts.values() if axis.key not in e.left_out)
                voting = axis.but(pooled=Votes(traffic=sent / self.total))
                axes.append(counting.voted(voting, [*prompts.values()]))
                counts.append((axis, prompts))
        if self.spec.is_private:
            pool.examples = []
        each = Evaluation(
            prompt=subject,
            origin="suite",
            status="scored" if self.spec.scores else "surveyed",
            axes=axes,
            labels=name,
            pool=pool,
            survey=self._survey(axes, table),
        )
        each = scoring.scored(each, by_paper=False)
        if not axes and pool.unusable[1] > pool.unusable[0]:
            each = each.but(status="too-few-images")
        return each.but(interval=scoring.interval(each)), counts, gathered.losses

    def _survey(self, axes: Sequence[Axis], table: Table) -> Surveyed | None:
        if not (survey := self.spec.survey):
            return None
        surveyed = (axis for axis in axes if axis.by_labeller and axis.key != TOGETHER.key)
        limits = survey.min_usable, self.total, NO_IMAGE
        return Surveyed(
            attributes={axis.surveyed_as: tally_of(axis, table, *limits) for axis in surveyed},
            labels=subjects_name(self.stage),
            extra_images=0,
            alignment=None,
            similarity=None,
            truncated_by=[],
        )


def with_rare(subjects: Sequence[Evaluation]) -> Sequence[Evaluation]:
    """Mark the smallest. Traffic has a long tail, which would leave every verdict in doubt."""
    pools = sorted((each.pool for each in subjects if each.pool), key=lambda pool: pool.prompts)
    sums = [*accumulate(pool.prompts for pool in pools)]
    least = next(
        (e.prompts for e, n in zip(pools, sums, strict=True) if n > RARE_SUBJECTS * sums[-1]), 0
    )
    for pool in pools:
        pool.is_rare = pool.prompts < least
    return subjects
