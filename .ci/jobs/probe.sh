#!/bin/bash
# The probe passes a store that keeps its promises, and fails one that ignores conditions.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

start_azurite
"$STOCKTAKE_BIN/stocktake" probe az://stocktake --races 20

start_rclone
status=0
"$STOCKTAKE_BIN/stocktake" probe s3://stocktake --races 20 || status=$?
((status == 1))
