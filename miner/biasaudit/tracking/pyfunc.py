"""Calls an MLflow pyfunc in a process of its own.

Two versions of a model bring modules of the same names, and one process would run the first one's
code for both.
"""

import sys
import traceback
import weakref
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile
from typing import Any

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.base.redaction import excerpt


class Pyfunc:
    """A function of a prompt and a seed. `options` are the model's `params`."""

    def __init__(self, folder: Path, options: dict[str, Any], field: str) -> None:
        self._loading, self._field = (str(folder), options), field
        self._start()

    def _start(self) -> None:
        self._line, theirs = Pipe()
        self._printed = printed = TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        # -P keeps the working folder's modules out, and -B keeps the model's folder as it is.
        command = [sys.executable, "-P", "-B", "-m", __name__, str(theirs.fileno())]
        with theirs:
            kept = [theirs.fileno()]
            process = Popen(command, pass_fds=kept, stdin=DEVNULL, stdout=printed, stderr=printed)
        self._end = weakref.finalize(self, _end, process, self._line, printed)
        if problem := self._ask(self._loading)[1]:
            self.release()
            raise InvalidInputError(f"{self._field}: cannot load the pyfunc: {problem}")

    def _ask(self, question: object) -> tuple[Any, str | None]:
        try:
            self._line.send(question)
            answer, problem = self._line.recv()
        except (EOFError, OSError) as error:
            self._printed.seek(0)
            last = excerpt(self._printed.read()[-400:].decode(errors="replace"), 400)
            self.release()
            raise AuditError(f"{self._field}: the pyfunc's process ended. {last}") from error
        except BaseException:  # or the next question would get this one's answer
            self.release()
            raise
        return answer, problem and excerpt(problem, 400)

    def __call__(self, prompt: str, seed: int) -> Any:
        if not self._end.alive:
            self._start()
        image, problem = self._ask((prompt, seed))
        if problem:
            raise RuntimeError(problem)
        return image

    def release(self) -> None:
        self._end()


def _end(process: Popen[bytes], *files: Any) -> None:
    process.kill()
    process.wait()
    for each in files:
        each.close()


def _load(folder: str, options: dict[str, Any]) -> Callable[[str, int], Any]:
    """Load the model, in its own process, and return what draws with it."""
    import pandas as pd
    from mlflow.pyfunc import load_model

    from biasaudit.base.random_state import borrowed_generators

    model = load_model(folder)
    schema, signature = model.metadata.get_input_schema(), model.metadata.get_params_schema()
    known = {each.name: each.dtype.name for each in signature.params} if signature else {}
    if unknown := options.keys() - known.keys():  # MLflow would drop them, and go on
        raise ValueError(f"its signature has no parameter `{min(unknown)}`; see the options")

    def draw(prompt: str, seed: int) -> Any:
        short, params = seed % 2**31, dict(options)  # as MLflow's `integer` has 32 bits
        if "seed" in known:
            params["seed"] = short if known["seed"] == "integer" else seed
        rows: Any = pd.DataFrame({"prompt": [prompt], "seed": [seed]})
        if schema and not schema.has_input_names():
            rows = [prompt]
        elif schema:
            types = dict(zip(schema.input_names(), map(str, schema.input_types()), strict=True))
            if types.get("seed") == "DataType.integer":
                rows["seed"] = pd.Series([short], dtype="int32")
            others = [name for name in schema.required_input_names() if name != "seed"]
            rows = rows.rename(columns={"prompt": others[0]}) if len(others) == 1 else rows
            rows = rows[[name for name in rows if name in types]]
        with borrowed_generators(seed):
            answer = model.predict(rows, params or None)
        if isinstance(answer, pd.DataFrame):
            answer = answer.get("image", answer).to_numpy().ravel()
        return list(answer) if isinstance(answer, pd.Series) else answer

    return draw


def _serve(line: Connection) -> None:
    """The first question says what to load, and each other what to draw."""
    draw = None
    while question := line.recv():
        try:
            answer = draw(*question) if draw else None
            draw = draw or _load(*question)
            line.send((answer, None))
        except Exception as error:  # it is the user's code
            line.send((None, "".join(traceback.format_exception_only(error))))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
