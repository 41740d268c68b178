#!/usr/bin/env bash
# Builds a statically linked binary as target/dist/aiobench-static, and tries it outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

# With a target named, the flag does not reach the build scripts and macros, which cannot take it.
target=$(rustc -vV | sed -n 's/^host: //p')
RUSTFLAGS="-C target-feature=+crt-static -C strip=symbols" cargo build --locked --release --target "$target"
install -D "target/$target/release/aiobench" target/dist/aiobench-static

work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT
cp target/dist/aiobench-static "$work/aiobench"
cd "$work"
[[ $(readelf --dynamic aiobench) != *NEEDED* ]]
./aiobench sweep --size 2M --loops 1 --threads 1 --quiet >/dev/null 2>&1
[[ $(./aiobench report --metric read_speed 2>/dev/null </dev/null) == *"best read_speed"* ]]
if command -v mpirun.openmpi >/dev/null; then
    mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 ./aiobench run --size 2M --loops 2 --quiet >/dev/null
else
    echo "SKIPPED a job of two ranks: it needs Open MPI"
fi
echo "works: target/dist/aiobench-static"
