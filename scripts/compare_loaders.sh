#!/usr/bin/env bash
# Holds load against the real loaders of vLLM and llama.cpp, on the CPU, and writes
# results/loaders.md.
#
#   scripts/compare_loaders.sh DIR [--case t5|shards|ranks|gguf] [--rounds N] [--only-real]
#                                  [--binary PATH]
#
# DIR is on the disk and has 3 GiB free, for the models. It needs micromamba and Python 3.11 to
# 3.14. The first run installs vLLM into LOADERS_ENV and llama.cpp into LLAMA_CPP_ENV.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
env=${LOADERS_ENV:-$scripts/../target/loaders}

export LLAMA_CPP_ENV=${LLAMA_CPP_ENV:-$scripts/../target/llama-cpp}
export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 PYTHONDONTWRITEBYTECODE=1
if [[ ! -x $env/bin/vllm ]]; then
    [[ -x $env/bin/python ]] || python3 -m venv "$env"
    "$env/bin/python" -m pip install --quiet --disable-pip-version-check vllm==0.36.0 \
        safetensors==0.8.0 runai-model-streamer==0.18.0 fastsafetensors==0.5.0 gguf==0.19.0
fi
if [[ ! -e $LLAMA_CPP_ENV/lib/libllama.so ]]; then
    # loaders/llama_rank.py knows the layout of this build's parameters.
    micromamba create --quiet --yes --prefix "$LLAMA_CPP_ENV" --channel conda-forge \
        'llama.cpp=9222=cpu*'
fi
PYTHONPATH=$scripts exec "$env/bin/python" -m loaders "$@"
