/* Joins the groups that its arguments name, and prints each one's members as bits of their world ranks. */

#include <stdio.h>
#include <stdlib.h>

#include "cobre_mpi_handshake.h"

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  MPI_Comm *groups = calloc(argc, sizeof(MPI_Comm));
  cobre_mpi_handshake(MPI_COMM_WORLD, argc - 1, (char const **)argv + 1, groups);

  for (int i = 0; i < argc - 1; i++) {
    int members = 1 << rank % 31;
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_BOR, groups[i]);
    printf("C rank %d: %s has %#x\n", rank, argv[1 + i], members);
    MPI_Comm_free(&groups[i]);
  }
  free(groups);
  return MPI_Finalize();
}
