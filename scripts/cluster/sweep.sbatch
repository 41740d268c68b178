#!/usr/bin/env bash
# Finds the slow drives among whole nodes: sbatch -N 500 sweep.sbatch /nvme [flags for sweep]
#SBATCH --job-name=aiobench
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
set -euo pipefail

# Each rank gets its whole node, however many CPUs that has. On srun itself, --exclusive would
# leave it one CPU.
srun --kill-on-bad-exit --mpi=pmi2 \
    "${AIOBENCH:-aiobench}" sweep --keep-going --timeout 25m "$@"
