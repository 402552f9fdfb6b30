/* The heat step and a transpose as a careful C programmer writes them, for two ranks that split the first axis. */

#include <mpi.h>
#include <stddef.h>
#include <string.h>

/* `old` and `new` have n / 2 planes of n by n cells, with one layer of ghosts. `packed` has room for four planes. */
void heat_step(double *restrict old, double *restrict new, double *restrict packed, int n, int peer) {
    const size_t w = n + 2, plane = w * w, planes = n / 2, area = (size_t)n * n;
    MPI_Request requests[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(packed + (2 + side) * area, area, MPI_DOUBLE, peer, side, MPI_COMM_WORLD, &requests[side]);
    }
    for (int side = 0; side < 2; side++) {
        const double *face = old + (side ? planes : 1) * plane;
        for (int y = 0; y < n; y++) {
            memcpy(packed + side * area + y * n, face + (y + 1) * w + 1, n * sizeof(double));
        }
        MPI_Isend(packed + side * area, area, MPI_DOUBLE, peer, 1 - side, MPI_COMM_WORLD, &requests[2 + side]);
    }
    /* The other two axes wrap round within the rank. */
    for (size_t x = 1; x <= planes; x++) {
        double *cells = old + x * plane;
        memcpy(cells + 1, cells + n * w + 1, n * sizeof(double));
        memcpy(cells + (n + 1) * w + 1, cells + w + 1, n * sizeof(double));
        for (int y = 1; y <= n; y++) {
            cells[y * w] = cells[y * w + n];
            cells[y * w + n + 1] = cells[y * w + 1];
        }
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 2; side++) {
        double *face = old + (side ? planes + 1 : 0) * plane;
        for (int y = 0; y < n; y++) {
            memcpy(face + (y + 1) * w + 1, packed + (2 + side) * area + y * n, n * sizeof(double));
        }
    }
    for (size_t x = 1; x <= planes; x++) {
        for (size_t y = 1; y <= (size_t)n; y++) {
            const double *at = old + x * plane + y * w;
            double *to = new + x * plane + y * w;
            for (size_t z = 1; z <= (size_t)n; z++) {
                double around = at[z - plane] + at[z + plane] + at[z - w] + at[z + w] + at[z - 1] + at[z + 1];
                to[z] = at[z] + 0.125 * (around - 6.0 * at[z]);
            }
        }
    }
}

/* From n / 2 by n by n to n by n / 2 by n. Only the sender has to pack, and a rank's own block is one copy. */
void transpose_packed(const double *restrict from, double *restrict to, double *restrict packed, int n, int peer) {
    const size_t half = n / 2, run = half * n, block = half * run;
    const int rank = 1 - peer;
    for (size_t x = 0; x < half; x++) {
        memcpy(packed + x * run, from + (2 * x + peer) * run, run * sizeof(double));
        memcpy(to + rank * block + x * run, from + (2 * x + rank) * run, run * sizeof(double));
    }
    int counts[2] = {0, 0}, sdispls[2] = {0, 0}, rdispls[2] = {0, block};
    counts[peer] = block;
    MPI_Alltoallv(packed, counts, sdispls, MPI_DOUBLE, to, counts, rdispls, MPI_DOUBLE, MPI_COMM_WORLD);
}

/* The same with subarrays, which are made once for each size. */
void transpose_with_datatypes(const double *from, double *to, double *packed, int n, int peer) {
    static MPI_Datatype sent[2], received[2];
    static int made_for;
    const int half = n / 2, ones[2] = {1, 1}, zeros[2] = {0, 0};
    (void)packed, (void)peer;
    for (int rank = 0; rank < 2 && made_for != n; rank++) {
        const int lens[3] = {half, half, n};
        if (made_for != 0) {
            MPI_Type_free(&sent[rank]);
            MPI_Type_free(&received[rank]);
        }
        MPI_Type_create_subarray(3, (int[]){half, n, n}, lens, (int[]){0, rank * half, 0}, MPI_ORDER_C, MPI_DOUBLE,
                                 &sent[rank]);
        MPI_Type_create_subarray(3, (int[]){n, half, n}, lens, (int[]){rank * half, 0, 0}, MPI_ORDER_C, MPI_DOUBLE,
                                 &received[rank]);
        MPI_Type_commit(&sent[rank]);
        MPI_Type_commit(&received[rank]);
    }
    made_for = n;
    MPI_Alltoallw(from, ones, zeros, sent, to, ones, zeros, received, MPI_COMM_WORLD);
}
