#!/bin/bash
# Lints and types of every Python file, and the tests of the Python example.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

python_example
git ls-files -z '*.py' | xargs -0 ruff check
git ls-files -z '*.py' | xargs -0 ruff format --check
mypy examples/python
# The others are separate programs, whose names may clash.
git ls-files -z '*.py' ':!examples/python' | xargs -0 -n 1 mypy

cd examples/python
python -m unittest tests.test_vectors tests.test_drivers
