"""A store on S3 or Azure Blob, through obstore."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import AzureStore, ObjectStore, S3Store

from . import paths


@contextmanager
def _request() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from None


class Bucket:
    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    def get(self, path: str) -> bytes | None:
        with _request(), suppress(FileNotFoundError):
            return bytes(obstore.get(self._store, path).bytes())
        return None

    def exists(self, path: str) -> bool:
        with _request(), suppress(FileNotFoundError):
            return bool(obstore.head(self._store, path))
        return False

    def names(self, folder: str) -> list[str]:
        with _request():
            return [found["path"] for found in obstore.list(self._store, folder).collect()]

    def put(self, path: str, data: bytes) -> None:
        with _request():
            obstore.put(self._store, path, data, use_multipart=False)

    def put_new(self, path: str, data: bytes) -> bool:
        with _request(), suppress(AlreadyExistsError, PreconditionError):
            obstore.put(self._store, path, data, mode="create", use_multipart=False)
            return True
        return False

    def delete(self, path: str) -> None:
        with _request(), suppress(FileNotFoundError):
            obstore.delete(self._store, path)

    def time(self) -> datetime | None:
        """obstore shows no response headers, so `Date` comes from a request that it only signs."""
        if not isinstance(self._store, S3Store | AzureStore):
            return None
        # These take longer to import than all the rest, and few calls need them.
        from email.utils import parsedate_to_datetime
        from http.client import HTTPConnection, HTTPException, HTTPSConnection
        from urllib.parse import urlsplit

        with _request():
            url = urlsplit(obstore.sign(self._store, "HEAD", paths.MARKER, timedelta(minutes=15)))
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        connection = kind(url.netloc, timeout=_TIMEOUT.total_seconds())
        try:
            connection.request("HEAD", f"{url.path}?{url.query}")
            return parsedate_to_datetime(connection.getresponse().getheader("Date", ""))
        except (HTTPException, ValueError) as error:
            raise OSError(f"the reply had no usable Date: {error}") from None
        finally:
            connection.close()


# Long, because Stocktake may hold a request for as long as other actors have work to do.
_TIMEOUT = timedelta(minutes=10)


def _setting(name: str) -> str:
    """Insisting on keys and an endpoint stops obstore from looking for a cloud of its own."""
    if not os.environ.get(name):
        raise ValueError(f"set {name}, as spec/driver.md describes")
    return os.environ[name]


@cache
def connect(location: str) -> Bucket:
    """Opens `s3://BUCKET[/PREFIX]` or `az://CONTAINER[/PREFIX]`. `Objects` does the retrying."""
    scheme, _, rest = location.partition("://")
    name, _, prefix = rest.partition("/")
    if scheme not in ("s3", "az"):
        raise ValueError(f"{location} is not an s3:// or az:// location")
    endpoint = _setting("AWS_ENDPOINT_URL" if scheme == "s3" else "AZURE_STORAGE_ENDPOINT")
    options: dict[str, Any] = {
        "prefix": prefix or None,
        "endpoint": endpoint,
        "client_options": {"timeout": _TIMEOUT, "allow_http": endpoint.startswith("http:")},
        "retry_config": {"max_retries": 0},
    }
    if scheme == "s3":
        key, secret = _setting("AWS_ACCESS_KEY_ID"), _setting("AWS_SECRET_ACCESS_KEY")
        return Bucket(S3Store(name, access_key_id=key, secret_access_key=secret, **options))
    account, key = _setting("AZURE_STORAGE_ACCOUNT_NAME"), _setting("AZURE_STORAGE_ACCOUNT_KEY")
    return Bucket(AzureStore(name, account_name=account, account_key=key, **options))
