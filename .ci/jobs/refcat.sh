#!/bin/bash
# A publisher's day through `refcat`, and the suite, on Azurite and MinIO.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

start_azurite
start_minio
cargo test --workspace --no-default-features --test refcat -- --ignored day::

# A short run may leave a rare rule unexercised, which is status 3. Most must pass, and none fail.
check() {
    local report=$SERVER_DATA/$1.json status=0
    "$STOCKTAKE_BIN/stocktake" check --backend reference --store "$1://stocktake" \
        --seed 1 --cases 30 --threads 4 --json >"$report" || status=$?
    ((status == 0 || status == 3)) || { cat "$report"; return 1; }
    python3 - "$report" "$1" <<'END'
import json, sys
rules = json.load(open(sys.argv[1]))["backends"][0]["rules"]
others = [rule["id"] for rule in rules if rule["status"] != "pass"]
print(f"{sys.argv[2]}: {len(rules) - len(others)} rules pass; not run: {', '.join(others)}")
sys.exit(len(others) > len(rules) // 4)
END
}

check az &
azure=$!
# The client does not resend a write whose kept-alive connection the server has just closed, and
# the suite stops at any failure that it did not inject.
AWS_POOL_MAX_IDLE_PER_HOST=0 check s3
wait "$azure"
