"""Reads the heat example's checkpoint with NumPy, or writes a raw one with mpi4py."""

import sys

import numpy
from mpi4py import MPI

SHAPE = (64, 64, 64)


def read(path: str) -> None:
    """Checks that the file has the example's hot spots, at the start of a run."""
    x, y, z = numpy.indices(SHAPE)
    expected = numpy.where(((x * 64 + y) * 64 + z) % 1000 == 7, 100.0, 0.0)
    if MPI.COMM_WORLD.rank == 0 and numpy.array_equal(numpy.load(path), expected):
        print("as expected")


def write(path: str) -> None:
    """Gives each cell its own number. The ranks share out the planes."""
    world = MPI.COMM_WORLD
    start = 64 * world.rank // world.size
    end = 64 * (world.rank + 1) // world.size
    cells = numpy.arange(64.0**3).reshape(SHAPE)
    file = MPI.File.Open(world, path, MPI.MODE_WRONLY | MPI.MODE_CREATE)
    file.Write_at_all(cells[:start].nbytes, cells[start:end])
    file.Close()


{"read": read, "write": write}[sys.argv[1]](sys.argv[2])
