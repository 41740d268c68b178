#!/usr/bin/env bash
# Measures DIR on HOST into RESULTS/HOST/DIR/<UTC time>/, and compares that with its good runs.
# Exits with 3 on a regression that a second measurement confirms. Any HOST but localhost is reached
# by ssh, and needs aiobench too.
set -euo pipefail

if (($# < 3)); then
    echo "usage: $0 RESULTS HOST DIR [flags for aiobench sweep]..." >&2
    exit 2
fi
results=$1 host=$2 dir=$3 aiobench=${AIOBENCH:-aiobench}
shift 3
if ! command -v "$aiobench" >/dev/null; then
    echo "error: $aiobench is not on the path $PATH" >&2
    echo "fix: set PATH, or set AIOBENCH to the binary" >&2
    exit 2
fi
shell=(bash)
[[ $host == localhost ]] || shell=(ssh -o BatchMode=yes -- "$host" bash)

series_of() { printf '%s/%s/%s' "$results" "$host" "$(sed 's,%,%25,g; s,/,%2F,g' <<<"$1")"; }
# Another spelling of one folder must not start a series of its own, which would have no gate.
absolute=$("${shell[@]}" <<<"realpath -ms -- $(printf %q "$dir")" | tail -n 1)
series=$(series_of "$absolute")
# A series under the name as it was typed carries on.
as_typed=$(series_of "$dir")
if [[ ! -e $series && $dir != . && $dir != .. && -e $as_typed/.aiobench/last-good ]]; then
    mv "$as_typed" "$series"
fi
last_good=$series/.aiobench/last-good
# The good runs, one a line and the oldest first, each as last-good once named it.
good_runs=$series/.aiobench/good-runs

sweep=$(printf '%q ' "$aiobench" sweep "$dir" --quiet "$@")
# The logs come back as an archive, so no shared file system is needed. A mark sets it off from
# whatever the login prints.
mark="aiobench-logs-follow"
job="logs=\$(mktemp -d); $sweep --log-dir \"\$logs\" >&2; status=\$?
echo $mark; tar -C \"\$logs\" -cf - .; rm -r \"\$logs\"; exit \$status"
unpack() {
    while read -r line; do
        if [[ $line == *"$mark" ]]; then
            tar -C "$run" --no-overwrite-dir --no-same-owner -xf -
            return
        fi
    done
}
# A night that was refused leaves no empty run behind.
settle() { rmdir "$run" 2>/dev/null || echo "note: the logs that are named above are now in $run"; }
measure() {
    run=$series/$(date -u +%Y-%m-%dT%H-%M-%S.%3NZ)
    if ! mkdir -p "$series/.aiobench" || ! mkdir "$run"; then
        echo "fix: give RESULTS a folder that $(id -un) may write to" >&2
        exit 2
    fi
    trap 'settle >&2' EXIT
    "${shell[@]}" <<<"$job" | unpack
}
judge() {
    status=0
    "$aiobench" compare "${earlier[@]}" "$run" --fail-below "${FAIL_BELOW:-0.9}" "$@" || status=$?
}

measure
# A dry run is no night.
[[ $(ls -A "$run") ]] || exit 0

# Deleting last-good, or pointing it at another run, starts the list afresh.
if [[ ! -e $last_good ]]; then
    : >"$good_runs"
elif ! tail -n 1 "$good_runs" 2>/dev/null | grep -qxF -- "$(readlink "$last_good")"; then
    readlink "$last_good" >"$good_runs"
fi
earlier=()
while IFS= read -r good; do
    [[ $good == /* ]] || good=$series/.aiobench/$good
    [[ ! -d $good ]] || earlier+=("$(realpath -- "$good")")
done <"$good_runs"

if ((${#earlier[@]})); then
    judge
    if ((status == 3)); then
        settle >&2
        echo "note: measuring again, since one slow run may have been chance" >&2
        measure
        judge --confirming
        ((status)) || echo "note: the second run did not confirm the drop" >&2
    fi
    # A refusal is about the flags, and says nothing against the earlier runs.
    if ((status != 0 && status != 2)); then
        echo "note: to accept this speed, or a new grid or drive, remove $last_good" >&2
    fi
    ((status == 0)) || exit "$status"
else
    echo "note: there is no earlier run to compare with; this one becomes the last good run" >&2
fi
echo "../${run##*/}" >>"$good_runs"
ln -sfn "../${run##*/}" "$last_good"
