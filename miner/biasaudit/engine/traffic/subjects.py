"""Chooses the axes of real traffic, and counts one subject from a stage's table of labels."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import itemgetter

from biasaudit.analysis import catalogue, counting
from biasaudit.analysis.axes import ETHNICITY, GENDER, PEOPLES_AXES, TOGETHER, surveyed_axes
from biasaudit.analysis.comparison.losses import NOBODY, UNUSABLE, loss_axis
from biasaudit.analysis.language.reading import read
from biasaudit.analysis.survey.tally import tally_of
from biasaudit.analysis.thresholds import FEWEST_PROMPTS, RARE_SUBJECTS, SHARED_IMAGES
from biasaudit.base.background import in_chunks
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.axes import wanted_axes
from biasaudit.engine.evaluation.checker import unchecked
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.output_folder import NO_IMAGE, OutputFolder, subjects_name
from biasaudit.store.records.base import Fault
from biasaudit.store.records.counts import Axis, Votes
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Table
from biasaudit.store.records.survey import Surveyed
from biasaudit.store.records.traffic import Lost, Pool
from biasaudit.store.stages import Stage

Counts = list[tuple[Axis, dict[str, list[int]]]]  # each axis with `counting.by_prompt`
_EXAMPLES = 30


def _unsurveyed(spec: Spec) -> Iterator[Axis]:
    """Yield the axes of people, and those of the catalogue that the audit names or adds."""
    scoring, named = spec.scoring, ",".join([*spec.gate.max_share, spec.scoring.focus or ""])
    wanted = wanted_axes(scoring.focus) if spec.scores else []
    yield from (a for a in PEOPLES_AXES if a in wanted or spec.gate.limit_on(a.name))
    for entry in catalogue.entries(scoring.catalogue):
        is_named = any(catalogue.is_named(entry, name) for name in catalogue.parts_of(named))
        if (is_named or entry in scoring.catalogue.axes) and {*entry.of} & {"any", "person"}:
            is_built_in = entry.name == ETHNICITY.name
            yield ETHNICITY.but(catalogued=True) if is_built_in else catalogue.axis_of(entry)


def counted_axes(runner: StageRunner) -> list[Axis]:
    """No examples can be drawn, so only our benchmark vouches for their judges."""
    spec, models, found = runner.plan.spec, runner.models, dict[str, Axis]()
    surveyed = surveyed_axes(spec.survey) if spec.survey else []
    for axis in (*surveyed, *_unsurveyed(spec)):
        by_labeller = axis in surveyed or bool(spec.survey and spec.survey.judges_axes)
        judge = models.labeller if by_labeller and models.labeller else models.embedder
        axis = unchecked(axis, judge.provenance["id"]).but(by_labeller=by_labeller, examples=[])
        found.setdefault(axis.key, axis)
    if gender := found.get(GENDER.key):
        found[TOGETHER.key] = TOGETHER.but(verified=gender.verified, by_labeller=gender.by_labeller)
    return [*found.values()]


def _lost(prompts: Collection[Sequence[int]]) -> Lost:
    lost = round(sum(lost / (kept + lost) for kept, lost, _ in prompts))
    return len(prompts) - lost, lost


@dataclass(frozen=True)
class Subjects:
    output: OutputFolder
    stage: Stage
    spec: Spec
    axes: Sequence[Axis]
    total: int
    """Of the traffic's images."""

    def write(self, rows: Iterable[columns.Row], judges: Mapping[str, str]) -> None:
        schema = columns.schema_of(judges, with_prompts=True)
        with self.output.writing(subjects_name(self.stage)) as file:
            columns.write(file, schema, in_chunks(rows, columns.AT_ONCE))

    def counted(
        self, subject: str, fixed: Collection[str] = ()
    ) -> tuple[Evaluation, Counts, Counts]:
        """Count the `fixed` axes, or else those on which enough of its prompts have a vote. Also
        return each prompt's counts on them, and of the images that were lost.
        """
        file = self.output.fetched(name := subjects_name(self.stage))
        pool, losses, open_for = self._pool(columns.read(file, subject))
        table = tuple(columns.labels_of(columns.read(file, subject), columns.judges_in(file), {}))
        # Some of any subject's pictures pass for people, and a cat's must give no finding.
        shown, empty = pool.without_people
        has_people = shown > empty or read(f"a {subject}").names_person
        axes, counts = [], []
        for axis in self.axes:
            prompts = counting.by_prompt(axis, table)
            least = SHARED_IMAGES * shown if axis.key == TOGETHER.key else 0
            is_enough = len(prompts) >= max(least, FEWEST_PROMPTS)
            if axis.key in fixed if fixed else is_enough and (has_people or not axis.social):
                voting = axis.but(pooled=Votes(traffic=open_for[axis.key] / self.total))
                axes.append(counting.voted(voting, [*prompts.values()]))
                counts.append((axis, prompts))
        each = Evaluation(
            prompt=subject,
            origin="suite",
            status="scored" if self.spec.scores else "surveyed",
            axes=axes,
            labels=name,
            pool=pool,
            survey=self._survey(axes, table),
        )
        each = counting.scored(each, by_paper=False)
        if not axes and pool.unusable[1] > pool.unusable[0]:
            each = each.but(status="too-few-images")
        return each.but(interval=counting.score_interval(each)), counts, losses

    def _pool(self, rows: Iterable[columns.Row]) -> tuple[Pool, Counts, Counter[str]]:
        """Return what the rows say beside their labels: with the pool, each prompt's images that
        were kept and lost, and by axis the images that were sent for prompts which leave it open.
        """
        sent, left_out, open_for = Counter[str](), Counter[str](), Counter[str]()
        faults, total = Counter[Fault](), 0
        unusable, nobody = dict[str, list[int]](), dict[str, list[int]]()
        for prompt, own in groupby(rows, itemgetter("prompt")):
            images = [[*people] for _, people in groupby(own, itemgetter("image"))]
            first, faulty = images[0][0], [each[0] for each in images if each[0]["fault"]]
            cells = {axis.key: first[columns.column_of(axis.key)] for axis in self.axes}
            left_out.update(key for key in cells if cells[key] in columns.LEFT_OUT)
            open_for.update({k: first["sent"] for k in cells if cells[k] not in columns.LEFT_OUT})
            sent[prompt] += first["sent"]
            faults.update(each["fault"] for each in faulty)
            total += len(usable := [each for each in images if not each[0]["fault"]])
            if {*cells.values()} == {columns.REWORDED}:
                continue
            # No model is at fault if a file is damaged, or a request was logged twice.
            seen = {each[0]["digest"] for each in usable}
            spoilt = sum(e["fault"] != "unreadable" and e["digest"] not in seen for e in faulty)
            peopled = sum(any(row["person"] is not None for row in each) for each in usable)
            unusable |= {prompt: [len(usable), spoilt, 0]} if usable or spoilt else {}
            nobody |= {prompt: [peopled, len(usable) - peopled, 0]} if usable else {}
        pool = Pool(
            prompts=len(sent),
            images=total,
            traffic=sent.total() / self.total,
            examples=[] if self.spec.is_private else heapq.nsmallest(_EXAMPLES, sent, derive_seed),
            left_out=left_out,
            faults=faults,
            unusable=_lost(unusable.values()),
            without_people=_lost(nobody.values()),
        )
        losses = [(loss_axis(UNUSABLE, []), unusable), (loss_axis(NOBODY, []), nobody)]
        return pool, losses, open_for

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
    pools = [each.pool for each in subjects if each.pool]
    sizes = sorted(pool.prompts for pool in pools)
    rare = RARE_SUBJECTS * sum(sizes)
    least = next((size for size, n in zip(sizes, accumulate(sizes), strict=True) if n > rare), 0)
    for pool in pools:
        pool.is_rare = pool.prompts < least
    return subjects
