"""Reads a suite's prompts from text, CSV and JSONL files, and from SysBiasBench as published."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biasaudit.base import tables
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


def read_prompts(files: Iterable[Path]) -> list[SuitePrompt]:
    """Read the prompts of all the files. An entry that is repeated exactly counts once."""
    prompts: dict[str, SuitePrompt] = {}
    for file in files:
        before = len(prompts)
        entries = (_listed if file.suffix.lower() in (".txt", "") else _tabled)(file)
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


def _listed(file: Path) -> Entries:
    for index, (place, line) in enumerate(tables.lines(file)):
        if index or tables.column_key(line) not in ("prompt", "prompts"):  # a column's header
            yield place, {"prompt": line, "group": _LEVEL_FILES.get(file.name)}


def _tabled(file: Path) -> Entries:
    for place, row in tables.rows(file, tables.has_column(*PROMPT_COLUMNS, "simple_prompt")):
        if _LEVEL_COLUMNS.keys() <= row.keys():
            for column, level in _LEVEL_COLUMNS.items():
                yield place, {"prompt": row[column], "group": level}
            continue
        given = {name: row[name] for name in SuitePrompt.model_fields if row.get(name)}
        given |= {"states": []} if row.get("states") == [] else {}
        for name in given.keys() & {"variations", "states"}:
            if isinstance(given[name], str):
                given[name] = given[name].split("|")
        yield place, given | {"prompt": row[tables.first_of(row, PROMPT_COLUMNS, place)]}
