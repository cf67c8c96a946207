#!/bin/bash
# Times refcat's commands on 7,000 small products, and on 1 GiB in four files.
# Usage: timings.sh path/to/refcat. It works in a temporary folder, which needs 3 GiB.
set -euo pipefail
program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

refcat() { "$program" "$@"; }
timed() {
    local TIMEFORMAT="%R s wall  %U s user  %S s system  $*"
    time "$@" >/dev/null
}

mkdir tree
(cd tree && seq 10000 16999 | xargs mkdir)
for product in tree/*; do printf '%4096s' "$product" >"$product/table.csv"; done
refcat create many >/dev/null
timed refcat add-all many tree
timed refcat seal many --all
timed refcat get many 10005 table.csv
timed refcat products many
refcat add many 10005 tree/10006/table.csv >/dev/null
timed refcat seal many 10005
timed refcat admin rollback many 10005
timed refcat status many
timed refcat verify-catalog many
timed refcat admin backup many backup
timed refcat admin backup many backup

for file in a b c d; do head -c 256M /dev/urandom >"$file"; done
refcat create large >/dev/null
timed refcat add large product a b c d
timed refcat seal large product
timed refcat verify-catalog large
