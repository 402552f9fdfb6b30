/* The same calls as a C program makes them, for the library's own compiler wrapper. */

#include <mpi.h>

void allreduce(double *send, double *recv, int peer) {
    (void)peer;
    MPI_Allreduce(send, recv, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

void barrier(double *send, double *recv, int peer) {
    (void)send, (void)recv, (void)peer;
    MPI_Barrier(MPI_COMM_WORLD);
}

void ping_pong(double *send, double *recv, int peer) {
    if (peer == 1) MPI_Send(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(recv, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (peer == 0) MPI_Send(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
}

void exchange(double *send, double *recv, int peer) {
    MPI_Request arriving, leaving;
    MPI_Irecv(recv, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &arriving);
    MPI_Isend(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &leaving);
    MPI_Wait(&leaving, MPI_STATUS_IGNORE);
    MPI_Wait(&arriving, MPI_STATUS_IGNORE);
}
