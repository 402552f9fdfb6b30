//! What both builds write for a procedure: its function, the narrowing of its counts, and its entry in `PROCEDURES`.

use super::provision::Provision;
use super::rust::{origin, type_of, width_alias};
use super::table::{CType, Parameter, Procedure, Table, Widening};
use super::version::Version;

/// The source of one call: its arguments, and the statements around it.
#[derive(Default)]
pub struct CallSource {
    pub before: String,
    pub arguments: Vec<String>,
    pub after: String,
}

/// Defines a procedure's function. `doc` follows the first sentence of its documentation, which is one attribute
/// because each attribute costs the compiler time.
pub fn function(procedure: &Procedure, doc: &str, inline: &str, body: &str) -> String {
    let prototype = &procedure.prototype;
    let name = prototype.name;
    let doc = origin(name, procedure.since) + doc;
    let parameters = Vec::from_iter(prototype.parameters.iter().map(public_parameter)).join(", ");
    let result = if procedure.returns_code { "()".into() } else { type_of(prototype.result) };
    format!(
        "#[doc = {doc:?}]\n#[{inline}]\npub unsafe fn {name}({parameters}) -> Result<{result}, Error> {{\n{body}}}\n"
    )
}

/// A count behind a pointer takes the alias that has its two widths.
fn public_parameter(parameter: &Parameter) -> String {
    let Parameter { name, mut c_type, widening } = *parameter;
    if c_type.pointers > 0 {
        c_type.base = match widening {
            Widening::Unchanged => c_type.base,
            Widening::From(CType { base: narrow, .. }) => width_alias(c_type.base, narrow),
            Widening::Added => width_alias(c_type.base, "int"),
        };
    }
    format!("{name}: {}", type_of(c_type))
}

/// The call of a `_c` procedure's narrow twin. `add_pointer` adds the argument for each pointer to counts.
pub fn narrowed_call(procedure: &Procedure, add_pointer: &dyn Fn(&mut CallSource, &Parameter)) -> CallSource {
    let procedure_name = procedure.prototype.name;
    let mut call = CallSource::default();
    for parameter in &procedure.prototype.parameters {
        let name = parameter.name;
        match parameter.widening {
            Widening::Unchanged => call.arguments.push(name.into()),
            Widening::From(_) if parameter.c_type.pointers > 0 => add_pointer(&mut call, parameter),
            Widening::From(_) => call.arguments.push(format!("narrow({procedure_name:?}, {name})?")),
            // A datatype of a narrow library has no large counts to report.
            Widening::Added if name.starts_with("num_") => call.before += &format!("    {name}.write(0);\n"),
            Widening::Added => {}
        }
    }
    call
}

/// Defines `PROCEDURES`.
pub fn list(table: &Table, doc: &str, provision_of: &dyn Fn(&Procedure) -> Provision) -> String {
    let mut entries = String::new();
    for procedure in &table.procedures {
        let name = procedure.prototype.name;
        let provision = provision_of(procedure);
        let since = since(procedure.since);
        entries +=
            &format!("    Procedure {{ name: {name:?}, provision: Provision::{provision:?}, since: {since} }},\n");
    }
    format!("#[doc = {doc:?}]\npub const PROCEDURES: &[Procedure] = &[\n{entries}];\n")
}

/// The version as a value of the crate's `Since`.
pub fn since(version: Version) -> String {
    if version > Version::OLDEST { format!("Some(({}, {}))", version.major, version.minor) } else { "None".into() }
}
