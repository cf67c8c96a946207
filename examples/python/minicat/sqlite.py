"""The Inventory and the editions' files as tables of one SQLite database."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .documents import Leaf
from .errors import Refused, Unknown
from .version import Version

FORMAT = 1
TABLES = (
    "CREATE TABLE catalog (id TEXT NOT NULL)",
    "CREATE TABLE versions (seq INTEGER PRIMARY KEY, header TEXT NOT NULL)",
    # A product has a row for each version that changed it, and null for one that dropped it.
    "CREATE TABLE leaves (product TEXT, seq INTEGER, leaf TEXT, PRIMARY KEY (product, seq))",
    "CREATE TABLE files (path TEXT PRIMARY KEY, data BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """`catalog.sqlite` in a folder. It is opened on first use, and only `create` makes it."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder, "catalog.sqlite").absolute()
        self._connection: sqlite3.Connection | None = None

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)

    def create(self, catalog_id: str) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with (connection := self._connect("rwc")):
                connection.execute("BEGIN IMMEDIATE")
                if connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
                    raise Refused("already-exists", f"{self._path} is in use already")
                for statement in TABLES:
                    connection.execute(statement)
                connection.execute("INSERT INTO catalog VALUES (?)", (catalog_id,))
        except (sqlite3.Error, OSError) as error:
            raise Unknown(f"could not create {self._path}: {error}") from None

    @contextmanager
    def transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        """Raises `OSError` if SQLite fails, as a `Store` must."""
        try:
            if self._connection is None:
                self._connection = self._open()
            with self._connection:
                self._connection.execute(f"BEGIN {kind}")
                yield self._connection
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        if self._path.exists():
            connection = self._connect("rw")
            # A commit is the deletion of SQLite's journal, which only this level syncs.
            connection.execute("PRAGMA synchronous = EXTRA")
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found == FORMAT:
                return connection
            if found:
                raise Refused("unsupported", f"{self._path} has format {found}, not {FORMAT}")
        raise Refused("not-a-catalog", f"{self._path} holds no catalog")


class SqliteLog:
    """The primary key of `versions` does what the exclusive create of a root does."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, catalog_id: str) -> None:
        self._database.create(catalog_id)

    def _select(self, condition: str, *values: int) -> list[Version]:
        try:
            with self._database.transaction() as sql:
                rows = sql.execute(f"SELECT seq, header FROM versions WHERE {condition}", values)
                return [
                    Version(json.loads(header), _parsed(_leaves(sql, seq)), {})
                    for seq, header in rows.fetchall()
                ]
        except OSError as error:
            raise Refused("unavailable", str(error)) from None

    def head(self) -> Version:
        newest = self._select("seq = (SELECT max(seq) FROM versions)")
        return newest[0] if newest else Version.empty()

    def base(self) -> Version:
        return self.head()

    def history(self, first: int) -> list[Version | None]:
        versions = self._select("seq >= ? ORDER BY seq", first)
        return list(versions) if first > 0 else []

    def append(self, version: Version) -> bool:
        seq, header = version.seq, json.dumps(version.header)
        new = {product: json.dumps(leaf) for product, leaf in version.leaves.items()}
        try:
            with self._database.transaction("IMMEDIATE") as sql:
                claim = sql.execute("INSERT OR IGNORE INTO versions VALUES (?, ?)", (seq, header))
                if not claim.rowcount:
                    return False
                old = _leaves(sql, seq - 1)
                changed = [(p, seq, new.get(p)) for p in old | new if old.get(p) != new.get(p)]
                sql.executemany("INSERT INTO leaves VALUES (?, ?, ?)", changed)
        except OSError as error:
            raise Unknown(str(error)) from None
        return True


def _leaves(sql: sqlite3.Connection, seq: int) -> dict[str, str]:
    # Beside max(), SQLite takes the other columns from the row that holds the maximum.
    query = "SELECT product, leaf, max(seq) FROM leaves WHERE seq <= ? GROUP BY product"
    return {product: leaf for product, leaf, _ in sql.execute(query, (seq,)) if leaf}


def _parsed(leaves: dict[str, str]) -> dict[str, Leaf]:
    return {product: json.loads(leaf) for product, leaf in leaves.items()}


class SqliteFiles:
    """A `Store` for manifests, notes and the editions' files."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def _change(self, statement: str, *values: str | bytes) -> bool:
        with self._database.transaction("IMMEDIATE") as sql:
            return sql.execute(statement, values).rowcount > 0

    def get(self, path: str) -> bytes | None:
        with self._database.transaction() as sql:
            row = sql.execute("SELECT data FROM files WHERE path = ?", (path,)).fetchone()
        return bytes(row[0]) if row else None

    def exists(self, path: str) -> bool:
        return self.get(path) is not None

    def names(self, folder: str) -> list[str]:
        # A folder's name ends in "/", and "0" is the character after that.
        query = "SELECT path FROM files WHERE path > ? AND path < ?"
        with self._database.transaction() as sql:
            return [path for (path,) in sql.execute(query, (folder, folder[:-1] + "0"))]

    def put(self, path: str, data: bytes) -> None:
        self._change("INSERT OR REPLACE INTO files VALUES (?, ?)", path, data)

    def put_new(self, path: str, data: bytes) -> bool:
        return self._change("INSERT OR IGNORE INTO files VALUES (?, ?)", path, data)

    def delete(self, path: str) -> None:
        self._change("DELETE FROM files WHERE path = ?", path)

    def time(self) -> None:
        return None
