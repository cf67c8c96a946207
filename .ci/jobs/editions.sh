#!/bin/bash
# Every test of tables, on conda-forge's build of DuckDB, which saves compiling it. The DuckLake
# extension and delta-rs read our tables, and refcat's commands are killed at every step.
set -euo pipefail
. .ci/servers.sh
trap stop_servers EXIT

prefix=$STOCKTAKE_CI_CACHE/libduckdb
[ -e "$prefix/lib/libduckdb.so" ] || micromamba create -q -y -p "$prefix" -c conda-forge libduckdb=1.5.1
# Only what DuckDB needs goes on the loader's path, so that cargo keeps the system's libraries.
mkdir -p "$prefix/needed"
ln -sf "$prefix"/lib/{libduckdb.so,libicu*.so.*,libstdc++.so.6,libgcc_s.so.1} "$prefix/needed"
export DUCKDB_LIB_DIR=$prefix/lib LD_LIBRARY_PATH=$prefix/needed
python_with lakes duckdb==1.5.1 duckdb-extension-ducklake==1.5.1 deltalake==1.8.0 pyarrow==27.0.0

export REFCAT_MODEL=$STOCKTAKE_CI_CACHE/all-MiniLM-L6-v2
for file in config.json tokenizer.json model.safetensors; do
    [ -e "$REFCAT_MODEL/$file" ] || curl -fsSL --retry 3 --create-dirs --remove-on-error \
        -o "$REFCAT_MODEL/$file" "https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main/$file"
done

linked=(--workspace --no-default-features --features refcat/embeddings)
cargo clippy "${linked[@]}" --bin refcat --test refcat --test editions -- -D warnings
cargo test "${linked[@]}" --test editions
cargo test "${linked[@]}" --test editions -- --ignored peers:: search::
cargo test "${linked[@]}" --test refcat -- --include-ignored tables:: leaks::

# Later jobs need a refcat that runs without this library.
cargo test --workspace --no-default-features --no-run --quiet
