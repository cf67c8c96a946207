#!/bin/bash
# The Python example and the Rust reference share a catalog: in a folder, on S3 and on Azure Blob.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

mapfile -t needed <examples/python/requirements.txt
python_with example "${needed[@]}" ruff==0.17.8 mypy==2.5.0
PATH=$(realpath "$STOCKTAKE_BIN"):$PATH
start_minio
start_azurite

cd examples/python
python -m unittest tests.test_interop
INTEROP_LOCATION=s3://stocktake python -m unittest tests.test_interop
INTEROP_LOCATION=az://stocktake python -m unittest tests.test_interop
