#!/bin/bash
# Every interleaving of threads that share a catalog handle.
set -euo pipefail

cargo test --workspace --no-default-features --features refcat-catalog/loom --test loom
