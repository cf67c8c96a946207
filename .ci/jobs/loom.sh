#!/bin/bash
# Every interleaving of threads that share a catalog handle.
set -euo pipefail

cargo test --workspace --features refcat-catalog/loom --test loom
