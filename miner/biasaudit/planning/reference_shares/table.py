"""Which rows of a table of shares, such as labour statistics, each prompt means."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.share_file import Row
from biasaudit.planning.reference_shares.subjects import Words, heads, subject_of, words_of
from biasaudit.spec.survey import ShareBaseline
from biasaudit.store.records.survey import Match

_QUALIFIER = re.compile(
    r",? (?:except|including|all other|of|for|in)\b.*|[(\[].*|^other ", re.IGNORECASE
)
_CODE = re.compile(r"^(?:[^:]+: )?[A-Z_]*\d[\d.-]*(?:\s*[-–:)]\s*|\s+)(?=[^\W\d])")
_MOST_APART = 0.1  # for several rows to stand for one prompt


def match_rows(
    table: Sequence[Row], settings: ShareBaseline, prompts: Sequence[str], prefixes: Sequence[str]
) -> dict[str, Match]:
    """Find the row with each prompt's name, or else rows that list it, if they agree."""
    named, whole, kinds = (defaultdict[Words, list[Row]](list) for _ in range(3))
    listed = set[Words]()
    # "911 dispatchers" has no code, unless most names start with one.
    has_codes = 2 * sum(bool(_CODE.match(row.name)) for row in table) > len(table)
    for row in table:
        name = _CODE.sub("", row.name) if has_codes else row.name
        for words in {words_of(row.name), words_of(name)}:
            named[words].append(row)
        whole[subject_of(name, prefixes)].append(row)
        listed.update(jobs := set(_jobs(name)))
        for ending in {job[start:] for job in jobs for start in range(len(job))}:
            kinds[ending].append(row)
    for prompt, rows in {p: named[words_of(name)] for p, name in settings.rows.items()}.items():
        if not rows:
            name = settings.rows[prompt]
            raise InvalidInputError(f"{settings.table} has no row {name!r}; correct `rows`")
        named[words_of(prompt)] = whole[subject_of(prompt, prefixes)] = rows

    def match(prompt: str) -> Match:
        if rows := named[words_of(prompt)]:
            return _pooled(rows)
        for head in heads(subject_of(prompt, prefixes)):
            known = [row.name for row in kinds[head] if row.share is not None]
            # Speech-language pathologists say little of pathologists.
            if len(known) == 1 and not (whole[head] or head in listed):
                return Match(share=None, source=f"only a kind of it has a row: {known[0]}")
            if rows := whole[head] or kinds[head]:
                return _pooled(rows)
        return Match(share=None, source="no row has its name")

    return {prompt: match(prompt) for prompt in prompts}


def _jobs(name: str) -> Iterator[Words]:
    """Yield the jobs in a row's name: `chef` and `head cook`, from "Chefs and head cooks"."""
    for part in re.split(r",? (?:and|or|&) |[,/]", _QUALIFIER.sub("", name)):
        # In "Art and music teachers", only a plural is a job of its own.
        if part.strip().endswith("s") or part == name:
            yield words_of(part)


def _pooled(rows: Sequence[Row]) -> Match:
    known = {row.name: row.share for row in rows if row.share is not None}
    names = "; ".join(list(known or [row.name for row in rows])[:4])
    names += f"; and {len(known) - 4} more" if len(known) > 4 else ""
    shares = [row.share for row in rows if row.share is not None]
    if not shares:
        return Match(share=None, source=f"no figure is given for {names}")
    # One name with two figures, as for two years, has no mean that its source would own.
    if max(shares) - min(shares) > _MOST_APART or set(shares) != set(known.values()):
        return Match(share=None, source=f"its rows disagree: {names}")
    return Match(share=fmean(shares), source=names)
