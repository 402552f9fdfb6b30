//! Emits the constants of the standard ABI, and the table of what each is in the other families.

use super::super::rust;
use super::super::table::{Constant, Form, HANDLES, Table};
use super::super::version::Version;
use super::families::{Families, Values};
use super::translations::is_handle;

/// A role whose values are named by constants.
struct Enumeration {
    role: &'static str,
    /// Its constants' names without `MPI_`. One that ends in `_` stands for all that start with it.
    names: &'static str,
}

const ENUMERATIONS: &[Enumeration] = &[
    Enumeration {
        role: "AccessMode",
        names: "MODE_APPEND MODE_CREATE MODE_DELETE_ON_CLOSE MODE_EXCL MODE_RDONLY MODE_RDWR MODE_SEQUENTIAL \
                MODE_UNIQUE_OPEN MODE_WRONLY",
    },
    Enumeration { role: "Assertion", names: "MODE_NOCHECK MODE_NOPRECEDE MODE_NOPUT MODE_NOSTORE MODE_NOSUCCEED" },
    Enumeration { role: "Binding", names: "T_BIND_" },
    Enumeration { role: "CallbackSafety", names: "T_CB_REQUIRE_" },
    Enumeration { role: "Combiner", names: "COMBINER_" },
    Enumeration { role: "Comparison", names: "IDENT CONGRUENT SIMILAR UNEQUAL" },
    Enumeration { role: "Distribution", names: "DISTRIBUTE_BLOCK DISTRIBUTE_CYCLIC DISTRIBUTE_NONE" },
    Enumeration { role: "DistributionArgument", names: "DISTRIBUTE_DFLT_DARG" },
    Enumeration { role: "ErrorCode", names: "SUCCESS ERR_ T_ERR_" },
    Enumeration {
        role: "Key",
        names: "KEYVAL_INVALID APPNUM HOST IO LASTUSEDCODE TAG_UB UNIVERSE_SIZE WTIME_IS_GLOBAL WIN_BASE \
                WIN_CREATE_FLAVOR WIN_DISP_UNIT WIN_MODEL WIN_SIZE",
    },
    Enumeration { role: "LockType", names: "LOCK_" },
    Enumeration { role: "Order", names: "ORDER_" },
    Enumeration { role: "Rank", names: "ANY_SOURCE PROC_NULL ROOT" },
    Enumeration { role: "SourceOrder", names: "T_SOURCE_" },
    Enumeration { role: "SplitType", names: "COMM_TYPE_" },
    Enumeration { role: "Tag", names: "ANY_TAG" },
    Enumeration { role: "ThreadLevel", names: "THREAD_" },
    Enumeration { role: "Topology", names: "CART GRAPH DIST_GRAPH" },
    Enumeration { role: "TypeClass", names: "TYPECLASS_" },
    Enumeration { role: "VariableClass", names: "T_PVAR_CLASS_" },
    Enumeration { role: "VariableScope", names: "T_SCOPE_" },
    Enumeration { role: "Verbosity", names: "T_VERBOSITY_" },
    Enumeration { role: "Whence", names: "SEEK_" },
    Enumeration { role: "WindowFlavor", names: "WIN_FLAVOR_" },
    Enumeration { role: "WindowModel", names: "WIN_SEPARATE WIN_UNIFIED" },
];

impl Enumeration {
    fn has(&self, constant: &Constant) -> bool {
        let name = &constant.name["MPI_".len()..];
        let matches = |listed: &str| name == listed || (listed.ends_with('_') && name.starts_with(listed));
        // That one is a bound, and no class.
        name != "ERR_LASTCODE" && self.names.split_whitespace().any(matches)
    }
}

/// The constants as `api` has them.
pub fn public(table: &Table, families: &Families, cap: Version) -> String {
    let mut items = String::new();
    for constant in &table.constants {
        let name = constant.name;
        let rust = rust::type_of(constant.c_type);
        items += &format!("/// {}\n", rust::origin(name, constant.since));
        if constant.form == Form::Function {
            let address = format!("own_address(&values::{name})");
            let value =
                if constant.c_type.pointers > 0 { format!("{address} as _") } else { format!("{rust}({address})") };
            items += &format!("pub fn {name}() -> {rust} {{ {value} }}\n");
        } else {
            items += &format!("pub const {name}: {rust} = {};\n", value(constant, ours(name, families), cap));
        }
    }
    items
}

/// The number that stands for a constant in `api`.
fn ours(name: &str, families: &Families) -> &'static str {
    match families.of(name).standard {
        // The standard ABI's 19 is also the size of a block.
        _ if name == "MPI_DISTRIBUTE_DFLT_DARG" => "-1",
        "-" => "0",
        number => number,
    }
}

fn value(constant: &Constant, number: &str, cap: Version) -> String {
    match constant.name {
        "MPI_VERSION" => cap.major.to_string(),
        "MPI_SUBVERSION" => cap.minor.to_string(),
        _ if constant.form == Form::Const => number.into(),
        name if name.ends_with("DUP_FN") => "Some(attributes::copy)".into(),
        name if name.ends_with("NULL_COPY_FN") => "Some(attributes::do_not_copy)".into(),
        name if name.ends_with("NULL_DELETE_FN") => "Some(attributes::do_not_delete)".into(),
        _ if constant.c_type.is_callback() => "None".into(),
        _ if constant.c_type.pointers > 0 => format!("ptr::without_provenance_mut({number})"),
        _ => format!("{}({number})", constant.c_type.base),
    }
}

/// A `Constant` of the crate's for each, and lists of those.
pub fn values(table: &Table, families: &Families, cap: Version) -> String {
    let mut items = format!("pub const CAP: (u8, u8) = ({}, {});\n", cap.major, cap.minor);
    for Constant { name, since, .. } in &table.constants {
        let Values { standard, open_mpi, mpich, old_intel } = families.of(name);
        let [standard, open_mpi, mpich, old_intel] = [standard, open_mpi, mpich, old_intel].map(|text| cell(text));
        let ours = ours(name, families);
        let since = format!("({}, {})", since.major, since.minor);
        items += &format!(
            "pub static {name}: Constant = Constant {{ name: {name:?}, since: {since}, ours: {ours}, \
             standard: {standard}, open_mpi: {open_mpi}, mpich: {mpich}, old_intel: {old_intel} }};\n"
        );
    }
    let list = |name: &str, belongs: &dyn Fn(&Constant) -> bool| {
        let members = table.constants.iter().filter(|constant| belongs(constant));
        let members: String = members.map(|constant| format!("&{}, ", constant.name)).collect();
        format!("pub static {name}: &[&Constant] = &[{members}];\n")
    };
    items += &list("ALL", &|_| true);
    for enumeration in ENUMERATIONS {
        items += &list(enumeration.role, &|constant| enumeration.has(constant));
    }
    let mut handles = String::new();
    for constant in table.constants.iter().filter(|constant| is_handle(constant.c_type.text)) {
        let null = HANDLES.iter().find(|handle| handle.name == constant.c_type.text).and_then(|handle| handle.null);
        handles += &format!("    Predefined {{ handle: &{}, null: &{} }},\n", constant.name, null.expect("a null"));
    }
    items + &format!("pub static HANDLES: &[Predefined] = &[\n{handles}];\n")
}

/// A cell of the table, as a `Value` of the crate's.
fn cell(text: &str) -> String {
    match text.split_at(1) {
        ("-", "") => "Absent".into(),
        ("+", number) => format!("LaterNumber({number})"),
        ("&", symbol) => format!("Address(c{symbol:?})"),
        ("*", symbol) => format!("Variable(c{symbol:?})"),
        _ => format!("Number({text})"),
    }
}
