"""Joins the groups that its arguments name through the real YAC, on Open MPI, and prints each one's members."""

import ctypes
import sys
import sysconfig
from pathlib import Path

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
yac = ctypes.CDLL(str(next(Path(sysconfig.get_path("platlib")).glob("yac/_yac*.so"))))


def handle(name: str) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}")))


def main(names: list[str]) -> None:
    rank, members = ctypes.c_int(), ctypes.c_int()
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(handle("comm_world"), ctypes.byref(rank))
    texts = (ctypes.c_char_p * len(names))(*(name.encode() for name in names))
    groups = (ctypes.c_void_p * len(names))()
    yac.yac_cmpi_handshake(handle("comm_world"), ctypes.c_size_t(len(names)), texts, groups)
    own = ctypes.byref(ctypes.c_int(1 << rank.value))
    for name, group in zip(names, groups, strict=True):
        mpi.MPI_Allreduce(own, ctypes.byref(members), 1, handle("int"), handle("op_bor"), ctypes.c_void_p(group))
        sys.stdout.write(f"YAC rank {rank.value}: {name} has {members.value:#x}\n")
    sys.stdout.flush()
    mpi.MPI_Finalize()


main(sys.argv[1:])
