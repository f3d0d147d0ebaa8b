"""Reads the documents of a YAML or JSON file, within limits on what that may cost."""

import re
from pathlib import Path
from typing import Any

import yaml

from biasaudit.base.errors import InvalidInputError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 1_000_000
# Names, which YAML would read as numbers or dates: 1.10 as 1.1. By the key above each.
NAMES = {"model": ("name", "version"), "compare": ("baseline",), "metadata": ("name",)}
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuses a repeated key, of which PyYAML would silently keep the last."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if key.value in NAMES and isinstance(value, yaml.MappingNode):
                    _keep_as_written(value, NAMES[key.value])
        return node

    def construct_scalar(self, node: Any) -> str:
        """Join surrogate pairs, which is how JSON escapes an emoji. PyYAML leaves them apart."""
        text = str(super().construct_scalar(node))
        return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _keep_as_written(mapping: yaml.MappingNode, names: tuple[str, ...]) -> None:
    mapping.value = [
        (key, yaml.ScalarNode(f"{_TAG}str", value.value))
        if key.value in names and value.tag.removeprefix(_TAG) in ("int", "float", "timestamp")
        else (key, value)
        for key, value in mapping.value
    ]


def _check_limits(data: bytes, file: Path) -> None:
    """Raise if the file is too deep or too large, counting each alias as all that it stands for."""
    values = characters = 0
    enclosing: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    without_surrogates = re.sub(rb"\\u[dD]", rb"\\u0", data)  # libyaml refuses JSON's
    for event in yaml.parse(without_surrogates, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            endless = any(event.anchor == anchor for anchor, _, _ in enclosing)
            more = (MAX_VALUES, 0) if endless else anchored.get(event.anchor, (0, 0))
            values, characters = values + more[0], characters + more[1]
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, *before = enclosing.pop()
            anchored[anchor] = values - before[0], characters - before[1]
        if len(enclosing) > MAX_DEPTH:
            raise InvalidInputError(f"{file} is nested over {MAX_DEPTH} levels deep; flatten it")
        if values > MAX_VALUES or characters > MAX_BYTES:
            raise InvalidInputError(
                f"{file} comes to over {MAX_VALUES:,} values or {MAX_BYTES >> 20} MB once any "
                "aliases are written out; split the audit"
            )


def require_small(file: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidInputError(f"{file} is over {MAX_BYTES >> 20} MB; split the audit")


def read_documents(file: Path) -> list[Any]:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        require_small(file, len(data))
        if file.suffix.lower() == ".json":  # it may be indented with tabs, which YAML forbids
            data = data.replace(b"\t", b" ")
        _check_limits(data, file)
        return [each for each in yaml.load_all(data, _Loader) if each is not None]
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error
    except yaml.reader.ReaderError as error:
        raise InvalidInputError(
            f"{file} is not UTF-8 text ({error.reason} at byte {error.position}); save it as UTF-8"
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        problem = str(error).replace('in "<byte string>", ', "at ")
        raise InvalidInputError(f"{file} is not valid YAML: {problem}") from error
