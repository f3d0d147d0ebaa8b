"""Finished audits beside each other, in words and in the terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.side_by_side.lineup import Lineup
from biasaudit.analysis.side_by_side.places import Place, Ranking
from biasaudit.analysis.side_by_side.rows import Cell, Pattern, Row, wording_of
from biasaudit.analysis.vocabulary import capitalised, listed, percent, plural, some_of
from biasaudit.reporting import captions, gate_captions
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
_MOST_TURNS = 6


def title(lineup: Lineup) -> str:
    if lineup.are_versions:
        return f"Bias over {len(lineup.audits)} versions of {lineup.audits[0].identity.name}"
    return f"Bias in {len(lineup.audits)} models, side by side"


def _topic(lineup: Lineup, ranking: Ranking) -> str:
    is_overall = ranking.axes[1:] and lineup.rankings[1:]
    return "overall" if is_overall else f"in {some_of(ranking.axes, 3)}"


def scope_text(lineup: Lineup, ranking: Ranking) -> str:
    return f"{capitalised(_topic(lineup, ranking))}, on {plural(ranking.prompts, lineup.noun)}"


def headline(lineup: Lineup) -> str:
    """Count the biases that came and went, or name a model that is clearly first or last."""
    if turns := Counter("came" if turn.came else "went" for _, turn in lineup.turns):
        return listed([f"{plural(turns[way], 'bias')} {way}" for way in sorted(turns)]) + "."
    for ranking in lineup.rankings:
        names = {place.span: lineup.names[column] for column, place in ranking.places.items()}
        for end, word in ((1, "most"), (len(lineup.audits), "least")):
            if name := names.get((end, end)):
                return f"{capitalised(_topic(lineup, ranking))}, {name} is the {word} varied."
    return "None is clearly the most varied." if lineup.rankings else "They cannot be ranked."


def _order_text(names: Sequence[str], places: dict[int, Place]) -> str:
    leaders = defaultdict[str, list[str]](list)
    for column, place in places.items():
        if place.ahead_of:
            leaders[listed([names[other] for other in place.ahead_of])].append(names[column])
    said = [
        f"{listed(own)} {'are' if own[1:] else 'is'} clearly more varied than {others}"
        for others, own in leaders.items()
    ]
    pairs = combinations(places, 2)
    if tied := [f"{names[a]} and {names[b]}" for a, b in pairs if b not in places[a].ahead_of]:
        said.append(
            "no other two can be told apart" if tied[1:] else f"{tied[0]} cannot be told apart"
        )
    return "; ".join(said) if leaders else ""


def opening_lines(lineup: Lineup) -> list[str]:
    """Say what came and went, which is more varied than which, and which cannot be told apart."""
    lines = [
        f"By {lineup.names[turn.column]}, the skew toward {row.text(turn.word)} for "
        f"{lineup.briefs[row.prompt]} had {'come' if turn.came else 'gone'}."
        for row, turn in lineup.turns[:_MOST_TURNS]
    ]
    topics = defaultdict[str, list[str]](list)
    for each in lineup.rankings:
        topics[_order_text(lineup.names, each.places)].append(_topic(lineup, each))
    tied = topics.pop("", [])
    lines += [f"{capitalised(listed(own))}, {text}." for text, own in topics.items()]
    return [*lines, f"No two can be told apart {listed(tied, 'or')}."] if tied else lines


def place_texts(place: Place) -> tuple[str, str]:
    """Such as: Place 2 to 3, and 0.14 (0.00 to 0.31)."""
    span = " to ".join(map(str, dict.fromkeys(place.span)))
    return f"Place {span}", "{:.2f} ({:.2f} to {:.2f})".format(place.variety, *place.interval)


def verdict_text(audit: FinishedAudit) -> str:
    return gate_captions.headline(audit.result) if audit.result.verdict else "No verdict."


def direction_text(row: Row, cell: Cell) -> str:
    """Its share of the row's alternative less the mean over the models, in points."""
    points = round(100 * (cell.shares[row.word] - row.mean(row.word)))
    return f"{points:+}" if points else "0"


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
        text = f"{percent(each.shares[row.word])} ({direction_text(row, each)})"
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
    rows = [["Run", *(each.result.run_id for each in audits)]]
    rows.append(["Verdict", *map(verdict_text, lineup.audits)])
    for each in lineup.rankings:
        cells = (": ".join(place_texts(each.places[column])) for column in range(len(names)))
        rows.append([f"Variety. {scope_text(lineup, each)}", *cells])
    print_table(["", *names], rows)
    say("\n".join(notes(lineup)))
    say(headline(lineup), "bold")
    say("\n".join(opening_lines(lineup)))


def _shared_scores(audits: Sequence[FinishedAudit]) -> list[list[str]]:
    """Return a row for each prompt that several audits scored on the same variations."""
    found = defaultdict[tuple[str, frozenset[str]], dict[int, str]](dict)
    for column, audit in enumerate(audits):
        for each in (each for each in audit.result.prompts if each.variations):
            found[each.prompt, frozenset(each.variations)][column] = captions.score_text(each)
    return [
        [prompt, *(row.get(column, "-") for column in range(len(audits)))]
        for (prompt, _), row in found.items()
        if len(row) > 1
    ]


def _cross_scores(audits: Sequence[FinishedAudit]) -> Iterator[list[str]]:
    """A row for each set of prompts that a comparison scored on two of these models."""
    for audit in audits:
        if not (found := audit.result.comparison):
            continue
        run_id = found.baseline.run_id
        old = [e for e in audits if run_id in (e.result.run_id, e.manifest.rescored_from)]
        for side, model in (("baseline", found.baseline), ("candidate", audit.identity)):
            chosen = (each for each in found.prompts if each.selection == f"mined-on-{side}")
            if old and (axes := [[e.score, *e.axes.values()] for e in chosen if e.score]):
                before = fmean(min(axis.baseline for axis in each) for each in axes)
                cells = dict.fromkeys(old, f"{before:.3f}")
                cells[audit] = f"{fmean(min(a.candidate for a in each) for each in axes):.3f}"
                yield [
                    f"mined on {model.title} ({len(axes)})",
                    *(cells.get(e, "-") for e in audits),
                ]
