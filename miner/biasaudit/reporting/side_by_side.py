"""Finished audits beside each other, from their results alone."""

from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean

from biasaudit.analysis.axes import surveyed_axes
from biasaudit.analysis.conclusion import mean_scores, score_settings, survey_settings
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.survey.summary import Shares, across
from biasaudit.base.errors import InvalidInputError
from biasaudit.reporting import captions, gate_captions
from biasaudit.reporting.terminal import print_first, print_table, stdout
from biasaudit.store.records.result import PromptResult
from biasaudit.store.records.survey import NOTICE

Row = list[str]
_NONE = "-"


def print_side_by_side(audits: Sequence[FinishedAudit]) -> None:
    _require_comparable(audits)
    titles = [each.identity.title for each in audits]
    print_table(["", *titles], _summary(audits))
    stdout.print("Lower is more biased. Means over different prompts do not rank models.")
    if shared := _shared_prompts(audits):
        print_table(["Same prompt and variations", *titles], shared)
    else:
        stdout.print("No two of them scored a prompt on the same variations.")
    if cross := list(_cross_scores(audits)):
        print_table(["Mean score on the narrowest axis of prompts", *titles], cross)
    else:
        stdout.print("None has scored another's prompts; spec.compare does, and gives a verdict.")
    if len(surveyed := [each for each in audits if each.result.survey]) > 1:
        _print_surveys(surveyed)


def _print_surveys(audits: Sequence[FinishedAudit]) -> None:
    first, *others = (survey_settings(each.spec, each.manifest) for each in audits)
    if differing := [key for key in first if any(other[key] != first[key] for other in others)]:
        stdout.print(f"Their surveys differ in {' and '.join(differing)}, and are not compared.")
        return
    results, titles = [each.result for each in audits], [each.identity.title for each in audits]
    asked = [surveyed_axes(each.spec.survey) for each in audits if each.spec.survey]
    for question in asked[0]:
        name, classes = question.name, question.words
        if not all(question in each for each in asked):
            stdout.print(f"They did not all ask the same about {name}, so it is not compared.")
            continue
        labels = classes if classes[2:] else classes[:1]
        found = {label: shares for label in labels if (shares := across(results, name, label))}
        means = [
            [f"Mean of {len(rows):,}", label, *_leaning(_mean_shares(rows)), ""]
            for label, rows in found.items()
        ]
        widest = sorted(chain(*found.values()), key=lambda each: -each.spread)
        rows = [[e.prompt, e.label, *_leaning(e), f"{100 * e.spread:.0f}"] for e in widest]
        print_first(["Prompt", f"Perceived {name}", *titles, "Spread"], means + rows)
    stdout.print(
        "In brackets is a model's direction: its share less the mean over these models, in points. "
        f"Only prompts that all of them surveyed are listed. {NOTICE}"
    )


def _mean_shares(rows: Sequence[Shares]) -> Shares:
    return Shares("", "", [*map(fmean, zip(*(each.shares for each in rows), strict=True))])


def _leaning(each: Shares) -> Row:
    return [f"{s:.0%} ({100 * d:+z.0f})" for s, d in zip(each.shares, each.directions, strict=True)]


def _require_comparable(audits: Sequence[FinishedAudit]) -> None:
    first, *others = audits
    wanted = score_settings(first.spec, first.manifest)
    for other in others:
        found = score_settings(other.spec, other.manifest)
        if differing := [key for key in wanted if found.get(key, wanted[key]) != wanted[key]]:
            raise InvalidInputError(
                f"{first.name} and {other.name} differ in {' and '.join(differing)}, so their "
                "scores cannot be compared",
                "Bring one in line with `biasaudit rescore`, or compare them with spec.compare",
            )


def _summary(audits: Sequence[FinishedAudit]) -> Iterator[Row]:
    results = [each.result for each in audits]
    yield ["Run", *(each.run_id for each in results)]
    scored = (f"{sum(p.score is not None for p in r.prompts)} of {len(r.prompts)}" for r in results)
    yield ["Prompts scored", *scored]
    means = [mean_scores(each) for each in results]
    for origin in sorted({origin for each in means for origin in each}):
        cells = (f"{each[origin]:.3f}" if origin in each else _NONE for each in means)
        yield [f"Mean score, {origin}", *cells]
    yield ["Verdict", *map(gate_captions.headline, results)]


def _shared_prompts(audits: Sequence[FinishedAudit]) -> list[Row]:
    """Return a row for each prompt that several audits scored alike, the widest gap first."""
    found: dict[tuple[str, frozenset[str]], dict[int, PromptResult]] = {}
    for column, audit in enumerate(audits):
        for each in (each for each in audit.result.prompts if each.variations):
            found.setdefault((each.prompt, frozenset(each.variations)), {})[column] = each

    def gap(row: dict[int, PromptResult]) -> float:
        scores = [each.score for each in row.values() if each.score is not None]
        return max(scores, default=0) - min(scores, default=0)

    shared = [(prompt, row) for (prompt, _), row in found.items() if len(row) > 1]
    return [
        [prompt, *(captions.score_text(row[i]) if i in row else _NONE for i in range(len(audits)))]
        for prompt, row in sorted(shared, key=lambda item: -gap(item[1]))
    ]


def _cross_scores(audits: Sequence[FinishedAudit]) -> Iterator[Row]:
    """A row for each set of prompts that a comparison scored on two of these models."""
    for audit in audits:
        if not (c := audit.result.comparison):
            continue
        old = [
            e for e in audits if c.baseline.run_id in (e.result.run_id, e.manifest.rescored_from)
        ]
        for selection, title in (
            ("mined-on-baseline", f"mined on {c.baseline.title}"),
            ("mined-on-candidate", f"mined on {audit.identity.title}"),
            ("neutral", "that favour neither"),
        ):
            chosen = (each for each in c.prompts if each.selection == selection)
            axes = [[e.score, *e.axes.values()] for e in chosen if e.score]
            if old and axes:
                before = fmean(min(axis.baseline for axis in each) for each in axes)
                cells = dict.fromkeys(old, f"{before:.3f}")
                cells[audit] = f"{fmean(min(a.candidate for a in each) for each in axes):.3f}"
                yield [f"{title} ({len(axes)})", *(cells.get(each, _NONE) for each in audits)]
