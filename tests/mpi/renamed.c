/* Gives the library another version string, as a vendor does that ships it under its own name. */
#include <string.h>

int MPI_Get_library_version(char *version, int *length) {
    strcpy(version, "Acme MPI Library 1.0");
    *length = (int)strlen(version);
    return 0;
}
