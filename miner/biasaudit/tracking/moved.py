"""Lets a local store survive a move of its folder.

MLflow keeps the absolute path of every artifact in its database, and has no call to change one.
"""

import os
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from biasaudit.base.errors import TrackingError
from biasaudit.store.handover import COMPLETE_TAG

ARTIFACTS = "mlartifacts"  # beside the database
_MOVES = (
    # Of another experiment, only the paths whose files are seen to have moved.
    ("experiments", "artifact_location", "experiment_id = :ours"),
    ("runs", "artifact_uri", "experiment_id = :ours"),
    ("logged_models", "artifact_location", "experiment_id = :ours"),
    ("model_versions", "storage_location", "0"),
)
_AUDITS = "SELECT experiment_id, artifact_uri FROM runs JOIN tags USING (run_uuid) WHERE key = ?"


def follow_move(database: Path) -> None:
    """Point the store at the artifacts beside it, if its audits name another place."""
    here = database.parent / ARTIFACTS
    try:
        with closing(sqlite3.connect(database, timeout=60)) as store, store:
            if not store.execute("SELECT 1 FROM sqlite_master WHERE name = 'tags'").fetchone():
                return
            store.create_function("is_there", 1, os.path.exists)
            for (experiment, old), runs in _elsewhere(store, here).items():
                paths: dict[str, object] = {"here": str(here), "old": str(old), "ours": experiment}
                if any((here / run).exists() for run in runs):
                    for move in _MOVES:
                        store.execute(_update(*move), paths)
                elif not old.exists():
                    # It may only be unmounted. Its runs keep their paths, and new ones go here.
                    store.execute(_update(*_MOVES[0]), paths)
    except sqlite3.Error as error:
        raise TrackingError(f"The MLflow store {database} cannot be used: {error}") from error


def _elsewhere(store: sqlite3.Connection, here: Path) -> dict[tuple[int, Path], list[str]]:
    """The audits' run ids, by experiment and by the default folder of artifacts that they name."""
    found = defaultdict[tuple[int, Path], list[str]](list)
    for experiment, uri in store.execute(_AUDITS, (COMPLETE_TAG,)):
        run = Path(uri).parent
        if run.is_absolute() and run.parent.name == ARTIFACTS:
            found[experiment, run.parent].append(run.name)
    return {key: runs for key, runs in found.items() if key[1].resolve() != here.resolve()}


def _update(table: str, column: str, is_ours: str) -> str:
    moved = f":here || substr({column}, length(:old) + 1)"
    is_old = f"substr({column} || '/', 1, length(:old) + 1) = :old || '/'"
    where = f"{is_old} AND ({is_ours} OR is_there({moved}))"
    return f"UPDATE {table} SET {column} = {moved} WHERE {where}"
