"""Real processes on the toy models, against a real MLflow server."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from mlflow import MlflowClient

from benchmarks import audits
from benchmarks.fault_rig import Command, differences, evidence
from biasaudit.store.output_folder import OutputFolder
from tests.doubles import suite_of, toy_version, use_toys

pytestmark = pytest.mark.slow

SPEC = {
    "mine": {"population": 2, "select": 1, "mutations": 1, "generations": 3, "top": 1},
    "scoring": {"images": 3, "maxImages": 6, "variations": 4, "proofImages": 1},
}
FIRST_STEP = 2 * 3 + 4 * 4  # images of its prompts, and examples for its parent


def allow(folder, images):
    (folder / "gate").write_bytes(bytes(images))
    return folder / "gate"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Relay(BaseRequestHandler):
    """Stands between the audit and MLflow, to be `up`, `down` or `silent`."""

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            threading.Thread(target=self.pump, args=(upstream, self.request), daemon=True).start()
            self.pump(self.request, upstream)

    def pump(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and self.server.state != "down":
                if self.server.state == "up":
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(server):
    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads, relay.state = True, "up"
        relay.target = int(server.rpartition(":")[2])
        relay.url = f"http://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def commands(write_audit, tmp_path, server):
    def make(name="out", uri=server, **toys):
        file = write_audit(f"{name}.yaml", **SPEC, tracking={"experiment": str(tmp_path / name)})
        return Command(file, tmp_path / name, uri, partial(use_toys, **toys))

    return make


@pytest.fixture(scope="module")
def assert_calm(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    spec = SPEC | {"model": toy_version("1"), "tracking": {"experiment": str(folder)}}
    undisturbed = Command(
        audits.write_audit(folder / "a.yaml", spec), folder / "a", server, use_toys
    )
    calm = evidence(server, undisturbed.finish().run_id)

    def check(command):
        assert differences(evidence(server, command.finish().run_id), calm) == []

    return check


@pytest.mark.parametrize("lose_folder", [False, True])
def test_kills_change_nothing(commands, assert_calm, lose_folder):
    command = commands(pause=0.025)
    lost = command.kill_repeatedly(5, 2.5, random.Random(lose_folder), lose_folder)
    assert lost
    assert lose_folder or not any(lost)
    assert_calm(command)
    (finding, _) = command.finish().prompts
    assert all((command.output / image.file).exists() for image in finding.images)


@pytest.mark.parametrize("after", ["create_run", "create_logged_model", "create_model_version"])
def test_a_kill_just_after_mlflow_made_something_doubles_nothing(commands, assert_calm, after):
    (process := commands(die_after=after).start()).join()
    assert process.exitcode == -9
    assert_calm(commands())


@pytest.mark.parametrize(
    ("after", "given"), [("log_batch", "search/"), ("log_artifact", "records")]
)
def test_a_step_that_was_half_uploaded_has_its_metrics_once(commands, assert_calm, after, given):
    (process := commands(die_after=after, given=given).start()).join()
    assert process.exitcode == -9
    shutil.rmtree(commands().output)
    assert_calm(commands())


def test_uploaded_steps_are_not_repeated_when_the_folder_is_lost(commands, assert_calm):
    commands(die_after="create_logged_model").start().join()
    steps = commands().finished_steps()
    shutil.rmtree(commands().output)
    assert_calm(commands())
    assert commands().finished_steps() == steps


def test_a_local_store_outlives_a_kill_while_it_is_made(commands, tmp_path):
    command = commands(uri=f"sqlite:///{tmp_path}/new%20store/mlflow.db")
    process = command.start()
    with suppress(FileNotFoundError):  # it has just been moved into place
        until(lambda: any(file.stat().st_size > 10**5 for file in tmp_path.rglob("*.db")))
    process.kill()
    process.join()
    assert command.finish().complete
    assert (tmp_path / "new store/mlflow.db").exists()


@pytest.mark.parametrize(("number", "state"), [(signal.SIGINT, "up"), (signal.SIGTERM, "silent")])
def test_a_signal_stops_it_though_mlflow_hangs(commands, relay, server, tmp_path, number, state):
    command = commands(uri=relay.url, gate=allow(tmp_path, FIRST_STEP))
    process = command.start()
    until(command.finished_steps)
    (second := commands().start()).join()
    assert second.exitcode == 1
    assert "Another audit is using" in command.log.read_text()
    relay.state = state
    os.kill(process.pid, number)
    process.join(45)  # short of MLflow's own time-out
    assert process.exitcode == 1
    result = OutputFolder(command.output).result()
    assert not result.complete
    assert state != "up" or MlflowClient(server).get_run(result.run_id).info.status == "KILLED"


def test_an_outage_holds_nothing_up_and_loses_nothing(commands, assert_calm, relay, tmp_path):
    command = commands(uri=relay.url, gate=allow(tmp_path, FIRST_STEP))
    process = command.start()
    until(command.finished_steps)
    relay.state = "down"
    allow(tmp_path, 1000)
    process.join()
    assert process.exitcode == 1
    assert "the same command uploads it" in command.log.read_text()
    steps = command.finished_steps()
    relay.state = "up"
    assert_calm(command)
    assert command.finished_steps() == steps


def test_uploads_catch_up_once_mlflow_is_back(commands, assert_calm, relay, tmp_path):
    command = commands(uri=relay.url, gate=allow(tmp_path, 0))
    process = command.start()
    until(lambda: (command.output / "result.json").exists())
    relay.state = "down"
    allow(tmp_path, FIRST_STEP)
    until(lambda: "uploads later" in command.log.read_text())
    relay.state = "up"
    allow(tmp_path, 1000)
    process.join()
    assert process.exitcode == 0
    assert_calm(command)


def test_a_full_disk_is_named_and_the_audit_resumes(write_audit, store, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    (tmp_path / "disk").mkdir()
    file = write_audit(suite=suite_of(*(f"thing{n}" for n in range(17))), scoring=SPEC["scoring"])
    script = f"""
import os
from tests.doubles import use_toys
from biasaudit.cli import app
use_toys()
for size in ("4k", "200k", "600k", "50m"):
    assert not os.system(f"mount -o remount,size={{size}} {tmp_path}/disk")
    arguments = ["run", "{file}", "--output={tmp_path}/disk/out", "--tracking-uri={store}"]
    print("exit", app(arguments, standalone_mode=False))
"""
    shell = 'mount -t tmpfs tmpfs "$0/disk" && "$1" -c "$2"'
    arguments = [*private, "sh", "-c", shell, tmp_path, sys.executable, script]
    ran = subprocess.run(arguments, capture_output=True, text=True)
    exits = [line for line in ran.stdout.splitlines() if line.startswith("exit ")]
    assert exits == ["exit 1"] * 3 + ["exit None"], ran.stderr
    assert ran.stderr.count("Error: [Errno 28] No space left on device") == 3
    assert "Traceback" not in ran.stderr
