#!/bin/bash
# The HTML report of a failure, in headless Chromium.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -qq -y --no-install-recommends chromium >/dev/null
fi
python_with browser playwright==1.66.1
cargo test --workspace --no-default-features --test stocktake -- --ignored report::
