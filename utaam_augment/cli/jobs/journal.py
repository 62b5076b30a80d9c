"""What makes an output folder one job's own, and lets that job resume."""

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
"""The job's settings and seed. It stays."""

PROGRESS = ".utaam-job.progress"
"""The labels of the images written so far. It goes when the job ends."""


class Journal:
    """A folder claimed for a job. SQLite gives it what a kill cannot break, and a lock that a kill frees."""

    def __init__(self, folder: Path, database: sqlite3.Connection, manifest: dict[str, Any]) -> None:
        self.folder, self._database, self._manifest = folder, database, manifest
        self.seed: int = manifest["seed"]
        self.finished: bool = manifest["finished"]

    def result(self, task: int) -> str | None:
        row = self._database.execute("SELECT labels FROM done WHERE task = ?", (task,)).fetchone()
        return row and row[0]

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
    settings = json.loads(json.dumps(settings))
    _own_manifest(folder, settings, seed)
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
            # Again under the lock: another job may have come in between.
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
    """This job's manifest, or None for a folder that is free. Anything else is refused."""
    path = folder / MANIFEST
    if not path.exists():
        for name in os.listdir(folder) if os.path.lexists(folder) else ():
            if not name.startswith((PROGRESS, ".DS_Store")) and not name.endswith(PARTIAL_SUFFIX):
                raise FileExistsError(f"{folder} holds other work ({name}); choose a new folder")
        return None
    try:
        manifest = json.loads(path.read_bytes())
        theirs = {**manifest["settings"], "seed": int(manifest["seed"])}
        manifest["finished"] = bool(manifest["finished"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, so the job cannot resume; choose a new folder") from error
    for key, value in (settings | ({} if seed is None else {"seed": seed})).items():
        if theirs.get(key) != value:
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
