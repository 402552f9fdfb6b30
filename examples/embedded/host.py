"""Passes mpi4py's communicators to the Rust library, whose path is the argument."""

import ctypes
import sys

from mpi4py import MPI

library = ctypes.CDLL(sys.argv[1])
library.exact_total.restype = ctypes.c_double

node = MPI.Comm.f2py(library.node_of(MPI.COMM_WORLD.py2f()))
terms = (ctypes.c_double * 3)(1e100, 1.0, -1e100)
total = library.exact_total(node.py2f(), terms, ctypes.c_size_t(len(terms)))
sys.stdout.write(f"{node.size} ranks on the node have the total {total:g}\n")
node.Free()
