/* A C program that initialises and finalises MPI itself, and calls the Rust library of lib.rs in between. */

#include <mpi.h>
#include <stdio.h>

/* The MPI 5 standard ABI has these conversions under other names. */
#ifdef MPI_ABI_VERSION
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

/* The Rust library's functions. They take and return Fortran handles, which are integers on every MPI. */
double exact_total(int comm, double const *terms, size_t len);
int node_of(int comm);

int main(void) {
  /* Adding these in order would lose the 1. */
  double terms[] = {1e100, 1.0, -1e100};
  int size;
  MPI_Init(NULL, NULL);
  int world = MPI_Comm_c2f(MPI_COMM_WORLD);

  /* Rust makes this communicator and gives it up, so this program must free it. */
  MPI_Comm node = MPI_Comm_f2c(node_of(world));
  MPI_Comm_size(node, &size);

  /* Here Rust only borrows the communicator. */
  double total = exact_total(MPI_Comm_c2f(node), terms, 3);
  printf("%d ranks on the node have the total %g\n", size, total);

  MPI_Comm_free(&node);
  return MPI_Finalize();
}
