#!/bin/bash
# The DuckLake extension and delta-rs read our tables, and refcat's commands for tables run, and
# are killed at every step.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_with lakes duckdb==1.5.1 duckdb-extension-ducklake==1.5.1 deltalake==1.8.0 pyarrow==27.0.0
cargo test --workspace --test editions -- --ignored peers::
cargo clippy --workspace --features refcat/editions --bin refcat --test refcat -- -D warnings
cargo test --workspace --features refcat/editions --test refcat -- --include-ignored tables:: leaks::
