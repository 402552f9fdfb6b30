#ifndef COBRE_MPI_HANDSHAKE_H
#define COBRE_MPI_HANDSHAKE_H

#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. group_comms[i] becomes a communicator of all ranks that gave group_names[i]; the caller frees it.
 * A failure is printed and goes to comm's error handler. If the handler returns, this function returns the error's
 * code, and sets every communicator to MPI_COMM_NULL. */
int cobre_mpi_handshake(MPI_Comm comm, size_t n, char const **group_names, MPI_Comm *group_comms);

/* The same as cobre_mpi_handshake, with Fortran's integer handles. */
int cobre_mpi_handshake_f(int comm, size_t n, char const **group_names, int *group_comms);

#ifdef __cplusplus
}
#endif

#endif
