"""Checks the spectral example's solution with NumPy, or writes one array in all the ways that NumPy can."""

import sys
from pathlib import Path

import numpy


def check(path: Path) -> None:
    """Solves the same equation, and compares."""
    shape = (48, 40, 30)
    x, y, z = numpy.indices(shape)
    charge = (x * x + 3 * y + 7 * z * y) % 11 - 5.0
    waves = numpy.meshgrid(*(2 * numpy.pi * numpy.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij")
    squared = numpy.sum(numpy.square(waves), axis=0)
    squared[0, 0, 0] = numpy.inf
    potential = numpy.fft.ifftn(numpy.fft.fftn(charge) / -squared)
    numpy.testing.assert_allclose(numpy.load(path), potential, rtol=0, atol=1e-15, strict=True)


def write(folder: Path) -> None:
    """Each cell has its own number."""
    cells = numpy.arange(60.0).reshape(5, 4, 3)
    numpy.save(folder / "plain.npy", cells)
    numpy.save(folder / "fortran.npy", numpy.asfortranarray(cells))
    numpy.save(folder / "big.npy", cells.astype(">f8"))
    numpy.save(folder / "big-fortran.npy", numpy.asfortranarray(cells.astype(">f8")))
    numpy.save(folder / "complex.npy", (cells + 1j).astype(">c8"))
    numpy.save(folder / "fields.npy", cells.view([("a", "<f8")]))
    numpy.savez(folder / "stored.npz", cells)
    numpy.savez_compressed(folder / "compressed.npz", cells)
    for version in (1, 2, 3):
        with (folder / f"version-{version}.npy").open("wb") as file:
            numpy.lib.format.write_array(file, cells, version=(version, 0))  # type: ignore[no-untyped-call]


{"check": check, "write": write}[sys.argv[1]](Path(sys.argv[2]))
