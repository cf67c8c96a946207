"""Uses each Python client as a catalog would. The environment names the endpoint."""

import io
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

LARGE = bytes(range(256)) * 50_000
NAMES = ["dir/a b+&é", "dir/b", "dir/c", "dir/sub/d"]


def refusal(call: Callable[[], object]) -> Any:
    try:
        call()
    except Exception as error:
        return error
    raise AssertionError("the call was not refused")


def boto() -> None:
    import boto3

    s3 = boto3.client("s3")

    def put(key: str, body: bytes, **conditions: str) -> str:
        return str(s3.put_object(Bucket="box", Key=key, Body=body, **conditions)["ETag"])

    def get(key: str, **options: str) -> bytes:
        return bytes(s3.get_object(Bucket="box", Key=key, **options)["Body"].read())

    def code(call: Callable[[], object]) -> str:
        return str(refusal(call).response["Error"]["Code"])

    tag = put("one", b"first", IfNoneMatch="*")
    assert code(lambda: put("one", b"second", IfNoneMatch="*")) == "PreconditionFailed"
    assert code(lambda: get("one", IfNoneMatch=tag)) == "304"
    put("one", b"second", IfMatch=tag)
    assert code(lambda: put("one", b"third", IfMatch=tag)) == "PreconditionFailed"
    assert code(lambda: put("none", b"", IfMatch=tag)) == "NoSuchKey"
    assert get("one", Range="bytes=1-2") == b"ec"
    head = s3.head_object(Bucket="box", Key="one")
    assert head["ResponseMetadata"]["HTTPHeaders"]["date"] == "Mon, 04 Jan 2027 13:30:00 GMT"

    s3.upload_fileobj(io.BytesIO(LARGE), "box", "large")
    assert get("large") == LARGE
    where = {"Bucket": "box", "Key": "one"}
    where["UploadId"] = s3.create_multipart_upload(**where)["UploadId"]
    part = {"PartNumber": 1, "ETag": s3.upload_part(**where, PartNumber=1, Body=b"x")["ETag"]}
    commit = {**where, "MultipartUpload": {"Parts": [part]}, "IfNoneMatch": "*"}
    assert code(lambda: s3.complete_multipart_upload(**commit)) == "PreconditionFailed"
    s3.abort_multipart_upload(**where)
    assert get("one") == b"second"

    for name in NAMES:
        put(name, b"")
    for call in ["list_objects", "list_objects_v2"]:
        pages = s3.get_paginator(call).paginate(Bucket="box", Prefix="dir/", Delimiter="/")
        listed = pages.build_full_result()
        assert [entry["Key"] for entry in listed["Contents"]] == NAMES[:3]
        assert listed["CommonPrefixes"] == [{"Prefix": "dir/sub/"}]
    s3.delete_objects(Bucket="box", Delete={"Objects": [{"Key": name} for name in NAMES]})
    assert code(lambda: get(NAMES[0])) == "NoSuchKey"


def azure() -> None:
    from azure.core import MatchConditions
    from azure.storage.blob import ContainerClient

    box = ContainerClient.from_connection_string(
        os.environ["AZURE_STORAGE_CONNECTION_STRING"], "box", max_single_put_size=1 << 20
    )
    one = box.get_blob_client("one")
    tag = one.upload_blob(b"first")["etag"]
    assert refusal(lambda: one.upload_blob(b"second")).error_code == "BlobAlreadyExists"
    assert refusal(lambda: one.upload_blob(LARGE)).error_code == "BlobAlreadyExists"
    unchanged: Any = {"etag": tag, "match_condition": MatchConditions.IfNotModified}
    one.upload_blob(b"second", overwrite=True, **unchanged)
    assert refusal(lambda: one.upload_blob(b"x", overwrite=True, **unchanged)).status_code == 412
    assert one.download_blob().readall() == b"second"
    assert one.get_blob_properties().size == 6

    box.upload_blob("large", LARGE, max_concurrency=3)
    assert box.download_blob("large").readall() == LARGE

    for name in NAMES:
        box.upload_blob(name, b"")
    assert box.download_blob(NAMES[0]).readall() == b""
    assert [blob.name for blob in box.list_blobs("dir/")] == NAMES
    assert sorted(blob.name for blob in box.walk_blobs("dir/")) == [*NAMES[:3], "dir/sub/"]
    box.delete_blobs(*NAMES)
    assert refusal(lambda: box.delete_blob(NAMES[0])).error_code == "BlobNotFound"


def parallel() -> None:
    from obstore.store import S3Store

    store = S3Store("box")

    def work(name: str) -> None:
        for turn in range(5):
            store.put(f"{name}/{turn}", name.encode())
            assert bytes(store.get(f"{name}/{turn}").bytes()) == name.encode()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, "uvwxyz"))


{"boto": boto, "azure": azure, "parallel": parallel}[sys.argv[1]]()
