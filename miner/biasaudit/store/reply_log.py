"""Keeps the LLM's replies in the output folder, in one file for each step."""

import json
from typing import Any

from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.step import Step


class ReplyLog:
    def __init__(self, output: OutputFolder) -> None:
        self._output = output
        self.step: Step | None = None
        """The step that started last."""

    def start(self, step: Step) -> None:
        """Log to this step's file from now on, in place of what an unfinished attempt left."""
        self.step = step
        (self._output.path / self._output.replies_name(step)).unlink(missing_ok=True)

    def add(self, entry: dict[str, Any]) -> None:
        assert self.step
        file = self._output.path / self._output.replies_name(self.step)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry) + "\n")
