"""The driver for minicat on S3, Azure Blob or a folder: `stocktake check -- python driver.py`."""

from minicat import wire
from minicat.bucket import connect
from minicat.folder import Folder
from minicat.log import Log
from minicat.objects import Objects
from minicat.root_leaf import RootLeafLog


def storage(location: str) -> tuple[Log, Objects]:
    store = connect(location) if "://" in location else Folder(location)
    objects = Objects(store)
    return RootLeafLog(objects), objects


if __name__ == "__main__":
    wire.serve("minicat", ["inventory", "embargo", "layout"], ["s3", "azure", "disk"], storage)
