#!/bin/sh
#SBATCH --ntasks=2
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@600

# Submit it as `sbatch job.sbatch PROGRAM [ARGUMENT...]`, with a program that calls `should_stop`.
# With `exec`, the signal goes to mpiexec, which passes it on to the ranks and waits for them.
exec "${MPI_LAUNCHER:-mpiexec}" -n "$SLURM_NTASKS" "$@"
