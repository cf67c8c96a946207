#!/bin/bash
# The generator still finds the mistake of every public report. The whole selftest needs a release
# build.
set -euo pipefail

mapfile -t reported < <("$STOCKTAKE_BIN/stocktake" selftest --list --json | python3 -c '
import json, sys
print(*(b["name"] for b in json.load(sys.stdin)["broken"] if "#" in b["source"]), sep="\n")')
((${#reported[@]} > 0))
"$STOCKTAKE_BIN/stocktake" selftest --seed 1 "${reported[@]}"
