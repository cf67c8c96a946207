#!/bin/bash
# One-line bugs in the Python example are caught, shrunk and replayed.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_example
need_strace
PATH=$(realpath "$STOCKTAKE_BIN"):$PATH
cd examples/python
python -m unittest tests.test_bugs
