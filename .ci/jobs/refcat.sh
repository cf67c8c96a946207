#!/bin/bash
# A publisher's day through `refcat` on Azurite and MinIO.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

start_azurite
start_minio
cargo test --workspace --test refcat -- --ignored day::
