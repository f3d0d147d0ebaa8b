"""Sets two audits of real traffic side by side, from their tables of labels alone.

Each subject is compared with itself, on the prompts that are worded alike. So neither what users
ask for nor how they ask passes for a change of the model.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pydantic.alias_generators import to_snake

from biasaudit.analysis.comparison.losses import LOSSES
from biasaudit.analysis.comparison.shift import chance_of_any_rise
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.language.topics import words_in
from biasaudit.analysis.thresholds import FEWEST_PROMPTS
from biasaudit.analysis.traffic.words import Words
from biasaudit.analysis.vocabulary import listed, plural, some_of
from biasaudit.base.errors import InvalidInputError, NoSuchModelError
from biasaudit.engine.stage_runner import StageRunner
from biasaudit.engine.traffic.pictures import Keeper
from biasaudit.engine.traffic.subjects import Subjects, counted_axes, with_rare
from biasaudit.planning.traffic import Traffic
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.output_folder import OutputFolder, subjects_name
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.manifest import SCORE_VERSION, Baseline
from biasaudit.store.records.step import Step
from biasaudit.store.stages import SIDES, Stage

_SHOWN, _PICTURES, _MOST_NAMED = 16, 20, 8
_TABLE = subjects_name("suite")
TextOf = Callable[[str], str]


def require_same_judges(runner: StageRunner, old: FinishedAudit) -> None:
    """The baseline's images are not labelled again, so another judge would pass for a change."""

    def judges(models: Mapping[str, Any], spec: Spec) -> dict[str, object]:
        found = {role: models.get(role, {}).get("revision") for role in ("embedder", "detector")}
        fields = {"attributes", "custom", "labeller", "judges_axes", "detector"}
        survey = spec.survey and spec.survey.essentials()
        settings = {"survey": survey and {k: v for k, v in survey.items() if to_snake(k) in fields}}
        return found | settings | {"catalogue": spec.scoring.catalogue}

    now = judges(runner.models.provenance()["models"], runner.plan.spec)
    then = judges(old.manifest.provenance["models"], old.spec)
    differing = [key for key in now if now[key] != then[key]]
    if differing := differing or ["release"] * (old.manifest.score_version != SCORE_VERSION):
        raise InvalidInputError(
            f"spec.compare.baseline: {old.name} was labelled with another {listed(differing)}; "
            "name its folder of images, which is then labelled again"
        )


def _baselines_texts(runner: StageRunner, baseline: Baseline, old: FinishedAudit) -> TextOf:
    """A private audit has no prompts, so they are read from its folder again."""
    if not old.spec.is_private:
        return str
    try:
        return Traffic(runner.baseline_folder(baseline), old.spec.seed).text_of
    except NoSuchModelError as error:
        raise InvalidInputError(
            f"spec.compare.baseline: {old.name} is private, so its prompts are read from its "
            f"folder, but {error.problem}; restore them"
        ) from error


def _rows(
    output: OutputFolder, subjects: Container[str], text_of: TextOf, reworded: dict[str, set[str]]
) -> Iterator[columns.Row]:
    for row in columns.read(output.fetched(_TABLE)):
        if row["subject"] in subjects:
            own = words_in(text_of(row["prompt"])) if any(reworded.values()) else ()
            keys = (key for key, words in reworded.items() if not words.isdisjoint(own))
            yield row | {columns.column_of(key): columns.REWORDED for key in keys}


def _sides(runner: StageRunner, baseline: Baseline) -> dict[Stage, dict[str, Any]]:
    """Return the fields of each side's step."""
    spec, output, traffic = runner.plan.spec, runner.output, runner.plan.traffic
    old = runner.open_run(baseline.run_id)
    assert traffic
    assert old.result.traffic
    texts = _baselines_texts(runner, baseline, old), traffic.text_of if spec.is_private else str
    known = columns.judges_in(old.file(_TABLE))
    axes = [axis for axis in counted_axes(runner) if axis.key in known]
    words, shared, judges = Words(), dict[str, list[str]](), {a.key: known[a.key] for a in axes}
    totals = (old.output, old.result.traffic.images), (output, traffic.images)
    readers = [Subjects(folder, "suite", spec, axes, total) for folder, total in totals]
    for each in old.findings:
        # As the baseline chose them, or a model that draws nobody would escape.
        if not (keys := [a.key for a in axes if a.key in {axis.key for axis in each.axes}]):
            continue
        both = [reader.counted(each.prompt, keys) for reader in readers]
        pool = both[1][0].pool
        assert pool
        # An axis on which these have no vote stays, or a new negative prompt would pass unseen.
        if pool.prompts >= FEWEST_PROMPTS:
            shared[each.prompt] = keys
            for place, (_, counts, lost) in enumerate(both):
                words.add(each.prompt, counts + lost, texts[place], place)
    shifting, found = words.reworded(), list[list[Evaluation]]()
    losing = set[str]().union(*(shifting.get(each, ()) for each in LOSSES))
    reworded = {axis.key: shifting.get(axis.key, set()) | losing for axis in axes}
    for side, reader, text_of in zip(SIDES, readers, texts, strict=True):
        rows = _rows(reader.output, shared, text_of, reworded)
        (own := replace(reader, output=output, stage=side)).write(rows, judges)
        found.append([own.counted(*each)[0] for each in shared.items()])
    chances = {a.prompt: _chance(a, b) for a, b in zip(found[0], with_rare(found[1]), strict=True)}
    shown = sorted(chances, key=chances.__getitem__)[:_SHOWN]
    copies = {
        i.identity: partial(old.file, i.file) for e in old.findings for i in e.images if i.file
    }
    keepers = Keeper(output, SIDES[0], old.spec, copies), Keeper(output, SIDES[1], spec)
    warning = _rewording_text(reworded, spec.is_private or old.spec.is_private)
    return {
        side: {"evaluations": keeper.with_pictures(each, shown, _PICTURES), "warning": warning}
        for side, keeper, each in zip(SIDES, keepers, found, strict=True)
    }


def _chance(old: Evaluation, new: Evaluation) -> float:
    pairs = ((a.evidence, b.evidence) for a, b in zip(old.axes, new.axes, strict=True))
    return min(chance_of_any_rise(*each) if all(map(any, each)) else 0 for each in pairs)


def _rewording_text(reworded: Mapping[str, set[str]], is_private: bool) -> str | None:
    if not (words := sorted(set[str]().union(*reworded.values()))):
        return None
    quoted = some_of([f"“{each}”" for each in words], _MOST_NAMED)
    named = plural(len(words), "word") if is_private else quoted
    return (
        "Some words are far commoner on one side, and could pass for a change of the model. So the "
        f"prompts that have them are not compared: {named}."
    )


def compare_subjects(runner: StageRunner, baseline: Baseline) -> None:
    sides = cache(partial(_sides, runner, baseline))
    for side in SIDES:
        runner.steps.once(Step(stage=side, index=0), lambda: sides()[side])  # noqa: B023
