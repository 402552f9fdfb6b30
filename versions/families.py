"""Reads the value of every constant, and the layout of a status, out of an mpi.h.

Run with a header's path, it checks that families.txt is right about that header.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).parent
ABSENT = "-"

LAYOUT = {
    "sizeof(MPI_Status)": "sizeof(MPI_Status)",
    "offsetof(MPI_SOURCE)": "offsetof(MPI_Status, MPI_SOURCE)",
    "offsetof(MPI_TAG)": "offsetof(MPI_Status, MPI_TAG)",
    "offsetof(MPI_ERROR)": "offsetof(MPI_Status, MPI_ERROR)",
    "sizeof(MPI_Comm)": "sizeof(MPI_Comm)",
    "sizeof(MPI_File)": "sizeof(MPI_File)",
    "sizeof(MPI_Aint)": "sizeof(MPI_Aint)",
    "sizeof(MPI_Count)": "sizeof(MPI_Count)",
    "sizeof(MPI_Offset)": "sizeof(MPI_Offset)",
}

# The portable build passes none of these to a library.
NOT_PASSED = re.compile(r"MPI_(ABI_)?(SUB)?VERSION|MPI_ERR_LASTCODE|.*_FN")
# It needs only that its own are at least as great as the library's.
LENGTHS = re.compile(r"MPI_MAX_.*|MPI_BSEND_OVERHEAD")
# The words of a cast.
TYPE_WORDS = re.compile(r"MPI_[A-Z]\w*[a-z]|void|int|char|const|struct|unsigned|long|NULL")


# What Open MPI 6 adds. No package has its header yet, so these are from ompi/include/mpi.h.in in its repository.
OPEN_MPI_6 = {
    "MPI_BUFFER_AUTOMATIC": "+4",
    "MPI_COMBINER_VALUE_INDEX": "+19",
    "MPI_COMM_TYPE_RESOURCE_GUIDED": "+14",
    "MPI_ERR_ABI": "+83",
    "MPI_ERR_ERRHANDLER": "+80",
    "MPI_LOGICAL16": "&ompi_mpi_logical16",
    "MPI_T_BIND_MPI_SESSION": "+11",
    "MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE": "+3",
    "MPI_T_CB_REQUIRE_MPI_RESTRICTED": "+1",
    "MPI_T_CB_REQUIRE_NONE": "+0",
    "MPI_T_CB_REQUIRE_THREAD_SAFE": "+2",
    "MPI_T_ERR_NOT_ACCESSIBLE": "+81",
    "MPI_T_ERR_NOT_SUPPORTED": "+82",
    "MPI_T_SOURCE_ORDERED": "+0",
    "MPI_T_SOURCE_UNORDERED": "+1",
}


def table(name: str) -> list[list[str]]:
    return [line.split() for line in (FOLDER / name).read_text().splitlines() if not line.startswith("#")]


def values(header: Path) -> dict[str, str]:
    """Each value is a number, `&symbol` for a symbol's address, `*symbol` for a variable, or ABSENT."""
    forms = {name: form for _, form, name, *_ in table("constants.txt")}
    include = f'#include "{header}"\n'
    compiler = ["cc", "-w", f"-I{header.parent}", "-x", "c", "-"]
    questions = include + "".join(f'@@ "{name}" {name}\n' for name in forms)
    answers = subprocess.run([*compiler, "-E", "-P"], input=questions, text=True, capture_output=True, check=True)
    declarations, *expansions = answers.stdout.split("@@")

    found = {}
    numbers = dict(LAYOUT)
    for expansion in expansions:
        _, name, value = (part.strip() for part in expansion.split('"', 2))
        symbols = [word for word in re.findall(r"\b[A-Za-z_]\w*", value) if not TYPE_WORDS.fullmatch(word)]
        if value == name and not re.search(rf"\b{name}\b", declarations):
            found[name] = ABSENT
        elif symbols and forms[name] != "const":
            found[name] = ("&" if "&" in value or "_FN" in name else "*") + symbols[-1]
        else:
            numbers[name] = name

    prints = "".join(f'printf("{name} %lld\\n", (long long) {value});' for name, value in numbers.items())
    source = f"#include <stddef.h>\n#include <stdio.h>\n{include}int main(void) {{ {prints} }}"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "values")
        subprocess.run([*compiler, "-o", program], input=source, text=True, check=True)
        for line in subprocess.run(program, text=True, capture_output=True, check=True).stdout.splitlines():
            name, number = line.split()
            found[name] = number
    return found


def rows(headers: dict[str, Path]) -> Iterator[list[str]]:
    columns = [values(header) | (OPEN_MPI_6 if family == "open-mpi" else {}) for family, header in headers.items()]
    for name in sorted(columns[0]):
        yield [name, *(column[name] for column in columns)]


def differences(found: dict[str, str], column: int) -> list[str]:
    """Where a header is not as a column says. A constant may be absent from either, or a datatype be null."""
    types = {name: c_type for _, _, name, c_type, *_ in table("constants.txt")}
    wrong = []
    for name, *cells in table("families.txt"):
        recorded = cells[column].removeprefix("+")
        if found[name] == ABSENT or NOT_PASSED.fullmatch(name):
            continue
        if LENGTHS.fullmatch(name):
            is_right = int(found[name]) <= int(cells[0])
        elif types.get(name) == "MPI_Datatype":
            is_right = found[name] in (recorded, found["MPI_DATATYPE_NULL"])
        else:
            is_right = found[name] == recorded
        if not is_right:
            wrong.append(f"{name} is {found[name]}, not {recorded}")
    return wrong


def main() -> None:
    header = Path(sys.argv[1])
    found = values(header)
    names = (FOLDER / "families.txt").read_text().splitlines()[1].split()[2:]
    wrong, family = min(
        ((differences(found, column), name) for column, name in enumerate(names)), key=lambda x: len(x[0])
    )
    if wrong:
        sys.exit(f"{header} is nearest to the family {family}, but {'; '.join(wrong)}")
    print(f"{header} is of the family {family}")


if __name__ == "__main__":
    main()
