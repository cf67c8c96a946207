#!/bin/bash
# boto3, Azure's SDK and obstore against the loopback endpoint.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_with sdks boto3==1.45.11 azure-storage-blob==12.31.1 obstore==0.12.1
cargo test --workspace --no-default-features --test endpoint -- --ignored
