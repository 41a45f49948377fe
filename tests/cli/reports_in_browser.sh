#!/usr/bin/env bash
# Opens reports of gallery models in headless Chromium. Fails if the browser logs a console message, or a figure is not drawn.
# Usage: reports_in_browser.sh CONJUX [MODEL...]   The default is the whole gallery.
# CHROMIUM names the browser. With KEEP=directory, the pages and their screenshots are left there.
set -euo pipefail

conjux=$(realpath "$1")
shift
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
(($#)) || set -- models/*.cjx
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
pages=${KEEP:-$temporary_directory}
options=(--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run
  --enable-logging=stderr --virtual-time-budget=20000 "--user-data-dir=$temporary_directory/profile")
((EUID != 0)) || options+=(--no-sandbox) # Chromium's sandbox does not start as root

run_browser() { "${CHROMIUM:-chromium}" "${options[@]}" "$@" 2>"$temporary_directory/log"; }
count_matches() { { grep -o "$1" "$temporary_directory/dom" || true; } | wc -l; }

failed=0
for model in "$@"; do
  page=$pages/$(basename "$model" .cjx).html
  read -ra arguments <<<"$(sed -n 's/^# Run: conjux //p' "$model")"
  status=0
  "$conjux" "${arguments[@]}" --seed 1 --report "$page" >/dev/null || status=$?
  if ((status != 0 && status != 3)); then
    echo "$model: FAILED with status $status"
    failed=1
    continue
  fi
  run_browser --dump-dom "file://$page" >"$temporary_directory/dom"
  figures=$(count_matches '<figure class="[a-z ]*" data-title')
  drawn=$(count_matches '<a class="save"')
  malformed=$(count_matches 'class="marks" width="[0-9]\{5\}\| \(d\|transform\)="[^"]*NaN')
  if grep CONSOLE "$temporary_directory/log" || ((figures < 2 || drawn != figures || malformed > 0)); then
    echo "$model: FAILED, with $drawn of $figures figures drawn and $malformed malformed"
    failed=1
  else
    echo "$model: $figures figures, $(($(wc -c <"$page") / 1000)) kB"
  fi
  [[ -z ${KEEP:-} ]] ||
    run_browser --hide-scrollbars --window-size=1060,5000 "--screenshot=${page%.html}.png" "file://$page" >/dev/null
done
exit $failed
