"""Derives the tables in this folder. Run it through scripts/derive-versions.

Prototypes come from the MPI Forum's machine-readable description (pympistandard). Constants' names
and types come from the standard ABI header. Neither says when a name was introduced, so that is
read off one library for each earlier version of the standard.
"""

import argparse
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import families
import pympistandard
import translations

OLDEST = "3.1"
LATEST = "5.0"

# MPI 3.0 has these, but the MPICH family went without them until its MPI 4.1 releases.
EXPORTED_LATE = {f"MPI_Status_{pair}" for pair in ("c2f08", "f082c", "f082f", "f2f08")}

# Where the description differs from the standard's text.
ERRATA = {("MPI_Info_create_env", "argv"): "char**"}

# Constants that some library defines as variables. The ABI header lacks the Fortran ones.
VARIABLES = {
    "MPI_UNWEIGHTED": "int*",
    "MPI_WEIGHTS_EMPTY": "int*",
    "MPI_T_PVAR_ALL_HANDLES": "MPI_T_pvar_handle",
    "MPI_F_STATUS_IGNORE": "MPI_Fint*",
    "MPI_F_STATUSES_IGNORE": "MPI_Fint*",
    "MPI_F08_STATUS_IGNORE": "MPI_F08_status*",
    "MPI_F08_STATUSES_IGNORE": "MPI_F08_status*",
}

# Constants that the reference libraries adopted early, late or never.
CONSTANT_VERSIONS = {
    OLDEST: ["MPI_REAL2", "MPI_COMPLEX4"],
    "4.0": [
        *("MPI_F_STATUS_SIZE", "MPI_F_SOURCE", "MPI_F_TAG", "MPI_F_ERROR"),
        *("MPI_T_ERR_NOT_ACCESSIBLE", "MPI_T_ERR_NOT_SUPPORTED"),
    ],
}

# Programs size and index arrays with these, so a header without one needs a usable value.
STAND_INS = {
    "MPI_MAX_PSET_NAME_LEN": "1024",
    "MPI_MAX_STRINGTAG_LEN": "1024",
    "MPI_F_STATUS_SIZE": "sizeof(MPI_Status)/sizeof(int)",
    "MPI_F_SOURCE": "offsetof(MPI_Status,MPI_SOURCE)/sizeof(int)",
    "MPI_F_TAG": "offsetof(MPI_Status,MPI_TAG)/sizeof(int)",
    "MPI_F_ERROR": "offsetof(MPI_Status,MPI_ERROR)/sizeof(int)",
}

Row = Sequence[str]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def preprocess(header: Path) -> str:
    """The header's declarations and macro definitions, without comments."""
    return output_of("cc", "-E", "-dD", "-P", f"-I{header.parent}", header)


def names_in(header: Path, library: Path) -> set[str]:
    """What a library has: its exports, its macros, and the constants in its header."""
    text = preprocess(header)
    exports = re.findall(r"\bMPI_\w+", output_of("nm", "-D", "--defined-only", library))
    return {*exports, *re.findall(r"#define (MPI_\w+)", text), *re.findall(r"\bMPI_[A-Z\d_]+\b", text)}


def introduced(name: str, references: Mapping[str, set[str]]) -> str:
    return next((version for version, names in references.items() if name in names), LATEST)


def parameter_types(symbol: Any) -> dict[str, str]:
    """Each parameter's C type by name, with arrays written as the pointers that they are."""
    types = {}
    for parameter in symbol.parameters:
        if "ldots" in parameter.type:
            types["..."] = ""
            continue
        base = ("const " if parameter.constant else "") + parameter.type
        if base.endswith("_function"):
            base += "*"
        c_type = base + parameter.array.replace("[]", "*").replace("*[3]", "[3]*")
        types[parameter.name] = ERRATA.get((symbol.name, parameter.name), c_type)
    return types


def prototype(symbol: Any, twin: Any = None) -> str:
    narrow = parameter_types(twin or symbol)
    parameters = []
    for name, c_type in parameter_types(symbol).items():
        before = narrow.get(name, "")
        parameters.append(f"{c_type} {name}".strip() if before == c_type else f"{before}=>{c_type} {name}")
    return f"{symbol.return_type} {symbol.name}({', '.join(parameters)})"


def prototypes(entries: Iterable[Any]) -> Iterator[tuple[Any, str]]:
    for entry in sorted(entries, key=lambda entry: entry.name):
        if narrow := entry.express.iso_c:
            yield narrow, prototype(narrow)
            if entry.has_embiggenment():
                yield entry.express.embiggen.iso_c, prototype(entry.express.embiggen.iso_c, narrow)


def procedures(references: Mapping[str, set[str]]) -> Iterator[Row]:
    for symbol, text in prototypes(pympistandard.PROCEDURES.values()):
        since = introduced(symbol.name, references)
        result = "code" if symbol.return_type == "int" and not symbol.name.endswith("_toint") else "value"
        yield (OLDEST if symbol.name in EXPORTED_LATE else since, since, result, text)


def translated() -> Iterator[Row]:
    for symbol, text in prototypes([*pympistandard.PROCEDURES.values(), *pympistandard.CALLBACKS.values()]):
        yield from translations.rows(symbol, set(re.findall(r"=>(?:const )?MPI_(?:Count|Aint)\* (\w+)", text)))


def constants(abi_header: Path, references: Mapping[str, set[str]]) -> Iterator[Row]:
    text = preprocess(abi_header)
    types = dict.fromkeys(re.findall(r"^\s*(MPI_\w+)\s*=", text, re.MULTILINE), "int")
    for name, value in re.findall(r"#define (MPI_[A-Z\d_]+) (\S.*)", text):
        cast = re.match(r"\(\((\w+\**)\)", value)
        types[name] = cast[1] if cast else types.get(value.strip(), "int")
    known = {name: version for version, names in CONSTANT_VERSIONS.items() for name in names}
    for name, c_type in sorted((types | VARIABLES).items()):
        form = "fn" if name in VARIABLES else "const" if c_type in ("int", "MPI_Offset") else "static"
        since = known.get(name) or introduced(name, references)
        yield (since, form, name, c_type, STAND_INS.get(name, ""))


def write(name: str, heading: Row, rows: Iterable[Row]) -> None:
    table = [(f"# {heading[0]}", *heading[1:]), *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    banner = "# Generated by derive.py; do not edit. README.md explains the columns."
    Path(__file__).with_name(name).write_text("\n".join([banner, *lines, ""]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abi-header", type=Path, required=True)
    parser.add_argument(
        "--reference", nargs=3, action="append", required=True, metavar=("VERSION", "HEADER", "LIBRARY")
    )
    parser.add_argument("--family", nargs=2, action="append", required=True, metavar=("NAME", "HEADER"))
    arguments = parser.parse_args()
    references = {
        version: names_in(Path(header), Path(library)) for version, header, library in sorted(arguments.reference)
    }
    pympistandard.use_api_version(1)
    write("procedures.txt", ("since", "portable", "returns", "prototype"), procedures(references))
    write("callbacks.txt", ("prototype",), ([text] for _, text in prototypes(pympistandard.CALLBACKS.values())))
    write("constants.txt", ("since", "form", "name", "type", "stand-in"), constants(arguments.abi_header, references))
    write("translations.txt", ("procedure", "parameter", "direction", "role", "length"), translated())
    headers = {"standard": arguments.abi_header} | {name: Path(header) for name, header in arguments.family}
    write("families.txt", ("name", *headers), families.rows(headers))


if __name__ == "__main__":
    main()
