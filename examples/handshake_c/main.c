/* Joins the groups that its arguments name, and prints each one's members as bits of their world ranks. */

#include <stdio.h>
#include <stdlib.h>

#include "cobre_mpi_handshake.h"

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  int count = argc - 1;
  char const **names = (char const **)argv + 1;

  /* Every rank of the world makes this call, even one that names no group. groups[i] is the group of names[i]. */
  MPI_Comm *groups = calloc(argc, sizeof(MPI_Comm));
  cobre_mpi_handshake(MPI_COMM_WORLD, count, names, groups);

  for (int i = 0; i < count; i++) {
    /* Each member sets its own bit, and the reduction combines them. */
    int members = 1 << (rank % 31);
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_BOR, groups[i]);
    printf("C rank %d: %s has %#x\n", rank, names[i], members);
    /* The communicators are the caller's to free. */
    MPI_Comm_free(&groups[i]);
  }
  free(groups);
  return MPI_Finalize();
}
