#!/bin/bash
# Our spec against the previous commit's, the gate's long tests, and the workflow's syntax.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

base=HEAD~1
if ! git rev-parse --quiet --verify "$base:spec/schemas" >/dev/null; then
    echo "This clone has no previous commit with a spec, so the spec is compared with itself."
    base=HEAD
fi
"$STOCKTAKE_BIN/stocktake" gate --base "$base"

cargo test --workspace --no-default-features --test gate -- --ignored

conda_install actionlint actionlint actionlint=1.7.12
"$STOCKTAKE_CI_CACHE/actionlint/bin/actionlint" .github/workflows/*.yml
