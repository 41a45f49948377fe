#!/usr/bin/env bash
# Runs the manual's examples: every sh block that calls conjux, page by page, in a separate directory.
# A block that begins with "# NAME.cjx" is saved under that name, and any other model shown in full must pass `check`.
# Each file that docs/data.md shows must be read. R code runs if R and its coda package are installed.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$(dirname "$1"):$PATH
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT

block_count=0
run_block() {
  "$@" >log 2>&1 || { echo "In $page:" && cat "$block" log && exit 1; }
  block_count=$((block_count + 1))
}

for page in "$root"/{.,models,library}/README.md "$root"/docs/*.md "$root"/examples/*.md; do
  page_directory=$(mktemp -d -p "$temporary_directory")
  cd "$page_directory"
  ln -s "$root"/{models,examples} .
  cp "$root"/examples/{files,extending}/* .
  awk '/^```/ { inside = !inside; kind = substr($0, 4); file = ""; next }
       inside && file == "" { file = /^# [a-z-]+\.cjx$/ ? $2 : sprintf("block%03d.%s", ++count, kind) }
       inside { print > file }' "$page"
  for block in block*.sh; do
    grep -qsE '^ *conjux ' "$block" || continue
    run_block bash -e "$block"
  done
  for block in block*.; do
    grep -qsE '^data ' "$block" || continue
    grep -qF '~' "$block" || continue
    cp "$block" shown.cjx
    data=()
    if grep -qx 'data waiting' shown.cjx; then data=(--data models/faithful.csv); fi
    run_block conjux check shown.cjx "${data[@]}"
  done
  if [[ $page == */data.md ]]; then
    echo 'data county = 0, radon = 0, X = 0, site = 0, age = 0, Y = 0; p ~ Beta(1, 1)' >reader.cjx
    for block in block*; do run_block conjux check reader.cjx --data "$block"; done
    continue
  fi
  for block in block*.r; do
    if [[ -e $block ]] && Rscript -e 'library(coda)' >log 2>&1; then run_block Rscript "$block"; fi
  done
done
echo "$block_count blocks ran"
((block_count > 0))
