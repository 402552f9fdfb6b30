/* A C library that is linked to MPI, and a profiler, for c_library.rs. */
#include <mpi.h>
#include <stdio.h>

#ifdef PROFILER

static int allreduces;

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    allreduces += type == MPI_DOUBLE && op == MPI_SUM && comm == MPI_COMM_WORLD;
    return PMPI_Allreduce(send, recv, count, type, op, comm);
}

int MPI_Finalize(void) {
    printf("the profiler counted %d\n", allreduces);
    return PMPI_Finalize();
}

#else

int is_world(MPI_Comm comm) { return comm == MPI_COMM_WORLD; }

int sum_over(MPI_Comm comm, int term) {
    MPI_Allreduce(MPI_IN_PLACE, &term, 1, MPI_INT, MPI_SUM, comm);
    return term;
}

MPI_Comm its_world(void) { return MPI_COMM_WORLD; }

/* The ranks in the opposite order. */
MPI_Comm reversed(MPI_Comm comm) {
    int rank;
    MPI_Comm result;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_split(comm, 0, -rank, &result);
    return result;
}

#endif
