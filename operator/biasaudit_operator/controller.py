"""The operator's threads: workers that reconcile, a periodic listing, and the sweep of MLflow."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable

from biasaudit_operator import metrics
from biasaudit_operator.cache import Cache
from biasaudit_operator.kube import AUDITS, KINDS, PODS, ApiError, Kind, Kube
from biasaudit_operator.orphans import close_orphans
from biasaudit_operator.reconcile import Reconciler
from biasaudit_operator.resources import Body
from biasaudit_operator.runs import MlflowError, Runs
from biasaudit_operator.settings import Settings
from biasaudit_operator.work_queue import WorkQueue

log = logging.getLogger(__name__)

WORKERS = 6
_LIST_SECONDS = 60
_SWEEP_SECONDS, _SWEEP_PAUSE = 60, 3
_HEAD_START = 60  # seconds by which making a Job goes before describing one
_MAX_BACKOFF = 30


class Controller:
    def __init__(self, settings: Settings, kube: Kube, runs: Runs) -> None:
        self._settings = settings
        self._kube = kube
        self._runs = runs
        self._cache = Cache()
        self._queue = WorkQueue()
        self._reconciler = Reconciler(settings, kube, runs, self.notice)
        self._failures: dict[str, int] = {}
        self._listed = threading.Event()  # until then, a Job may exist that the cache lacks
        self._sweep_soon = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        loops: list[Callable[[], None]] = [self._list, self._sweep, *[self._work] * WORKERS]
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def unreadiness(self) -> str | None:
        try:
            for kind, namespace in self._scopes():
                next(self._kube.pages(kind, namespace, limit=1))
        except ApiError as error:
            return f"Cannot list {kind.plural}: {error}"
        return None if self._listed.is_set() else "The first listing is not finished"

    def measure(self) -> None:
        """Refresh the gauges."""
        states = ((a.namespace, a.status.phase, a.status.reason) for a in self._cache.audits())
        metrics.AUDITS.clear()
        for (namespace, phase, reason), count in Counter(states).items():
            metrics.AUDITS.labels(namespace, phase or "Pending", reason or "New").set(count)
        metrics.QUEUED.set(self._queue.waiting())

    def notice(self, kind: Kind, body: Body) -> None:
        namespace = body["metadata"]["namespace"] if self._settings.namespaces else None
        self._wake(self._cache.put((kind, namespace), kind.parse(body)), kind)

    def forget(self, kind: Kind, body: Body) -> None:
        self._wake(self._cache.drop(body["metadata"]["uid"]), kind)

    def _wake(self, uids: Iterable[str], kind: Kind) -> None:
        for uid in uids:
            seen = self._cache.snapshot(uid)
            audit = seen.audit
            is_new = audit and not audit.status.phase and not seen.jobs
            self._queue.add(uid, -_HEAD_START if is_new else 0)
            at_rest = not audit or audit.status.phase in ("Failed", "Suspended")
            if at_rest and kind in (AUDITS, PODS):
                self._sweep_soon.set()

    def _scopes(self) -> list[tuple[Kind, str | None]]:
        namespaces: list[str | None] = [*self._settings.namespaces] or [None]
        return [(kind, namespace) for kind in KINDS for namespace in namespaces]

    def _list(self) -> None:
        while True:
            try:
                for kind, namespace in self._scopes():
                    self._list_one(kind, namespace)
            except ApiError as error:
                log.warning("Cannot list %s: %s", kind.plural, error)
                time.sleep(_SWEEP_PAUSE)
                continue
            self._listed.set()
            time.sleep(_LIST_SECONDS)

    def _list_one(self, kind: Kind, namespace: str | None) -> None:
        uids = set()
        for page in self._kube.pages(kind, namespace):
            for body in page["items"]:
                meta = body["metadata"]
                uids.add(meta["uid"])
                if not self._cache.knows(meta["uid"], int(meta["resourceVersion"])):
                    self.notice(kind, body)
        version = int(page["metadata"]["resourceVersion"])
        self._wake(self._cache.keep_only((kind, namespace), uids, version), kind)

    def _sweep(self) -> None:
        self._listed.wait()
        failing = False
        while True:
            self._sweep_soon.clear()
            try:
                close_orphans(self._runs, self._cache, self._settings.namespaces)
                failing = False
            except MlflowError as error:
                if not failing:
                    log.warning("%s", error)
                failing = True
            time.sleep(_SWEEP_PAUSE)
            self._sweep_soon.wait(_SWEEP_PAUSE if failing else _SWEEP_SECONDS)

    def _work(self) -> None:
        self._listed.wait()
        while True:
            with self._queue.take() as uid, metrics.RECONCILES.time():
                if (delay := self._try(uid)) is not None:
                    self._queue.add(uid, delay)

    def _try(self, uid: str) -> float | None:
        try:
            delay = self._reconciler.reconcile(self._cache.snapshot(uid))
        except Exception as error:  # one audit must not stop the others
            self._failures[uid] = failures = self._failures.get(uid, 0) + 1
            # These two only mean that the cache is a moment behind.
            if not (isinstance(error, ApiError) and error.code in (404, 409)):
                metrics.ERRORS.inc()
                log.warning(
                    "%s", error, exc_info=not isinstance(error, ApiError), extra={"uid": uid}
                )
            return min(2.0 ** min(failures - 1, 8), _MAX_BACKOFF)
        self._failures.pop(uid, None)
        return delay
