#!/usr/bin/env bash
# Builds a wheel and a portable binary, both for glibc 2.17 and later, into target/dist/.
# Any arguments go to maturin in place of --release.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/target/wheel-tools
if [[ ! -x $tools/bin/maturin ]]; then
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check 'maturin[zig]'
fi
rm -rf target/dist
PATH=$tools/bin:$PATH maturin build --zig --out target/dist "${@:---release}"
"$tools/bin/python" -m zipfile --extract target/dist/*.whl target/dist/unpacked
install -m 755 target/dist/unpacked/*.data/scripts/aiobench target/dist/aiobench
rm -r target/dist/unpacked
