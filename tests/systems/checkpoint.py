"""Reads the heat example's checkpoint with NumPy, or writes one with mpi4py."""

import sys

import numpy
from mpi4py import MPI

SHAPE = (64, 64, 64)


def read(path: str) -> None:
    """Checks that the file has the example's hot spots, at the start of a run."""
    x, y, z = numpy.indices(SHAPE)
    expected = numpy.where(((x * 64 + y) * 64 + z) % 1000 == 7, 100.0, 0.0)
    if MPI.COMM_WORLD.rank == 0 and numpy.array_equal(numpy.fromfile(path).reshape(SHAPE), expected):
        print("as expected")


def write(path: str) -> None:
    """Gives each cell its own number. The ranks share out the middle axis, and write through a view."""
    world = MPI.COMM_WORLD
    start = 64 * world.rank // world.size
    end = 64 * (world.rank + 1) // world.size
    own = numpy.arange(64.0**3).reshape(SHAPE)[:, start:end, :].copy()
    view = MPI.DOUBLE.Create_subarray(SHAPE, own.shape, (0, start, 0)).Commit()
    file = MPI.File.Open(world, path, MPI.MODE_WRONLY | MPI.MODE_CREATE)
    file.Set_view(0, MPI.DOUBLE, view)
    file.Write_all(own)
    file.Close()
    view.Free()


{"read": read, "write": write}[sys.argv[1]](sys.argv[2])
