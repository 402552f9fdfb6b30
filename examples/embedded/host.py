"""Passes mpi4py's communicators to the Rust library, whose path is the argument."""

import ctypes
import sys

from mpi4py import MPI  # Importing this initialises MPI.

library = ctypes.CDLL(sys.argv[1])
library.exact_total.restype = ctypes.c_double

# py2f and f2py convert communicators to and from the integer handles of the library.
# Rust makes this communicator and gives it up, so this program must free it.
node_handle = library.node_of(MPI.COMM_WORLD.py2f())
node = MPI.Comm.f2py(node_handle)

# Adding these in order would lose the 1.
terms = (ctypes.c_double * 3)(1e100, 1.0, -1e100)
total = library.exact_total(node.py2f(), terms, ctypes.c_size_t(len(terms)))

# One write for the whole line keeps the ranks' lines from mixing.
sys.stdout.write(f"{node.size} ranks on the node have the total {total:g}\n")
node.Free()
