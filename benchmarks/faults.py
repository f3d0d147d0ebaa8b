"""Does an audit on real models outlive kills, signals and an outage of MLflow?"""

import os
import random
import shutil
import signal
import time
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.audits import arguments, calibration_search, write_audit
from benchmarks.fault_rig import Command, differences, evidence
from biasaudit import cli
from biasaudit.base.cache import FOLDER_VARIABLE
from biasaudit.store.output_folder import OutputFolder
from tools.servers import MLFLOW_SERVER, free_port, serving


class _Trials:
    def __init__(self, work: Path, spec: dict[str, Any], url: str) -> None:
        self._work, self._spec, self._url, self._numbers = work, spec, url, count()
        began = time.monotonic()
        self._calm = evidence(url, self.command().finish().run_id)
        self._seconds = time.monotonic() - began
        print(f"Undisturbed: {self._seconds:.0f} s", flush=True)

    def command(self, **fields: object) -> Command:
        name = f"audit-{next(self._numbers)}"
        spec = self._spec | fields | {"tracking": {"experiment": name}}
        return Command(write_audit(self._work / f"{name}.yaml", spec), self._work / name, self._url)

    def differences(self, command: Command) -> list[str]:
        return differences(evidence(self._url, command.finish().run_id), self._calm)

    def kill(self, times: int, lose_folder: bool) -> None:
        rng, lost, differing, audits = random.Random(lose_folder), list[int](), list[str](), 0
        while len(lost) < times:
            command, audits = self.command(), audits + 1
            lost += command.kill_repeatedly(times - len(lost), self._seconds / 2, rng, lose_folder)
            differing += self.differences(command)
        print(
            f"{times} kills in {audits} audits, folder {'lost' if lose_folder else 'kept'}: "
            f"{sum(lost)} finished steps repeated, at most {max(lost, default=0)} for one kill; "
            f"differences: {differing}",
            flush=True,
        )

    def stop(self) -> None:
        command, rng, took = self.command(), random.Random(0), []
        for number in (signal.SIGTERM, signal.SIGINT) * 2:
            (process := command.start()).join(rng.uniform(1, self._seconds / 4))
            assert process.pid
            os.kill(process.pid, number)
            began = time.monotonic()
            process.join()
            took.append(f"{number.name} {time.monotonic() - began:.1f} s, exit {process.exitcode}")
        print(f"{'; '.join(took)}; differences: {self.differences(command)}", flush=True)


def _wait_for_steps(command: Command, steps: int) -> None:
    while len(command.finished_steps()) < steps:
        time.sleep(0.2)


def main() -> None:
    parser = arguments(__doc__, "faults")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--outage", type=int, default=120, help="In seconds.")
    args = parser.parse_args()
    os.environ[FOLDER_VARIABLE] = "off"
    cli.main()
    spec = calibration_search(args.llm, "float32", "gender")
    spec["mine"] |= {"population": 2, "select": 1, "mutations": 1, "generations": 4, "top": 1}
    spec["scoring"] = {"images": 4, "variations": 2, "proofImages": 1}
    work = args.work.absolute()
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    server = partial(serving, MLFLOW_SERVER, work, free_port())
    with server() as url:
        trials = _Trials(work, spec, url)
        trials.kill(args.kills, lose_folder=False)
        trials.kill(args.kills, lose_folder=True)
        trials.stop()
        process = (command := trials.command()).start()
        _wait_for_steps(command, 1)
    process.join()
    result = OutputFolder(command.output).result()
    assert result
    print(f"MLflow down to the end: exit {process.exitcode}, complete on disk: {result.complete}")
    with server():
        print(f"The same command then; differences: {trials.differences(command)}", flush=True)
        longer = spec["mine"] | {"generations": args.outage // 4}
        process = (command := trials.command(mine=longer)).start()
        _wait_for_steps(command, 1)
    before = len(command.finished_steps())
    time.sleep(args.outage)
    with server():
        meanwhile = len(command.finished_steps()) - before
        process.join()
        # The same folder, uploaded to another store in peace.
        copy = shutil.copytree(command.output, work / "copy")
        calm = replace(command, output=copy, uri=f"sqlite:///{work}/calm.db")
        sides = (evidence(each.uri, each.finish().run_id) for each in (command, calm))
        print(
            f"MLflow down for {args.outage} s, in which {meanwhile} steps finished: exit "
            f"{process.exitcode}; differences: {differences(*sides)}"
        )


if __name__ == "__main__":
    main()
