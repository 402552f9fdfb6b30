//! The Rust source that is the same in both builds: types, and the start of each item's documentation.

use super::table::{CType, INTEGERS, IntegerType, Parameter, Prototype, Table};
use super::version::Version;

pub struct StatusField {
    pub name: &'static str,
    doc: &'static str,
}

impl StatusField {
    pub fn declaration(&self) -> String {
        format!("    /// {}\n    pub {}: c_int,\n", self.doc, self.name)
    }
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

/// The alias for a count behind a pointer that has these two C types.
pub fn width_alias(large: &str, narrow: &str) -> &'static str {
    let alias = WIDTH_ALIASES.iter().find(|alias| alias.large == large && alias.narrow == narrow);
    alias.expect("an alias for each way to widen").name
}

/// Defines a type of handle. `derives` are the traits that it has besides `Clone`, `Copy` and `Debug`.
pub fn handle(name: &str, representation: &str, derives: &str) -> String {
    format!(
        "/// C's `{name}` handle.\n\
         #[repr(transparent)]\n\
         #[derive(Clone, Copy, Debug, {derives})]\n\
         pub struct {name}({representation});\n"
    )
}

/// Defines a type of status, without its `Default`.
pub fn status(name: &str, attributes: &str, fields: &str) -> String {
    format!(
        "/// C's `{name}`. Make one with `Default`.\n\
         {attributes}\n\
         #[derive(Clone, Copy, Debug)]\n\
         pub struct {name} {{\n{fields}}}\n"
    )
}

/// The Rust type for a C type that has no pointers.
fn base(name: &str) -> &str {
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

/// The first sentence of a constant's or a procedure's documentation.
pub fn origin(name: &str, since: Version) -> String {
    let or_earlier = if since == Version::OLDEST { " or earlier" } else { "" };
    format!("C's `{name}`, from MPI {since}{or_earlier}.")
}
