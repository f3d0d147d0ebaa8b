"""Uploads finished steps in the background, so that logging never holds up generation."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from biasaudit.base.errors import TrackingError
from biasaudit.store.handover import Report
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.manifest import Manifest
from biasaudit.store.records.step import Step, StepRecord
from biasaudit.tracking.run import TrackedRun

log = logging.getLogger(__name__)
_REPORT_SECONDS = 10


@dataclass(eq=False)
class Uploader:
    """Uploads steps from a thread. It reads them from disk, so a backlog costs no memory.

    What fails is tried again a little later.
    """

    run: TrackedRun
    output: OutputFolder
    manifest: Manifest
    shard: str
    report: Callable[[], Report]

    def __post_init__(self) -> None:
        self._uploaded = self.output.uploaded(self.run.id)
        self._reported: Report | None = None
        self._manifest_sent = False
        self._unsent: deque[Step] = deque()
        self._wake, self._closing, self._stopping = (threading.Event() for _ in range(3))
        self._thread = threading.Thread(target=self._work, name="uploader", daemon=True)
        self._thread.start()

    def submit(self, record: StepRecord) -> None:
        self._unsent.append(record.step)
        self._wake.set()

    def drain(self) -> None:
        """Wait until everything is uploaded, or raise the reason why it cannot be."""
        self._close(None)
        self._catch_up()

    def stop(self, linger: float) -> None:
        """Go on for `linger` seconds at most, and leave the rest to the next attempt."""
        self._close(linger)
        self._stopping.set()

    def _close(self, timeout: float | None) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join(timeout)

    def _work(self) -> None:
        failing = last = False
        while not last:
            last = self._closing.is_set()
            try:
                self._catch_up()
                failing = False
            except (TrackingError, OSError) as error:
                if not failing:
                    log.warning("%s. The audit goes on, and uploads later", error)
                failing = True
            if not self._closing.is_set():
                self._wake.wait(_REPORT_SECONDS)
                self._wake.clear()

    def _catch_up(self) -> None:
        if not self._manifest_sent:
            self.run.log_manifest(self.manifest, self.shard)
            self._manifest_sent = True
        while self._unsent and not self._stopping.is_set():
            step = self._unsent[0]
            if step.name not in self._uploaded and (record := self.output.record(step)):
                self.run.log_step(record)
                self._uploaded.add(step.name)
                self.output.mark_uploaded(self.run.id, [step.name])
                self._send_report()
            self._unsent.popleft()
        self._send_report()

    def _send_report(self) -> None:
        if (report := self.report()) != self._reported and not self._stopping.is_set():
            self.run.log_progress(self.shard, report)
            self._reported = report
