"""Works out which parameters the portable build must translate, and how long their arrays are."""

from collections.abc import Iterator
from typing import Any

# The role of each kind of parameter whose numbers differ between libraries. The roles are types in src/api/portable.
ROLES = {
    "ACCESS_MODE": "AccessMode",
    "ASSERT": "Assertion",
    "BIND_TYPE": "Binding",
    "CALLBACK_SAFETY": "CallbackSafety",
    "COMBINER": "Combiner",
    "COMM_COMPARISON": "Comparison",
    "DISTRIB_ENUM": "Distribution",
    "DTYPE_DISTRIBUTION": "DistributionArgument",
    "ERROR_CLASS": "ErrorCode",
    "ERROR_CODE": "ErrorCode",
    "GROUP_COMPARISON": "Comparison",
    "KEYVAL": "Key",
    "LOCK_TYPE": "LockType",
    "ORDER": "Order",
    "PVAR_CLASS": "VariableClass",
    "RANK": "Rank",
    "SOURCE_ORDERING": "SourceOrder",
    "SPLIT_TYPE": "SplitType",
    "TAG": "Tag",
    "THREAD_LEVEL": "ThreadLevel",
    "TOOL_MPI_OBJ": "AnyHandle",
    "TOOL_VAR_VERBOSITY": "Verbosity",
    "TOPOLOGY_TYPE": "Topology",
    "TYPECLASS": "TypeClass",
    "UPDATE_MODE": "Whence",
    "VARIABLE_SCOPE": "VariableScope",
    "COMMUNICATOR": "MPI_Comm",
    "DATATYPE": "MPI_Datatype",
    "ERRHANDLER": "MPI_Errhandler",
    "FILE": "MPI_File",
    "GROUP": "MPI_Group",
    "INFO": "MPI_Info",
    "MESSAGE": "MPI_Message",
    "OPERATION": "MPI_Op",
    "REQUEST": "MPI_Request",
    "SESSION": "MPI_Session",
    "WINDOW": "MPI_Win",
}

# A role that the kind does not tell. An exit status is no error code.
SPECIAL_ROLES = {
    ("MPI_Abort", "errorcode"): None,
    ("MPI_File_set_view", "disp"): "Displacement",
}

# These arrays hold only real ranks, which are the same everywhere.
PLAIN_RANKS = {"edges", "neighbors", "ranges", "ranks"}


def role(procedure: str, parameter: Any) -> str | None:
    name: str = parameter.name
    kind: str = parameter.kind.name
    if (procedure, name) in SPECIAL_ROLES:
        return SPECIAL_ROLES[procedure, name]
    if name in ("sendbuf", "recvbuf") and "sendrecv" not in procedure.lower():
        return "CollectiveBuffer"
    if name in ("buffer", "buffer_addr") and "tach" in procedure:
        return "AttachedBuffer"
    if name == "target_rank" or (name == "rank" and procedure.startswith("MPI_Win_")):
        return "Rank"
    if name in PLAIN_RANKS:
        return None
    if kind == "STATUS":
        return status_role(procedure, parameter)
    return ROLES.get(kind)


def status_role(procedure: str, parameter: Any) -> str:
    """The roles differ in which public fields the library reads, and in when it sets `MPI_ERROR`."""
    if procedure.startswith(("MPI_Get_count", "MPI_Get_elements", "MPI_Test_cancelled")):
        return "PrivateStatus"
    if parameter.name == "array_of_statuses":
        return "StatusAmongMany"
    if direction(procedure, parameter) != "out" or procedure.startswith("MPI_Status_"):
        return "WholeStatus"
    return "SingleStatus"


def direction(procedure: str, parameter: Any) -> str:
    # The description has these as inputs, but they are the callback's to change.
    if procedure.endswith("_errhandler_function") or procedure == "MPI_Grequest_query_function":
        return "inout"
    return str(parameter.direction.name).lower()


def length(procedure: str, parameter: Any) -> str:
    """A Rust expression for how many elements of an array MPI uses. It is empty for anything but an array."""
    name: str = parameter.name
    if not parameter.array and name != "array_of_datatypes":
        return ""
    collective = procedure.lower()
    if name == "array_of_statuses":
        return "incount" if procedure.endswith("some") else "count"
    if name == "array_of_info":
        return "at_root(root,comm,count)"
    if name == "array_of_errcodes":
        return (
            "at_root(root,comm,maxprocs)"
            if procedure.endswith("spawn")
            else "spawned(root,comm,count,array_of_maxprocs)"
        )
    if name == "array_of_datatypes" and procedure.startswith("MPI_T_"):
        return "pointee(num_elements)"
    if name == "array_of_large_counts":
        return "max_large_counts"
    if parameter._parseset["length"] != "*":
        return str(parameter._parseset["length"])
    if "neighbor" in collective:
        return "destinations(comm)" if name.startswith("s") else "sources(comm)"
    if "reduce_scatter" in collective:
        return "size(comm)"
    if "alltoall" in collective:
        return "peers_unless_in_place(sendbuf,comm)" if name.startswith("s") else "peers(comm)"
    return "peers(comm)" if "allgather" in collective else "at_root(root,comm,peers(comm))"


def rows(symbol: Any, widened: set[str]) -> Iterator[tuple[str, str, str, str, str]]:
    """`widened` names the pointers of a `_c` procedure to what is wider than in its narrow twin."""
    for parameter in symbol.parameters:
        its_role = "count" if parameter.name in widened else role(symbol.name, parameter)
        if its_role:
            way = direction(symbol.name, parameter)
            yield symbol.name, parameter.name, way, its_role, length(symbol.name, parameter)
