/* The same calls as a C program makes them, for the library's own compiler wrapper. */

#include <mpi.h>

void allreduce(double *send, double *recv, int peer) {
    (void)peer;
    MPI_Allreduce(send, recv, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* A flag, since MPICH 4.0 takes half as long again to reduce an integer as to reduce a double. */
void should_stop(double *send, double *recv, int peer) {
    (void)send, (void)recv, (void)peer;
    int own = 0, any;
    MPI_Allreduce(&own, &any, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}

void barrier(double *send, double *recv, int peer) {
    (void)send, (void)recv, (void)peer;
    MPI_Barrier(MPI_COMM_WORLD);
}

static inline void ask_for_length(MPI_Status *status) {
    int count;
    if (status != MPI_STATUS_IGNORE) MPI_Get_count(status, MPI_DOUBLE, &count);
}

static inline void ping_pong_with(double *send, double *recv, int peer, MPI_Status *status) {
    if (peer == 1) MPI_Send(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(recv, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, status);
    ask_for_length(status);
    if (peer == 0) MPI_Send(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
}

static inline void exchange_with(double *send, double *recv, int peer, MPI_Status *status) {
    MPI_Request arriving, leaving;
    MPI_Irecv(recv, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &arriving);
    MPI_Isend(send, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &leaving);
    MPI_Wait(&leaving, MPI_STATUS_IGNORE);
    MPI_Wait(&arriving, status);
    ask_for_length(status);
}

void ping_pong(double *send, double *recv, int peer) {
    ping_pong_with(send, recv, peer, MPI_STATUS_IGNORE);
}

void exchange(double *send, double *recv, int peer) {
    exchange_with(send, recv, peer, MPI_STATUS_IGNORE);
}

/* A receive in Rust always learns its message's length, as these two do. */

void ping_pong_with_length(double *send, double *recv, int peer) {
    MPI_Status status;
    ping_pong_with(send, recv, peer, &status);
}

void exchange_with_length(double *send, double *recv, int peer) {
    MPI_Status status;
    exchange_with(send, recv, peer, &status);
}
