#!/usr/bin/env bash
# Finds the slow drives among whole nodes: sbatch -N 500 sweep.sbatch /nvme [flags for sweep]
#SBATCH --job-name=aiobench
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
set -euo pipefail

# Since Slurm 22.05 a step does not get the job's CPUs by itself.
srun --kill-on-bad-exit --mpi=pmi2 --cpus-per-task="$SLURM_CPUS_ON_NODE" \
    "${AIOBENCH:-aiobench}" sweep --keep-going --timeout 25m "$@"
