#!/usr/bin/env bash
# Measures DIR on HOST into RESULTS/HOST/DIR/<UTC time>/, and compares that with its last good run.
# Exits with 3 on a regression. Any HOST but localhost is reached by ssh, and needs aiobench too.
set -euo pipefail

if (($# < 3)); then
    echo "usage: $0 RESULTS HOST DIR [flags for aiobench sweep]..." >&2
    exit 2
fi
results=$1 host=$2 dir=$3
shift 3
series=$results/$host/$(printf %s "$dir" | sed 's/%/%25/g; s,/,%2F,g')
run=$series/$(date -u +%Y-%m-%dT%H-%M-%S.%3NZ)
last_good=$series/.aiobench/last-good
mkdir -p "$run" "$series/.aiobench"

sweep=$(printf '%q ' "${AIOBENCH:-aiobench}" sweep "$dir" --quiet "$@")
# The logs come back as an archive, so no shared file system is needed.
job="logs=\$(mktemp -d); $sweep --log-dir \"\$logs\" >&2; status=\$?
tar -C \"\$logs\" -cf - .; rm -r \"\$logs\"; exit \$status"
shell=(bash)
[[ $host == localhost ]] || shell=(ssh -o BatchMode=yes -- "$host" bash)
"${shell[@]}" <<<"$job" | tar -C "$run" --no-overwrite-dir --no-same-owner -xf -

if [[ -e $last_good ]]; then
    "${AIOBENCH:-aiobench}" compare "$last_good/" "$run" --fail-below "${FAIL_BELOW:-0.9}" || {
        status=$?
        echo "note: after a change of grid or drive, start afresh by removing $last_good" >&2
        exit "$status"
    }
fi
ln -sfn "../${run##*/}" "$last_good"
