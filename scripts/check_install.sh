#!/usr/bin/env bash
# Installs aiobench in each supported way, and runs sweep and report outside the checkout.
# The builds are unoptimised and share the checkout's dependencies, which keeps this to minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT

works() {
    (
        cd "$(mktemp -d -p "$work")"
        "$1" sweep --size 2M --loops 1 --threads 1 --quiet >/dev/null 2>&1
        [[ $("$1" report --metric read_speed 2>/dev/null </dev/null) == *"best read_speed"* ]]
        "$1" report --format html --output page.html 2>/dev/null </dev/null
    )
    echo "works: $2"
}
quickly=(--debug --locked --quiet --config profile.dev.package.aiobench.opt-level=0 --target-dir "$checkout/target")

log=fixtures/logs/format-1/read_block_overlap_t4_p1_d32_bs1M.txt
[[ $(cargo run --locked --quiet --example fastest_read -- "$log") == "3.125 GiB/s in $log" ]]
echo "works: the example of read_logs"

# A repository of its own, so that uncommitted changes are tried too.
mkdir "$work/repository"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -cf - | tar -C "$work/repository" -xf -
git -C "$work/repository" init --quiet
git -C "$work/repository" add .
git -C "$work/repository" -c user.name=check -c user.email=check@example.com commit --quiet -m check
cargo install "${quickly[@]}" --root "$work/git" --git "file://$work/repository" aiobench
works "$work/git/bin/aiobench" "cargo install --git"

cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$work"
tar -C "$work" -xf "$work"/package/aiobench-*.crate
cargo install "${quickly[@]}" --root "$work/crate" --path "$work"/aiobench-*/
works "$work/crate/bin/aiobench" "cargo install from the package"

CARGO_PROFILE_DEV_OPT_LEVEL=0 scripts/build_wheel.sh --profile dev --quiet
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-index target/dist/*.whl
works "$work/venv/bin/aiobench" "the wheel"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile pytest pandas openpyxl
(cd "$work" && venv/bin/python -B -m pytest --quiet -p no:cacheprovider --basetemp tests "$checkout/python/tests")

cp target/dist/aiobench "$work/portable"
glibc=$(objdump -T "$work/portable" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
[[ $(printf '%s\n' "$glibc" GLIBC_2.17 | sort -V | tail -n 1) == GLIBC_2.17 ]]
works "$work/portable" "the portable binary, which needs $glibc"
