"""Uploads finished steps in the background, so that logging never holds up generation."""

import logging
import queue
import threading

from biasaudit.output import MANIFEST, OutputFolder
from biasaudit.records import Manifest, Step
from biasaudit.tracking.content import table_path
from biasaudit.tracking.run import TrackedRun, TrackingError

log = logging.getLogger(__name__)


class Mirror:
    """Only names are queued: records and images are read from disk, so a backlog costs no memory.

    While it runs, it alone writes the manifest. What fails is tried again after the next step.
    """

    def __init__(self, run: TrackedRun, output: OutputFolder, manifest: Manifest) -> None:
        self._run = run
        self._output = output
        self._manifest = manifest
        self._provenance_sent = False
        self._backlog: list[Step] = []
        self._tables: list[str] = []
        self._queue: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="mirror", daemon=True)
        self._thread.start()

    def submit(self, step: Step) -> None:
        self._queue.put(step)

    def drain(self) -> None:
        """Wait until everything is uploaded, or raise the reason why it cannot be."""
        self._queue.put(None)
        self._thread.join()
        self._catch_up()

    def stop(self) -> None:
        """Leave the backlog to the next attempt."""
        self._stopping.set()
        self._queue.put(None)
        self._thread.join(timeout=3)

    def _work(self) -> None:
        failing = False
        while step := self._queue.get():
            self._backlog.append(step)
            if failing and not self._queue.empty():
                continue
            try:
                self._catch_up()
                failing = False
            except (TrackingError, OSError) as error:
                if not failing:
                    log.warning("%s. The audit goes on, and uploads later", error)
                failing = True

    def _catch_up(self) -> None:
        if not self._provenance_sent:
            self._run.log_provenance(self._manifest.provenance)
            self._provenance_sent = True
        while self._backlog and not self._stopping.is_set():
            step = self._backlog[0]
            tables = [*self._tables, table_path(step)]
            if step.name not in self._manifest.mirrored and (batch := self._output.batch(step)):
                self._run.log_step(batch, tables)
                self._manifest.mirrored.append(step.name)
                self._output.write(MANIFEST, self._manifest)
            self._tables = tables
            self._backlog.pop(0)
