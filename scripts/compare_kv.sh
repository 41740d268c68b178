#!/usr/bin/env bash
# Holds `aiobench kv` against vLLM's file system tier, on the CPU, and writes results/kv.md and
# fixtures/kv/.
#
#   scripts/compare_kv.sh DIR [sizes] [families] [times] [--binary PATH] [--rounds N] [--only-real]
#
# DIR is on the disk and has 1.2 GiB free; /dev/shm has 1 GiB. The first run installs vLLM, several
# GiB with its CUDA libraries, into VLLM_ENV.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
env=${VLLM_ENV:-$scripts/../target/vllm}
# vLLM warns of variables with its prefix that it does not know.
unset VLLM_ENV

if [[ ! -x $env/bin/vllm ]]; then
    python3 -m venv "$env"
    "$env/bin/pip" install --quiet --disable-pip-version-check vllm==0.36.0
fi
export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HF_HUB_OFFLINE=1 VLLM_HOST_IP=127.0.0.1
export VLLM_LOGGING_LEVEL=${VLLM_LOGGING_LEVEL:-ERROR} TRANSFORMERS_VERBOSITY=error
export VLLM_CACHE_ROOT=$env/cache PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-$env/cache/python}
PYTHONPATH=$scripts exec "$env/bin/python" -m kv_tier "$@"
