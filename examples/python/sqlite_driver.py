"""The driver for minicat on SQLite, which Stocktake can test only as a black box."""

from minicat import wire
from minicat.log import Log
from minicat.objects import Objects
from minicat.sqlite import Database, SqliteFiles, SqliteLog


def storage(location: str) -> tuple[Log, Objects]:
    database = Database(location)
    return SqliteLog(database), Objects(SqliteFiles(database))


if __name__ == "__main__":
    wire.serve("minicat on SQLite", ["inventory", "embargo"], ["own"], storage)
