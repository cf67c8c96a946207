#!/bin/bash
# Python's deltalake reads, compacts and tampers with the Inventory's Delta table.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_with deltalake deltalake==1.8.0 pyarrow==27.0.0
cargo test --workspace --no-default-features --test delta -- --ignored
