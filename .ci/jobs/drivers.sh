#!/bin/bash
# The Python examples in every mode, and disk mode on the reference.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_example
need_strace
cargo test --workspace --no-default-features --test disk -- --ignored
cargo test --workspace --no-default-features --test stocktake -- --ignored drivers::
for driver in driver.py sqlite_driver.py; do
    "$STOCKTAKE_BIN/stocktake" check --seed 1 -- python "examples/python/$driver"
done
