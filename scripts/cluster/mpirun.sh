#!/usr/bin/env bash
# One rank on each host of a file, with Open MPI: mpirun.sh hosts /nvme [flags for sweep]
# With MPICH: mpiexec -f hosts -ppn 1 aiobench sweep /nvme
set -euo pipefail
hosts=$1
shift

# Left to itself, Open MPI pins a lone rank to one core.
"${MPIRUN:-mpirun}" -hostfile "$hosts" -N 1 --bind-to none \
    "${AIOBENCH:-aiobench}" sweep --keep-going "$@"
