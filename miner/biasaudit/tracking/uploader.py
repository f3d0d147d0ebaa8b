"""Uploads finished steps in the background, so that logging never holds up generation."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from biasaudit.base.errors import TrackingError
from biasaudit.store.handover import Report
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.tracking.run import TrackedRun

log = logging.getLogger(__name__)
_REPORT_SECONDS = 10  # after which what has failed is tried again, too


class Uploader:
    """Uploads steps from a thread. It reads them from disk, so a backlog costs no memory."""

    def __init__(
        self, run: TrackedRun, manifest: Manifest, shard: str, report: Callable[[], Report]
    ) -> None:
        self._run, self._shard, self._report = run, shard, report
        self._uploaded = run.output.uploaded(run.id)
        self._reported: Report | None = None
        self._unsent = deque([partial(run.log_manifest, manifest, shard)])
        self._wake, self._is_closing, self._is_stopped = threading.Event(), False, False
        self._thread = threading.Thread(target=self._work, name="uploader", daemon=True)
        self._thread.start()

    def submit(self, record: StepRecord) -> None:
        if record.step.name not in self._uploaded:
            self._uploaded.add(record.step.name)
            self._unsent.append(partial(self._send, record.step))
        self._wake.set()

    def drain(self) -> None:
        """Wait until everything is uploaded, or raise the reason why it cannot be."""
        self.close()
        self._catch_up()

    def close(self, linger: float | None = None) -> None:
        """Let the thread try once more. After `linger` seconds, leave the rest for later."""
        self._is_closing = True
        self._wake.set()
        self._thread.join(linger)
        self._is_stopped = linger is not None  # `is_alive` is wrong after an interrupted join

    def _work(self) -> None:
        failing = last = False
        while not last:
            self._wake.clear()
            last = self._is_closing
            try:
                self._catch_up()
                failing = False
            except (TrackingError, OSError) as error:
                if not failing:
                    log.warning("%s. The audit goes on, and uploads later", error)
                failing = True
            self._wake.wait(0 if last else _REPORT_SECONDS)

    def _catch_up(self) -> None:
        while not self._is_stopped:
            if (report := self._report()) != self._reported:
                self._run.log_progress(self._shard, report)
                self._reported = report
            if not self._unsent:
                return
            self._unsent[0]()
            self._unsent.popleft()

    def _send(self, step: Step) -> None:
        if record := self._run.output.record(step):
            self._run.log_step(record)
            self._run.output.mark_uploaded(self._run.id, [step])
