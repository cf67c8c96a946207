#!/bin/bash
# The Python example and the Rust reference share a catalog: in a folder, on S3 and on Azure Blob.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_example
PATH=$(realpath "$STOCKTAKE_BIN"):$PATH
start_minio
start_azurite

cd examples/python
python -m unittest tests.test_interop
INTEROP_LOCATION=s3://stocktake python -m unittest tests.test_interop
INTEROP_LOCATION=az://stocktake python -m unittest tests.test_interop
