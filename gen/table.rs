//! Reads the tables in `versions/`. They are part of the crate, so a malformed row is a panic.
#![cfg_attr(
    any(feature = "portable", not(feature = "mpi")),
    allow(dead_code, reason = "some columns are about headers")
)]

use super::version::Version;

/// A C type as the tables write it: `const int*`, `char***`, `int[3]*`.
#[derive(Clone, Copy)]
pub struct CType {
    pub text: &'static str,
    pub is_const: bool,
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
        let mut c_type = Self { text, is_const: unqualified != text, base, array, pointers: 0 };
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

impl Parameter {
    /// Whether the narrow twin has another type in its place, or nothing.
    pub fn is_widened(&self) -> bool {
        !matches!(self.widening, Widening::Unchanged)
    }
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

pub struct HandleType {
    pub name: &'static str,
    /// Its null constant, if it has one.
    pub null: Option<&'static str>,
}

pub const HANDLES: [HandleType; 17] = [
    HandleType { name: "MPI_Comm", null: Some("MPI_COMM_NULL") },
    HandleType { name: "MPI_Datatype", null: Some("MPI_DATATYPE_NULL") },
    HandleType { name: "MPI_Errhandler", null: Some("MPI_ERRHANDLER_NULL") },
    HandleType { name: "MPI_File", null: Some("MPI_FILE_NULL") },
    HandleType { name: "MPI_Group", null: Some("MPI_GROUP_NULL") },
    HandleType { name: "MPI_Info", null: Some("MPI_INFO_NULL") },
    HandleType { name: "MPI_Message", null: Some("MPI_MESSAGE_NULL") },
    HandleType { name: "MPI_Op", null: Some("MPI_OP_NULL") },
    HandleType { name: "MPI_Request", null: Some("MPI_REQUEST_NULL") },
    HandleType { name: "MPI_Session", null: Some("MPI_SESSION_NULL") },
    HandleType { name: "MPI_Win", null: Some("MPI_WIN_NULL") },
    HandleType { name: "MPI_T_cvar_handle", null: Some("MPI_T_CVAR_HANDLE_NULL") },
    HandleType { name: "MPI_T_enum", null: Some("MPI_T_ENUM_NULL") },
    HandleType { name: "MPI_T_event_instance", null: None },
    HandleType { name: "MPI_T_event_registration", null: None },
    HandleType { name: "MPI_T_pvar_handle", null: Some("MPI_T_PVAR_HANDLE_NULL") },
    HandleType { name: "MPI_T_pvar_session", null: Some("MPI_T_PVAR_SESSION_NULL") },
];

pub const STATUSES: [&str; 2] = ["MPI_Status", "MPI_F08_status"];

pub struct IntegerType {
    pub name: &'static str,
    /// The Rust type that it is on every library.
    pub rust: &'static str,
    pub doc: &'static str,
}

pub const INTEGERS: [IntegerType; 6] = [
    IntegerType { name: "MPI_Aint", rust: "isize", doc: "An address, or a difference of two." },
    IntegerType { name: "MPI_Count", rust: "i64", doc: "A large count." },
    IntegerType { name: "MPI_Offset", rust: "i64", doc: "A position in a file." },
    IntegerType { name: "MPI_Fint", rust: "c_int", doc: "Fortran's `INTEGER`." },
    IntegerType { name: "MPI_T_cb_safety", rust: "c_int", doc: "One of the `MPI_T_CB_REQUIRE_*` constants." },
    IntegerType { name: "MPI_T_source_order", rust: "c_int", doc: "One of the `MPI_T_SOURCE_*` constants." },
];

pub struct Table {
    pub procedures: Vec<Procedure>,
    pub callbacks: Vec<Prototype>,
    pub constants: Vec<Constant>,
}

impl Table {
    pub fn load() -> Self {
        let version = |text: &str| Version::parse(text).expect("a version of the standard");
        let procedures = rows(include_str!("../versions/procedures.txt")).map(|row| {
            let [since, portable, returns, prototype] = row[..] else { panic!("a malformed procedure: {row:?}") };
            Procedure {
                since: version(since),
                portable: version(portable),
                returns_code: returns == "code",
                prototype: Prototype::parse(prototype),
            }
        });
        let callbacks = rows(include_str!("../versions/callbacks.txt")).map(|row| Prototype::parse(row[0]));
        let constants = rows(include_str!("../versions/constants.txt")).map(|row| {
            let [since, form, name, c_type, ref rest @ ..] = row[..] else { panic!("a malformed constant: {row:?}") };
            let form = match form {
                "const" => Form::Const,
                "static" => Form::Static,
                _ => Form::Function,
            };
            Constant {
                since: version(since),
                form,
                name,
                c_type: CType::parse(c_type),
                stand_in: rest.first().copied(),
            }
        });
        Self { procedures: procedures.collect(), callbacks: callbacks.collect(), constants: constants.collect() }
    }

    /// The index of a `_c` procedure's narrow twin, unless the two take different callbacks, which cannot be converted.
    pub fn narrow_twin(&self, procedure: &Procedure) -> Option<usize> {
        let Prototype { name, parameters, .. } = &procedure.prototype;
        let twin = name.strip_suffix("_c")?;
        if parameters.iter().any(|parameter| parameter.is_widened() && parameter.c_type.is_callback()) {
            return None;
        }
        Some(self.procedures.iter().position(|other| other.prototype.name == twin).expect("a procedure of the table"))
    }

    pub fn callback(&self, name: &str) -> &Prototype {
        self.callbacks.iter().find(|callback| callback.name == name).expect("a callback of the table")
    }
}

/// The cells of each row of a table. Columns are two or more blanks apart.
pub fn rows(text: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    let cells = |line: &'static str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    text.lines().filter(|line| !line.starts_with('#')).map(cells)
}
