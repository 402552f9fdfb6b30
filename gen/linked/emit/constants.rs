//! Emits the constants. Integers become `const`; the C compiler evaluates the rest.

use proc_macro2::Literal;
use quote::quote;

use super::super::super::rust;
use super::super::super::table::{Constant, Form, HANDLES};
use super::super::super::version::Version;
use super::super::plan::Plan;
use super::docs;
use super::output::{Output, PREFIX, ident, tokens};

pub fn emit(plan: &Plan, output: &mut Output) {
    for (index, constant) in plan.table.constants.iter().enumerate() {
        let name = constant.name;
        let doc = docs::constant(plan, constant);
        let item = ident(name);
        let rust = tokens(&rust::type_of(constant.c_type));
        let symbol = format!("{PREFIX}{name}");

        output.rust.extend(match constant.form {
            Form::Const => {
                let value = Literal::i64_unsuffixed(integer(plan, constant, index));
                quote!(#[doc = #doc] pub const #item: #rust = #value;)
            }
            Form::Static => {
                let Expression { c_type, value } = expression(plan, constant);
                output.c += &format!("{c_type} const {symbol} = {value};\n");
                quote!(unsafe extern "C" { #[doc = #doc] #[link_name = #symbol] pub safe static #item: #rust; })
            }
            Form::Function => {
                let Expression { c_type, value } = expression(plan, constant);
                output.c += &format!("{c_type} {symbol}(void) {{ return {value}; }}\n");
                quote!(unsafe extern "C" { #[doc = #doc] #[link_name = #symbol] pub safe fn #item() -> #rust; })
            }
        });
    }
    let stand_ins = plan.table.constants.iter().filter(|constant| !plan.has(constant)).map(|constant| constant.name);
    output.rust.extend(quote! {
        /// The constants that this build's library lacks. Each still exists, so that code compiles: a handle
        /// or pointer is null, a size or an index is usable, and any other integer is one that MPI never uses.
        pub const STAND_IN_CONSTANTS: &[&str] = &[#(#stand_ins),*];
    });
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
