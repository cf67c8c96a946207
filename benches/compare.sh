#!/bin/bash
# Installs the peers, builds `measure`, and runs the comparison. Arguments go to compare.py.
# It needs Linux, and Python 3.12 or later: set PYTHON if `python3` is older.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
target=${CARGO_TARGET_DIR:-$here/../target}

"${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 12) and "Set PYTHON to a Python of 3.12 or later.")'
"${PYTHON:-python3}" -m venv "$target/peers"
"$target/peers/bin/pip" install --quiet --disable-pip-version-check -r "$here/requirements.txt"
cargo build --release --manifest-path "$here/Cargo.toml" --target-dir "$target" --bin measure
"$target/peers/bin/python" "$here/compare.py" "$target/release/measure" "$@"
