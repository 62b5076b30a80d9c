"""The files that reserve an output folder for one job and let that job resume."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...io.atomic import PARTIAL_SUFFIX, atomic_write

MANIFEST = ".utaam-job.json"
"""The file with the job's settings and seed. It remains after the job ends."""

PROGRESS = ".utaam-job.progress"
"""The database with the labels of the images written so far. It is deleted when the job ends."""


class Journal:
    """A job's progress, kept in SQLite because a kill cannot corrupt it and releases its lock."""

    def __init__(self, folder: Path, database: sqlite3.Connection, manifest: dict[str, Any]) -> None:
        self.folder = folder
        self._database = database
        self._manifest = manifest
        self.seed: int = manifest["seed"]
        self.finished: bool = manifest["finished"]

    def result(self, task: int) -> str | None:
        """Return the JSON labels recorded for a task, or None if it is not done."""
        row = self._database.execute("SELECT labels FROM done WHERE task = ?", (task,)).fetchone()
        return row[0] if row else None

    def record(self, results: Iterable[tuple[int, str]]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO done VALUES (?, ?)", results)

    def finish(self) -> None:
        if not self.finished:
            _write_manifest(self.folder, self._manifest | {"finished": True})
        self._database.close()
        (self.folder / PROGRESS).unlink(missing_ok=True)


@contextmanager
def open_journal(folder: Path, settings: dict[str, Any], seed: int | None) -> Iterator[Journal]:
    """Claim a new or empty folder, or one that holds this same job. ``seed=None`` takes that job's seed."""
    settings = json.loads(json.dumps(settings))  # Compare them in the form in which they are saved.
    _own_manifest(folder, settings, seed)  # Refuse a folder before writing anything into it.
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / PROGRESS, timeout=0)) as database:
            database.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA synchronous = OFF;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS done (task INTEGER PRIMARY KEY, labels TEXT);
                COMMIT;
                """
            )
            # Check again under the lock, since another job may have claimed the folder meanwhile.
            manifest = _own_manifest(folder, settings, seed)
            if manifest is None:
                with database:
                    database.execute("DELETE FROM done")
                seed = secrets.randbits(32) if seed is None else seed
                manifest = {"settings": settings, "seed": seed, "finished": False}
                _write_manifest(folder, manifest)
            _remove_partial_files(folder)
            yield Journal(folder, database, manifest)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", None) == "SQLITE_BUSY":
            raise OSError(f"another job is writing to {folder}") from error
        raise OSError(f"cannot keep the job's progress in {folder / PROGRESS}: {error}") from error


def _own_manifest(folder: Path, settings: dict[str, Any], seed: int | None) -> dict[str, Any] | None:
    """Return this job's manifest, or None if the folder is free. Raise if it holds anything else."""
    path = folder / MANIFEST
    if not path.exists():
        for name in os.listdir(folder) if os.path.lexists(folder) else ():
            if not name.startswith((PROGRESS, ".DS_Store")) and not name.endswith(PARTIAL_SUFFIX):
                raise FileExistsError(f"{folder} holds other work ({name}); choose a new folder")
        return None
    try:
        manifest = json.loads(path.read_bytes())
        saved = {**manifest["settings"], "seed": int(manifest["seed"])}
        manifest["finished"] = bool(manifest["finished"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, so the job cannot resume; choose a new folder") from error
    wanted = settings if seed is None else settings | {"seed": seed}
    for key, value in wanted.items():
        if saved.get(key) != value:
            raise FileExistsError(
                f"{folder} holds the work of another job, whose {key} differs; "
                "choose a new folder, or repeat that job's command to resume it"
            )
    return manifest


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())


def _remove_partial_files(folder: Path) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                _remove_partial_files(Path(entry))
            elif entry.name.endswith(PARTIAL_SUFFIX):
                Path(entry).unlink(missing_ok=True)
