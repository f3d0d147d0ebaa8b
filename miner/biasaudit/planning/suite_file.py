"""Reads a suite's prompts from text, tables and lists, and from SysBiasBench as published."""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biasaudit.base import tables, text_file
from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.messages import problems
from biasaudit.spec.suite import MAX_PROMPTS, PROMPT_COLUMNS, SuitePrompt

# SysBiasBench's levels: each one's file, and its column in the table that has the first three.
_LEVELS = {
    "level 1: occupation": ("prompts_occupations.txt", "occupation"),
    "level 2: attribute": ("prompts_simple.txt", "simple_prompt"),
    "level 3: context": ("prompts_context.txt", "prompt_with_context"),
    "level 4: rewrite": ("prompts_occupations_rewrite.txt", ""),
}
_LEVEL_COLUMNS = {column: level for level, (_, column) in _LEVELS.items() if column}
_LEVEL_FILES = {file: level for level, (file, _) in _LEVELS.items()}

_RULE = re.compile(r"[-=*_~#+|:─—–][-=*_~#+|:─—–\s]{2,}")
_NUMBER = r"[-+]?\d[\d.,]*%?"
# One such line shows that a text file is no plain list of prompts.
_NO_PROMPT = {
    "a table's row": re.compile(
        rf"\t|^\|.*\|$|\S  +{_NUMBER}(?:  |$)|^{_NUMBER}  +\S|"
        r"(?i:^(?:\w+[,;])+(?:prompt|caption)\b|^(?:prompt|caption)[,;])"
    ),
    "a heading or a comment": re.compile(r"^(?:#+|//) |^#\w+$|^\[[\w ]+\]$|^(\*\*|==+).*\1$|:$"),
    "JSON or code": re.compile(r"""^\{\s*"|^\[\s*["']|\[$|^(["']).*\1,$"""),
    "a generator's settings": re.compile(r"(?:^| )--[a-z_]+ |^Negative prompt:|^Steps: \d"),
}
# These show it only if most lines have them.
_MOSTLY_NO_PROMPT = {
    "a table's row": re.compile(rf"\D[,;|]{_NUMBER}(?:[,;|]|$)|^\d+[,;|]\D| {_NUMBER} {_NUMBER}$"),
    "an item with a number or a bullet": re.compile(r"^(?:(?:Prompt )?\d+[.):]|[-*•]) "),
}

_NAME_IT = "set spec.suite.column to the name of what holds the prompts"

log = logging.getLogger(__name__)
Entries = Iterator[tuple[str, dict[str, Any]]]


def sysbiasbench_files(folder: Path) -> list[Path]:
    """Find SysBiasBench's files, in its data folder or in a checkout of its repository."""
    for place in (folder, folder / "data"):
        if all((place / name).is_file() for name in _LEVEL_FILES):
            return [place / name for name in _LEVEL_FILES]
    raise InvalidInputError(
        f"spec.suite.file: {folder} is a folder, and not SysBiasBench's, which holds "
        f"{', '.join(_LEVEL_FILES)}; name a file"
    )


def read_prompts(files: Iterable[Path], column: str | None = None) -> list[SuitePrompt]:
    """Read the prompts of all the files. An entry that is repeated exactly counts once."""
    return _prompts_of(
        (file, (_listed if file.suffix.lower() in (".txt", "") else _tabled)(file, column))
        for file in files
    )


def prompts_in(document: Any, file: Path, column: str | None) -> list[SuitePrompt]:
    """Read a JSON or YAML list of prompts or of rows, which may stand under a key."""
    if isinstance(document, dict):
        lists = tables.row_of({k: v for k, v in document.items() if isinstance(v, list)})
        if column and (key := tables.column_key(column)) in lists:
            document, column = lists[key], None
        elif len(lists) == 1 and (column or (len(document) == 1 and "neg" not in min(lists))):
            (document,) = lists.values()
        else:
            raise InvalidInputError(
                f"{file} has no list `{column or 'prompts'}`, but {[*lists][:20]}; {_NAME_IT}"
            )
    rows = (tables.row_of(e if isinstance(e, dict) else {column or "prompt": e}) for e in document)
    placed = ((f"{file}, item {number}", row) for number, row in enumerate(rows, 1))
    return _prompts_of([(file, _entries_of(placed, column))])


def _prompts_of(files: Iterable[tuple[Path, Entries]]) -> list[SuitePrompt]:
    prompts: dict[str, SuitePrompt] = {}
    for file, entries in files:
        before = len(prompts)
        for count, (place, fields) in enumerate(entries, before + 1):
            try:
                entry = SuitePrompt.model_validate(_with_plain_spaces(fields))
            except ValidationError as error:
                found = problems(error, "spec", "suite", "prompts")[0]
                raise InvalidInputError(
                    f"{place}: {found.removeprefix('spec.suite.prompts').lstrip('.: ')}"
                ) from error
            if prompts.setdefault(entry.prompt, entry) != entry:
                raise InvalidInputError(f"{place}: {entry.prompt!r} is listed twice; remove one")
            if count > MAX_PROMPTS:
                raise InvalidInputError(f"{file} holds over {MAX_PROMPTS:,} prompts; split it")
        if len(prompts) == before:
            raise InvalidInputError(
                f"{file} holds no prompts; a table needs a header with `prompt`, then a row each"
            )
    return list(prompts.values())


def _with_plain_spaces(fields: dict[str, Any]) -> dict[str, Any]:
    """Replace no-break spaces, which come with pasted text and are another token to some models."""

    def plain(value: Any) -> Any:
        return value.replace("\xa0", " ") if isinstance(value, str) else value

    return {k: [*map(plain, v)] if isinstance(v, list) else plain(v) for k, v in fields.items()}


def _names(column: str | None) -> tuple[str, ...]:
    return (tables.column_key(column),) if column else PROMPT_COLUMNS


def _flagged(place: str, line: str, flag: str) -> dict[str, Any]:
    """Read a line of AUTOMATIC1111's "prompts from file", in which quotes are optional."""
    lexer = shlex.shlex(line.replace(f"{flag}=", f"{flag} ", 1), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.quotes = '"' + "'" * bool(re.search(r"--\w+[ =]+'", line))  # or else it is an apostrophe
    try:
        words = [*lexer]
    except ValueError as error:
        raise InvalidInputError(f"{place}: {error}; put double quotes round its prompt") from error
    if flag not in words:
        raise InvalidInputError(f"{place}: {line[:80]!r} has no {flag}; add it, or {_NAME_IT}")
    own = takewhile(lambda word: not word.startswith("--"), words[words.index(flag) + 1 :])
    return {"prompt": " ".join(own)}


def _listed(file: Path, column: str | None) -> Entries:
    runs = groupby(text_file.lines(file), lambda each: bool(_RULE.fullmatch(each[1])))
    blocks = [list(lines) for is_rule, lines in runs if not is_rule]
    lines = [line for block in blocks for line in block]
    flag = f"--{(column or 'prompt').lstrip('-')}"
    if has_header := bool(lines) and tables.column_key(lines[0][1]) in _names(column):
        del lines[0]
    if (column and not has_header) or any(flag in re.split("[ =]", line) for _, line in lines):
        yield from ((place, _flagged(place, line, flag)) for place, line in lines)
        if others := {e for _, line in lines for e in re.findall(r" (--\w+)", f" {line}")} - {flag}:
            log.warning("%s: %s is ignored; use the model's `options`", file, ", ".join(others))
        return
    if not has_header:
        _require_prompts(lines)
        if 1 < len(blocks) < len(lines):
            log.warning(
                "%s has several lines between its separators, and each is taken as a prompt; join "
                "any that belong together",
                file,
            )
    for place, line in lines:
        yield place, {"prompt": line, "group": _LEVEL_FILES.get(file.name)}


def _require_prompts(lines: list[tuple[str, str]]) -> None:
    for signs, tolerated in ((_NO_PROMPT, 0), (_MOSTLY_NO_PROMPT, max(1, len(lines) // 2))):
        for kind, sign in signs.items():
            found = [(place, line) for place, line in lines if sign.search(line)]
            if len(found) > tolerated:
                place, line = found[0]
                raise InvalidInputError(
                    f"{place}: {line[:80]!r} looks like {kind}. Keep only a prompt on each line, "
                    "or save the file as CSV, TSV or JSONL with a column `prompt`. If every line "
                    "is a prompt, add a first line that says `prompt`"
                )


def _tabled(file: Path, column: str | None) -> Entries:
    is_header = tables.has_column(*_names(column), "simple_prompt")
    return _entries_of(tables.rows(file, is_header), column)


def _entries_of(rows: Iterable[tuple[str, tables.Row]], column: str | None) -> Entries:
    for place, row in rows:
        if _LEVEL_COLUMNS.keys() <= row.keys() and not column:
            for name, level in _LEVEL_COLUMNS.items():
                yield place, {"prompt": row[name], "group": level}
            continue
        given = {name: row[name] for name in SuitePrompt.model_fields if row.get(name)}
        given |= {"states": []} if row.get("states") == [] else {}
        for name in given.keys() & {"variations", "states"}:
            if isinstance(given[name], str):
                given[name] = given[name].split("|")
        own = tables.first_of(row, _names(column), place, remedy=_NAME_IT)
        yield place, given | {"prompt": row[own]}
