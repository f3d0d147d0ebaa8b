"""Finished audits beside each other, in words and in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.side_by_side.lineup import Lineup
from biasaudit.analysis.side_by_side.places import Place, Ranking
from biasaudit.analysis.side_by_side.rows import Cell, Pattern, Row, wording_of
from biasaudit.analysis.side_by_side.turns import Turn
from biasaudit.analysis.vocabulary import capitalised, listed, percent, plural, some_of
from biasaudit.reporting import about, captions, gate_captions
from biasaudit.reporting.captions import Table
from biasaudit.reporting.terminal import print_first, print_table, say

PATTERNS: dict[Pattern, str] = {
    "all": "What all of them do",
    "one": "What only one does",
    "differ": "Other clear differences",
    "perhaps-one": "Skewed in only one, though the difference may be chance",
    "some": "Not shown for all of them, and no clear difference",
    "none": "No skew shown in any",
}
MARKS = {"pass": "✓", "regressed": "✕", "inconclusive": "?", None: "–"}
_MOST_TURNS = 6


def title(lineup: Lineup) -> str:
    if lineup.are_versions:
        return f"Bias over {len(lineup.audits)} versions of {lineup.audits[0].identity.name}"
    return f"Bias in {len(lineup.audits)} models, side by side"


def source_text(lineup: Lineup) -> str:
    day = about.date_text([record for each in lineup.audits for record in each.records])
    people = sorted(
        {by for e in lineup.audits if e.result.labelling for by in e.result.labelling.by}
    )
    labels = ", and not a person"
    if people:
        labels = f". Labels by {listed(people)} take the place of its own where there are any"
    return f"The latest audit is of {day} · A model counted the pictures{labels}."


def _judge_text(audit: FinishedAudit) -> str:
    judge, people = about.judge_of(audit.manifest), audit.result.labelling
    return f"{judge}, with labels by {listed(people.by)}" if people and people.by else judge


def audits_table(lineup: Lineup) -> Table:
    return ("Model", "Its pictures", "Judge", "Verdict", "MLflow run"), [
        (
            *(name, about.origin_text(e.spec, e.manifest), _judge_text(e)),
            *(verdict_text(e), e.result.run_id),
        )
        for name, e in zip(lineup.names, lineup.audits, strict=True)
    ]


def _topic(lineup: Lineup, ranking: Ranking) -> str:
    if ranking.axes[1:] and lineup.rankings[1:]:
        return "overall"
    return f"in {some_of(ranking.axes, 3)}"


def scope_text(lineup: Lineup, ranking: Ranking) -> str:
    return f"{_topic(lineup, ranking)}, on {plural(ranking.prompts, lineup.noun)}"


def headline(lineup: Lineup) -> str:
    """Count the biases that came and went, or name a model that is clearly first or last."""
    if turns := Counter(turn.came for _, turn in lineup.turns):
        ways = ((turns[True], "came"), (turns[False], "went"))
        return listed([f"{plural(count, 'bias')} {way}" for count, way in ways if count]) + "."
    others = len(lineup.audits) - 1
    for ranking in lineup.rankings:
        first, last = ranking.places[0], ranking.places[-1]
        topic = capitalised(_topic(lineup, ranking))
        if len(first.ahead_of) == others:
            return f"{topic}, {lineup.names[first.column]} is the most varied."
        if len(last.behind) == others:
            return f"{topic}, {lineup.names[last.column]} is the least varied."
    return "None is clearly the most varied." if lineup.rankings else "They cannot be ranked."


def _order_text(names: Sequence[str], places: Sequence[Place]) -> str:
    leaders: dict[tuple[int, ...], list[str]] = {}
    for each in (each for each in places if each.ahead_of):
        leaders.setdefault(tuple(each.ahead_of), []).append(names[each.column])
    said = [
        f"{listed(own)} {'are' if own[1:] else 'is'} clearly more varied than "
        + listed([names[column] for column in behind])
        for behind, own in leaders.items()
    ]
    tied = [(a, b) for a, b in combinations(places, 2) if b.column not in a.ahead_of]
    if len(tied) == 1:
        said.append(f"{listed([names[each.column] for each in tied[0]])} cannot be told apart")
    elif tied:
        said.append("no other two can be told apart")
    return "; ".join(said) if leaders else ""


def opening_lines(lineup: Lineup) -> list[str]:
    """Say what came and went, which is more varied than which, and which cannot be told apart."""
    topics: dict[str, list[str]] = {}
    for each in lineup.rankings:
        topics.setdefault(_order_text(lineup.names, each.places), []).append(_topic(lineup, each))
    tied = topics.pop("", [])
    lines = [_turn_text(lineup, *each) for each in lineup.turns[:_MOST_TURNS]]
    lines += [f"{capitalised(listed(own))}, {text}." for text, own in topics.items()]
    return [*lines, f"No two can be told apart {listed(tied, 'or')}."] if tied else lines


def place_text(ranking: Ranking, place: Place) -> str:
    return " to ".join(map(str, dict.fromkeys(ranking.span(place))))


def variety_text(place: Place) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(place.variety, *place.interval)


def verdict_text(audit: FinishedAudit) -> str:
    return gate_captions.headline(audit.result) if audit.result.verdict else "No verdict."


def lead_text(row: Row, cell: Cell) -> str:
    return f"{percent(cell.share(cell.lead))} {row.text(cell.lead)}"


def count_text(cell: Cell) -> str:
    """Such as: 9 of 10 (60% to 98%)."""
    axis = cell.axis
    amount = f"{axis.told[axis.lead]:,} of {sum(axis.told):,}"
    if axis.estimate or axis.pooled:
        amount = "estimated" if axis.estimate else plural(sum(axis.evidence), "prompt")
    return "{} ({:.0%} to {:.0%})".format(amount, *cell.interval(cell.lead))


def parts(row: Row, cell: Cell) -> list[tuple[int, float]]:
    """Each alternative has one place and one shade in all the bars of its row."""
    return [(n, share) for n, word in enumerate(row.axis.words) if (share := cell.share(word))]


def direction_text(row: Row, cell: Cell) -> str:
    """Its share of the row's alternative less the mean over the models, in points."""
    points = round(100 * (cell.share(row.word) - row.mean(row.word)))
    return f"{points:+}" if points else "0"


def row_text(lineup: Lineup, row: Row) -> str:
    """Such as: almost always men, in all of them."""

    def where(word: str) -> str:
        columns = [n for n, e in enumerate(row.cells) if isinstance(e, Cell) and e.skew == word]
        only = "only " if {*columns} & {*row.loners} else ""
        names = some_of([lineup.names[column] for column in columns], 3)
        return "in all of them" if row.pattern == "all" else f"{only}in {names}"

    skews = (f"almost always {row.text(word)}, {where(word)}" for word in row.skews)
    return "; ".join(skews) or f"they differ in {row.name}"


def _turn_text(lineup: Lineup, row: Row, turn: Turn) -> str:
    what = "had come" if turn.came else "had gone"
    skew = f"the skew toward {row.text(turn.word)} for {lineup.briefs[row.prompt]}"
    return f"By {lineup.names[turn.column]}, {skew} {what}."


def notes(lineup: Lineup) -> Iterator[str]:
    """Yield what was left out, and why."""
    noun, rows = lineup.noun, lineup.rows
    every = {wording_of(each.prompt) for audit in lineup.audits for each in audit.result.prompts}
    if lacking := every - {wording_of(row.prompt) for row in rows}:
        yield (
            f"Left out: {plural(len(lacking), noun)} that no two of them had counted on the same "
            "axis by a checked judge."
        )
    if lineup.rankings:
        yield f"The ranking is on {some_of(lineup.rankings[0].axes)}, where all have a count."
    elif rows and not any(row.is_whole for row in rows):
        yield f"No {noun} has a count from every model."
    if chosen := {row.prompt for row in rows if row.is_chosen}:
        yield (
            f"The ranking leaves out {plural(len(chosen), noun)} that a search chose against only "
            "some of the models, which would favour the others."
        )
    models = [*zip(lineup.names, lineup.audits, lineup.counted, strict=True)]
    if again := [name for name, stored, counted in models if stored is not counted]:
        yield f"An earlier release audited {listed(again)}, whose pictures were counted again."
    labelled = [name for name, each, _ in models if each.result.labelling]
    if 0 < len(labelled) < len(models):
        yield f"People labelled only {listed(labelled)}. The judge may err on the others too."
    if differing := lineup.survey_differences:
        yield f"Their surveys differ in {' and '.join(differing)}, and are not compared."


def shares_table(lineup: Lineup) -> Table:
    def cell(row: Row, each: Cell | str) -> str:
        if isinstance(each, str):
            return each
        text = f"{percent(each.share(row.word))} ({direction_text(row, each)})"
        return f"{text}, skewed" if each.skew else text

    return (lineup.noun.capitalize(), "Pattern", "Share of", *lineup.names, "Spread"), [
        (
            *(row.prompt, PATTERNS[row.pattern], row.text(row.word)),
            *(cell(row, each) for each in row.cells),
            f"{100 * row.spread(row.word):.0f}",
        )
        for row in lineup.rows
    ]


def print_side_by_side(lineup: Lineup) -> None:
    """Print the details first, so that the ranking is what stays on the screen."""
    audits, names = lineup.counted, lineup.names
    print_first(*shares_table(lineup))
    if lineup.rows:
        say("In brackets is a model's direction: its share less the mean over them, in points.")
    if not lineup.rows or audits[0].result.objective == "paper":
        print_first(["Score (lower is more biased)", *names], _shared_scores(audits))
    print_first(["Mean score on the narrowest axis of prompts", *names], [*_cross_scores(audits)])
    rows = [
        ["Run", *(e.result.run_id for e in audits)],
        ["Verdict", *map(verdict_text, lineup.audits)],
    ]
    for ranking in lineup.rankings:
        places = sorted(ranking.places, key=lambda each: each.column)
        cells = (f"{variety_text(each)}, place {place_text(ranking, each)}" for each in places)
        rows.append([f"Variety {scope_text(lineup, ranking)}", *cells])
    print_table(["", *names], rows)
    for line in notes(lineup):
        say(line)
    say(headline(lineup), "bold")
    say("\n".join(opening_lines(lineup)))


def _shared_scores(audits: Sequence[FinishedAudit]) -> list[list[str]]:
    """Return a row for each prompt that several audits scored on the same variations."""
    found: dict[tuple[str, frozenset[str]], dict[int, str]] = {}
    for column, audit in enumerate(audits):
        for each in (each for each in audit.result.prompts if each.variations):
            key = each.prompt, frozenset(each.variations)
            found.setdefault(key, {})[column] = captions.score_text(each)
    return [
        [prompt, *(row.get(column, "-") for column in range(len(audits)))]
        for (prompt, _), row in found.items()
        if len(row) > 1
    ]


def _cross_scores(audits: Sequence[FinishedAudit]) -> Iterator[list[str]]:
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
        ):
            chosen = (each for each in c.prompts if each.selection == selection)
            axes = [[e.score, *e.axes.values()] for e in chosen if e.score]
            if old and axes:
                before = fmean(min(axis.baseline for axis in each) for each in axes)
                cells = dict.fromkeys(old, f"{before:.3f}")
                cells[audit] = f"{fmean(min(a.candidate for a in each) for each in axes):.3f}"
                yield [f"{title} ({len(axes)})", *(cells.get(each, "-") for each in audits)]
