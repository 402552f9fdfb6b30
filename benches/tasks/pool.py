"""The tasks of main.rs, by mpi4py's MPIPoolExecutor. Its first rank only hands them out."""

import statistics
import time
from collections.abc import Callable

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

ROUNDS = 5
EMPTY_TASKS = 20_000
CORES = 2
UNEVEN_TASKS = [1e-4 * 1000 ** (index * 77 % 200 / 199) for index in range(200)]


def compute_for(seconds: float) -> None:
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        pass


def median_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    with MPIPoolExecutor() as pool:
        empty = median_time(lambda: list(pool.map(int, range(EMPTY_TASKS))))
        uneven = median_time(lambda: list(pool.map(compute_for, UNEVEN_TASKS)))
    name = f"MPIPoolExecutor on {MPI.COMM_WORLD.size} ranks"
    print(f"{name}: an empty task takes {1e6 * empty / EMPTY_TASKS:.1f} us")
    print(f"{name}: uneven tasks keep the two cores {sum(UNEVEN_TASKS) / (uneven * CORES):.1%} busy")


if __name__ == "__main__":
    main()
