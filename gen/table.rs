//! Reads the tables in `versions/`. They are part of the crate, so a malformed row is a panic.

use std::fmt;

use super::{Result, setting};

/// A version of the MPI standard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Version {
    pub const OLDEST: Self = Self(3, 1);
    pub const LARGE_COUNTS: Self = Self(4, 0);
    const ALL: [Self; 4] = [Self(3, 1), Self(4, 0), Self(4, 1), Self(5, 0)];

    fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| [text.to_owned(), format!("{text}.0")].contains(&version.to_string()))
    }

    /// The version after which everything is to be treated as absent.
    pub fn cap() -> Result<Option<Self>> {
        let Some(text) = setting("COBRE_MPI_MAX_VERSION") else { return Ok(None) };
        let choices = Self::ALL.map(|version| version.to_string()).join(", ");
        Ok(Some(Self::parse(&text).ok_or(format!("COBRE_MPI_MAX_VERSION={text} is not one of {choices}"))?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// A C type as the tables write it: `const int*`, `char***`, `int[3]*`.
#[derive(Clone, Copy)]
pub struct CType {
    pub text: &'static str,
    pub constant: bool,
    pub base: &'static str,
    pub array: Option<usize>,
    /// Levels of indirection, not counting the one that every callback has.
    pub pointers: usize,
}

impl CType {
    fn parse(text: &'static str) -> Self {
        let unqualified = text.trim_start_matches("const ");
        let pointee = unqualified.trim_end_matches('*');
        let (base, array) = match pointee.split_once('[') {
            Some((base, length)) => (base, Some(length.trim_end_matches(']').parse().expect("an array length"))),
            None => (pointee, None),
        };
        let mut c_type = Self { text, constant: unqualified != text, base, array, pointers: 0 };
        c_type.pointers = unqualified.len() - pointee.len() - usize::from(c_type.is_callback());
        c_type
    }

    pub fn is_callback(&self) -> bool {
        self.base.contains("_function")
    }
}

/// How a parameter of a `_c` procedure relates to the narrow twin's.
#[derive(Clone, Copy)]
pub enum Widening {
    Unchanged,
    From(CType),
    /// The twin has no such parameter.
    Added,
}

pub struct Parameter {
    pub name: &'static str,
    pub c_type: CType,
    pub widening: Widening,
}

pub struct Prototype {
    pub name: &'static str,
    pub result: CType,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
}

impl Prototype {
    fn parse(text: &'static str) -> Self {
        let (head, list) = text.trim_end_matches(')').split_once('(').expect("a parameter list");
        let (result, name) = head.split_once(' ').expect("a result type");
        let parameters = list.split(", ").filter_map(|parameter| {
            let (types, name) = parameter.rsplit_once(' ')?;
            let (widening, c_type) = match types.split_once("=>") {
                None => (Widening::Unchanged, types),
                Some(("", wide)) => (Widening::Added, wide),
                Some((narrow, wide)) => (Widening::From(CType::parse(narrow)), wide),
            };
            Some(Parameter { name, c_type: CType::parse(c_type), widening })
        });
        Self { name, result: CType::parse(result), parameters: parameters.collect(), variadic: list.ends_with("...") }
    }
}

pub struct Procedure {
    pub since: Version,
    /// The lowest cap under which a binary may refer to it.
    pub portable: Version,
    pub returns_code: bool,
    pub prototype: Prototype,
}

impl Procedure {
    /// The narrow twin's name, for a `_c` procedure.
    pub fn twin(&self) -> Option<&'static str> {
        self.prototype.name.strip_suffix("_c")
    }
}

/// The kind of Rust item that a constant becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Const,
    Static,
    Function,
}

pub struct Constant {
    pub since: Version,
    pub form: Form,
    pub name: &'static str,
    pub c_type: CType,
    /// A C expression for headers that lack the constant.
    pub stand_in: Option<&'static str>,
}

/// Each handle type, and its null constant if it has one.
pub const HANDLES: [(&str, Option<&str>); 17] = [
    ("MPI_Comm", Some("MPI_COMM_NULL")),
    ("MPI_Datatype", Some("MPI_DATATYPE_NULL")),
    ("MPI_Errhandler", Some("MPI_ERRHANDLER_NULL")),
    ("MPI_File", Some("MPI_FILE_NULL")),
    ("MPI_Group", Some("MPI_GROUP_NULL")),
    ("MPI_Info", Some("MPI_INFO_NULL")),
    ("MPI_Message", Some("MPI_MESSAGE_NULL")),
    ("MPI_Op", Some("MPI_OP_NULL")),
    ("MPI_Request", Some("MPI_REQUEST_NULL")),
    ("MPI_Session", Some("MPI_SESSION_NULL")),
    ("MPI_Win", Some("MPI_WIN_NULL")),
    ("MPI_T_cvar_handle", Some("MPI_T_CVAR_HANDLE_NULL")),
    ("MPI_T_enum", Some("MPI_T_ENUM_NULL")),
    ("MPI_T_event_instance", None),
    ("MPI_T_event_registration", None),
    ("MPI_T_pvar_handle", Some("MPI_T_PVAR_HANDLE_NULL")),
    ("MPI_T_pvar_session", Some("MPI_T_PVAR_SESSION_NULL")),
];

pub const STATUSES: [&str; 2] = ["MPI_Status", "MPI_F08_status"];

/// Each integer type, the Rust type that it is on every library, and what it holds.
pub const INTEGERS: [(&str, &str, &str); 6] = [
    ("MPI_Aint", "isize", "An address, or a difference of two."),
    ("MPI_Count", "i64", "A large count."),
    ("MPI_Offset", "i64", "A position in a file."),
    ("MPI_Fint", "c_int", "Fortran's `INTEGER`."),
    ("MPI_T_cb_safety", "c_int", "One of the `MPI_T_CB_REQUIRE_*` constants."),
    ("MPI_T_source_order", "c_int", "One of the `MPI_T_SOURCE_*` constants."),
];

pub struct Table {
    pub procedures: Vec<Procedure>,
    pub callbacks: Vec<Prototype>,
    pub constants: Vec<Constant>,
}

impl Table {
    pub fn load() -> Self {
        let version = |text: &str| Version::parse(text).expect("a version of the standard");
        let procedures = rows(include_str!("../versions/procedures.txt")).map(|row| Procedure {
            since: version(row[0]),
            portable: version(row[1]),
            returns_code: row[2] == "code",
            prototype: Prototype::parse(row[3]),
        });
        let callbacks = rows(include_str!("../versions/callbacks.txt")).map(|row| Prototype::parse(row[0]));
        let constants = rows(include_str!("../versions/constants.txt")).map(|row| Constant {
            since: version(row[0]),
            form: match row[1] {
                "const" => Form::Const,
                "static" => Form::Static,
                _ => Form::Function,
            },
            name: row[2],
            c_type: CType::parse(row[3]),
            stand_in: row.get(4).copied(),
        });
        Self { procedures: procedures.collect(), callbacks: callbacks.collect(), constants: constants.collect() }
    }

    pub fn procedure(&self, name: &str) -> &Procedure {
        self.procedures.iter().find(|procedure| procedure.prototype.name == name).expect("a procedure of the table")
    }

    pub fn callback(&self, name: &str) -> &Prototype {
        self.callbacks.iter().find(|callback| callback.name == name).expect("a callback of the table")
    }
}

/// Columns are two or more blanks apart.
fn rows(text: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    let cells = |line: &'static str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    text.lines().filter(|line| !line.starts_with('#')).map(cells)
}
