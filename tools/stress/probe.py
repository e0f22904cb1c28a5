"""Looks into the store, only to aim kills and to tell where they fell. No promise is judged from here."""

import sqlite3
import subprocess
from abc import ABC, abstractmethod
from contextlib import closing
from enum import IntEnum
from pathlib import Path

from files import HOSTS_BEFORE_LAST_TRANSACTION, File


class Phase(IntEnum):
    READING = 0  # Nothing is staged yet.
    STAGING = 1
    COMMITTING = 2  # Only the last transaction is left.
    COMMITTED = 3


class Probe(ABC):
    @abstractmethod
    def number(self, query: str) -> int: ...

    @abstractmethod
    def has_store(self) -> bool: ...

    @abstractmethod
    def location_for(self, file: File) -> str:
        """The `--db` of an import that `is_writing` will be asked about."""

    @abstractmethod
    def is_writing(self, file: File, pid: int) -> bool:
        """Whether the import has a write transaction open."""

    def phase(self, file: File) -> Phase:
        staged_hosts = self.number(
            f"SELECT CASE WHEN EXISTS (SELECT 1 FROM imports JOIN feeds ON feeds.id = feed_id WHERE name = '{file.feed}')"
            " THEN -1 ELSE (SELECT count(*) FROM import_hosts"
            f" WHERE import_id = (SELECT max(id) FROM staged_batches WHERE lane = 'feed {file.feed}')) END"
        )
        if staged_hosts < 0:
            return Phase.COMMITTED
        if staged_hosts >= HOSTS_BEFORE_LAST_TRANSACTION:
            return Phase.COMMITTING
        return Phase.STAGING if staged_hosts else Phase.READING


class Sqlite(Probe):
    WRITE_LOCK_BYTE = "120"  # Of the -shm file, in SQLite's WAL format.

    def __init__(self, path: str) -> None:
        self._path = Path(path).absolute()

    def number(self, query: str) -> int:
        # Never kept open, so that killed processes leave the log to be recovered.
        with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, timeout=60)) as connection:
            return int(connection.execute(query).fetchone()[0])

    def has_store(self) -> bool:
        return self._path.exists()

    def location_for(self, file: File) -> str:
        return str(self._path)

    def is_writing(self, file: File, pid: int) -> bool:
        locks = (line.split()[-5:] for line in Path("/proc/locks").read_text().splitlines())
        return any(
            (kind, owner, start) == ("WRITE", str(pid), self.WRITE_LOCK_BYTE) for kind, owner, _, start, _ in locks
        )


class Postgres(Probe):
    def __init__(self, url: str) -> None:
        self._url = url
        # It ends when its input does, with this process.
        self._psql = subprocess.Popen(
            ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def number(self, query: str) -> int:
        assert self._psql.stdin and self._psql.stdout
        print(f"{query};", file=self._psql.stdin, flush=True)
        if not (line := self._psql.stdout.readline()):
            raise SystemExit("psql cannot query the database")
        return int(line)

    def has_store(self) -> bool:
        return self.number("SELECT count(to_regclass('store'))") > 0

    def location_for(self, file: File) -> str:
        return f"{self._url}{'&' if '?' in self._url else '?'}application_name={file.feed}"

    def is_writing(self, file: File, pid: int) -> bool:
        return (
            self.number(f"SELECT count(backend_xid) FROM pg_stat_activity WHERE application_name = '{file.feed}'") > 0
        )


def probe_for(db: str) -> Probe:
    return Postgres(db) if db.startswith(("postgres://", "postgresql://")) else Sqlite(db)
