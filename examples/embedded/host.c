/* Runs MPI, and calls the Rust library in between. */

#include <mpi.h>
#include <stdio.h>

#ifdef MPI_ABI_VERSION
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

double exact_total(int comm, double const *terms, size_t len);
int node_of(int comm);

int main(void) {
  double terms[] = {1e100, 1.0, -1e100};
  int size;
  MPI_Init(NULL, NULL);
  int world = MPI_Comm_c2f(MPI_COMM_WORLD);

  MPI_Comm node = MPI_Comm_f2c(node_of(world));
  MPI_Comm_size(node, &size);
  printf("%d ranks on the node have the total %g\n", size, exact_total(MPI_Comm_c2f(node), terms, 3));
  MPI_Comm_free(&node);
  return MPI_Finalize();
}
