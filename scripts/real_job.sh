#!/usr/bin/env bash
# Holds swap and tune against training under real DeepSpeed, on the CPU, and writes
# results/real-job*.md and fixtures/real-job/.
#
#   scripts/real_job.sh DIR [verdicts] [shapes] [times] [small] [estimates] [gain]
#
# DIR is on the disk and has 4 GiB free. It needs micromamba, g++, libaio's headers, and root or a
# high ulimit -l. The first run installs and compiles for ten minutes, into REAL_JOB_ENV.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
env=${REAL_JOB_ENV:-$scripts/../target/real-job}

export PATH=$env/bin:$PATH DS_ACCELERATOR=cpu MAX_JOBS=1 PYTHONDONTWRITEBYTECODE=1
export TORCH_EXTENSIONS_DIR=${TORCH_EXTENSIONS_DIR:-$env/extensions}
if [[ ! -x $env/bin/deepspeed ]]; then
    micromamba create --quiet --yes --prefix "$env" --channel conda-forge \
        python=3.11 pytorch-cpu numpy pip
    pip install --quiet ninja pydantic psutil py-cpuinfo hjson tqdm msgpack einops packaging \
        transformers accelerate peft
    version=$(sed -n 's/^pub const VERSION.*"\(.*\)";/\1/p' "$scripts/../src/deepspeed/mod.rs")
    pip install --quiet --no-deps --no-build-isolation "deepspeed==$version"
fi
PYTHONPATH=$scripts exec python -m real_job "$@"
