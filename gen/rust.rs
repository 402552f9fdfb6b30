//! The Rust source that is the same in both builds: types, signatures, and the start of each item's documentation.

use super::table::{CType, INTEGERS, IntegerType, Parameter, Procedure, Prototype, Table, Widening};
use super::version::Version;

pub struct StatusField {
    pub name: &'static str,
    pub doc: &'static str,
}

pub const PUBLIC_STATUS_FIELDS: [StatusField; 3] = [
    StatusField { name: "MPI_SOURCE", doc: "The sender's rank." },
    StatusField { name: "MPI_TAG", doc: "The message's tag." },
    StatusField {
        name: "MPI_ERROR",
        doc: "The operation's error code. Only calls that complete several requests set it.",
    },
];

/// The type of a count behind a pointer, which is `large` if the build has large counts and `narrow` if not.
struct WidthAlias {
    name: &'static str,
    large: &'static str,
    narrow: &'static str,
    /// The start of its documentation.
    purpose: &'static str,
}

const WIDTH_ALIASES: [WidthAlias; 3] = [
    WidthAlias { name: "Count", large: "MPI_Count", narrow: "int", purpose: "A count" },
    WidthAlias { name: "Displ", large: "MPI_Aint", narrow: "int", purpose: "A v-collective's displacement" },
    WidthAlias {
        name: "TypeDispl",
        large: "MPI_Count",
        narrow: "MPI_Aint",
        purpose: "A datatype's byte displacement or extent",
    },
];

/// Defines the integer types and the callback types.
pub fn aliases(table: &Table, has_large_count: bool) -> String {
    let alias = |name: &str, doc: &str, target: &str| format!("#[doc = {doc:?}]\npub type {name} = {target};\n");
    let mut items = String::new();
    for IntegerType { name, rust, doc } in INTEGERS {
        items += &alias(name, doc, rust);
    }
    for WidthAlias { name, large, narrow, purpose } in WIDTH_ALIASES {
        let doc = format!(
            "{purpose} that a `_c` procedure takes through a pointer: `{large}` with [`HAS_LARGE_COUNT`], else `{narrow}`."
        );
        items += &alias(name, &doc, base(if has_large_count { large } else { narrow }));
    }
    for callback in &table.callbacks {
        let doc = format!("A pointer to C's `{}`.", callback.name);
        items += &alias(callback.name, &doc, &format!("Option<unsafe extern \"C\" fn{}>", signature(callback)));
    }
    items
}

/// The Rust type for a C type that has no pointers.
pub fn base(name: &str) -> &str {
    match name {
        "int" => "c_int",
        "char" => "c_char",
        "void" => "c_void",
        "double" => "f64",
        _ => name,
    }
}

/// The Rust type for a C type.
pub fn type_of(c_type: CType) -> String {
    let mut rust = base(c_type.base).to_owned();
    if let Some(length) = c_type.array {
        rust = format!("[{rust}; {length}]");
    }
    for level in 0..c_type.pointers {
        // C's leading `const` applies to what the innermost pointer points to.
        rust = if level == 0 && c_type.is_const { format!("*const {rust}") } else { format!("*mut {rust}") };
    }
    rust
}

/// The parameter list and result of a C function.
pub fn signature(prototype: &Prototype) -> String {
    let declare = |parameter: &Parameter| format!("{}: {}", parameter.name, type_of(parameter.c_type));
    let mut parameters = Vec::from_iter(prototype.parameters.iter().map(declare));
    if prototype.variadic {
        parameters.push("...".into());
    }
    let parameters = parameters.join(", ");
    match prototype.result.text {
        "void" => format!("({parameters})"),
        _ => format!("({parameters}) -> {}", type_of(prototype.result)),
    }
}

/// The parameter list and result of a procedure's function in `api`.
pub fn public_signature(procedure: &Procedure) -> String {
    let parameters = Vec::from_iter(procedure.prototype.parameters.iter().map(public_parameter)).join(", ");
    let result = if procedure.returns_code { "()".into() } else { type_of(procedure.prototype.result) };
    format!("({parameters}) -> Result<{result}, Error>")
}

/// A count behind a pointer takes the alias that has its two widths.
fn public_parameter(parameter: &Parameter) -> String {
    let Parameter { name, mut c_type, widening } = *parameter;
    let narrow = match widening {
        Widening::Unchanged => None,
        Widening::From(CType { base, .. }) => Some(base),
        Widening::Added => Some("int"),
    };
    if let Some(narrow) = narrow
        && c_type.pointers > 0
    {
        let alias = WIDTH_ALIASES.iter().find(|alias| alias.large == c_type.base && alias.narrow == narrow);
        c_type.base = alias.expect("an alias for each way to widen").name;
    }
    format!("{name}: {}", type_of(c_type))
}

/// The version as a value of the crate's `Since`.
pub fn since(version: Version) -> String {
    if version > Version::OLDEST { format!("Some(({}, {}))", version.major, version.minor) } else { "None".into() }
}

/// The first sentence of a constant's or a procedure's documentation.
pub fn origin(name: &str, since: Version) -> String {
    let or_earlier = if since == Version::OLDEST { " or earlier" } else { "" };
    format!("C's `{name}`, from MPI {since}{or_earlier}.")
}
