#!/bin/bash
# Schema evolution on PostgreSQL, the manual's walkthrough, and the benchmarks' fixtures.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

if ! command -v jq >/dev/null; then
    conda_install jq jq jq
    PATH=$PATH:$STOCKTAKE_CI_CACHE/jq/bin
fi
start_postgres -c fsync=off
cargo test --workspace --no-default-features --test refschema --test schema -- --ignored
cargo test --workspace --no-default-features --bench schema_validation_criterion --bench schema_scale
