#!/usr/bin/env bash
# Runs the DAG on the Airflow 3 that is on the path, against folders in DIR: a first night, a
# second that passes, and a third whose earlier runs are ten times as fast and which must fail.
# It also checks that the first scheduled run lies in the future.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d -p "$(realpath "${1:-.}")")
trap 'rm -rf "$work"' EXIT
mkdir "$work/a" "$work/b {{ c"

export AIRFLOW_HOME=$work/airflow AIOBENCH_NIGHTLY=$work/nightly.json
export AIRFLOW__CORE__DAGS_FOLDER=$here AIRFLOW__CORE__LOAD_EXAMPLES=False
cat >"$AIOBENCH_NIGHTLY" <<END
{"results": "$work/results", "hosts": {"localhost": ["$work/a", "$work/b {{ c"]}, "fail_below": 0.3,
 "aiobench": "${AIOBENCH:-aiobench}", "schedule": "0 $((($(date -u +%-H) + 12) % 24)) * * *",
 "sweep": ["--size=16M", "--loops=3", "--threads=1", "--queue-depth=8,32", "--rounds=3"]}
END
night() { airflow dags test aiobench_nightly >"$work/night.log" 2>&1; }
fail() { tail -n 40 "$work/night.log" && echo "$1" >&2 && exit 1; }

airflow db migrate >"$work/night.log" 2>&1 || fail "Airflow does not start"
airflow dags reserialize >"$work/night.log" 2>&1 || fail "the DAG does not load"
first=$(airflow dags next-execution aiobench_nightly 2>"$work/night.log" | tail -n 1)
(($(date -d "$first" +%s) > $(date +%s))) || fail "unpausing would start the run of $first at once"
night || fail "the first night failed"
night || fail "the second night failed"
good=$(realpath "$work"/results/localhost/*%2Fa/.aiobench/last-good)
sed -i -E 's/^(read_speed = [0-9.]+)/\1e1/' "$good"/../*/read_*
rm "$work/results.html"
night && fail "the regression went unnoticed"
[[ $(realpath "$good/../.aiobench/last-good") == "$good" ]] || fail "a bad run became the last good"
grep -q '"histories":\[{' "$work/results.html" || fail "the page has no history"
echo "the DAG works"
