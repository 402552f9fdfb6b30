//! Emits the constants. Integers become `const`; the C compiler evaluates the rest.

use super::super::super::rust;
use super::super::super::table::{Constant, Form, HANDLES};
use super::super::super::version::Version;
use super::super::plan::Plan;
use super::docs;
use super::output::{Output, PREFIX};

pub fn emit(plan: &Plan, output: &mut Output) {
    for (index, constant) in plan.table.constants.iter().enumerate() {
        let name = constant.name;
        let doc = docs::constant(plan, constant);
        let rust = rust::type_of(constant.c_type);
        let symbol = format!("{PREFIX}{name}");
        let foreign = |item: String| {
            format!("unsafe extern \"C\" {{\n    /// {doc}\n    #[link_name = {symbol:?}]\n    pub safe {item};\n}}\n")
        };

        output.rust += &match constant.form {
            Form::Const => format!("/// {doc}\npub const {name}: {rust} = {};\n", integer(plan, constant, index)),
            Form::Static => {
                let Expression { c_type, value } = expression(plan, constant);
                output.c += &format!("{c_type} const {symbol} = {value};\n");
                foreign(format!("static {name}: {rust}"))
            }
            Form::Function => {
                let Expression { c_type, value } = expression(plan, constant);
                output.c += &format!("{c_type} {symbol}(void) {{ return {value}; }}\n");
                foreign(format!("fn {name}() -> {rust}"))
            }
        };
    }
    let lacked = plan.table.constants.iter().filter(|constant| !plan.has(constant));
    let stand_ins = Vec::from_iter(lacked.map(|constant| constant.name));
    output.rust += &format!(
        "/// The constants that this build's library lacks. Each still exists, so that code compiles: a handle\n\
         /// or pointer is null, a size or an index is usable, and any other integer is one that MPI never uses.\n\
         pub const STAND_IN_CONSTANTS: &[&str] = &{stand_ins:?};\n"
    );
}

/// The value of an integer constant, which is row `index` of the table.
fn integer(plan: &Plan, constant: &Constant, index: usize) -> i64 {
    let value = |name: &str| plan.header.value(name).unwrap_or_default();
    let mut version = Version { major: value("MPI_VERSION") as u8, minor: value("MPI_SUBVERSION") as u8 };
    if let Some(cap) = plan.cap {
        version = version.min(cap);
    }
    match constant.name {
        "MPI_VERSION" => return version.major.into(),
        "MPI_SUBVERSION" => return version.minor.into(),
        _ => {}
    }
    if plan.has(constant) {
        return value(constant.name);
    }
    // The values are distinct, so that the constants can be arms of one `match`.
    plan.header.stand_in(constant.name).unwrap_or(i64::from(i32::MIN) + index as i64)
}

/// A handle or a pointer, as C source.
struct Expression {
    c_type: &'static str,
    value: &'static str,
}

/// The library's own constant, or else a null handle or pointer.
fn expression(plan: &Plan, constant: &Constant) -> Expression {
    let c_type = constant.c_type.text;
    if plan.has(constant) {
        return Expression { c_type, value: constant.name };
    }
    if let Some(handle) = HANDLES.iter().find(|handle| handle.name == c_type)
        && plan.header.definition(c_type).is_some()
    {
        return match plan.table.constants.iter().find(|other| Some(other.name) == handle.null && plan.has(other)) {
            Some(null) => Expression { c_type, value: null.name },
            None => Expression { c_type, value: "0" },
        };
    }
    Expression { c_type: "void*", value: "0" }
}
