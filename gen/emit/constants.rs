//! Emits the constants. Integers become `const`; the C compiler evaluates the rest.

use proc_macro2::Literal;
use quote::quote;

use super::super::plan::Plan;
use super::super::table::{Constant, Form, HANDLES, Version};
use super::{Output, PREFIX, ident, types};

pub fn emit(plan: &Plan, output: &mut Output) {
    for (index, constant) in plan.table.constants.iter().enumerate() {
        let Constant { name, since, .. } = constant;
        let provision = if plan.has(constant) { "" } else { " In this build it is one of the [`STAND_IN_CONSTANTS`]." };
        let doc = format!("C's `{name}`, from MPI {}.{provision}", super::procedures::versions(*since));
        let item = ident(name);
        let rust = types::rust(constant.c_type);
        let symbol = format!("{PREFIX}{name}");

        output.rust.extend(match constant.form {
            Form::Const => {
                let value = Literal::i64_unsuffixed(integer(plan, constant, index));
                quote!(#[doc = #doc] pub const #item: #rust = #value;)
            }
            Form::Static => {
                let (c_type, value) = expression(plan, constant);
                output.c += &format!("{c_type} const {symbol} = {value};\n");
                quote!(unsafe extern "C" { #[doc = #doc] #[link_name = #symbol] pub safe static #item: #rust; })
            }
            Form::Function => {
                let (c_type, value) = expression(plan, constant);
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

fn integer(plan: &Plan, constant: &Constant, index: usize) -> i64 {
    let value = |name: &str| plan.header.value(name).unwrap_or_default();
    let declared = Version(value("MPI_VERSION") as u8, value("MPI_SUBVERSION") as u8);
    let version = plan.cap.map_or(declared, |cap| cap.min(declared));
    match constant.name {
        "MPI_VERSION" => version.0.into(),
        "MPI_SUBVERSION" => version.1.into(),
        name if plan.has(constant) => value(name),
        // Distinct values, so that the constants can be arms of one `match`.
        name => plan.header.stand_in(name).unwrap_or(i64::from(i32::MIN) + index as i64),
    }
}

/// The C type and value of a handle or pointer.
fn expression(plan: &Plan, constant: &Constant) -> (&'static str, &'static str) {
    let c_type = constant.c_type.text;
    if plan.has(constant) {
        return (c_type, constant.name);
    }
    match HANDLES.iter().find(|(handle, _)| *handle == c_type) {
        Some((_, null)) if plan.header.definition(c_type).is_some() => {
            let null = plan.table.constants.iter().find(|other| Some(other.name) == *null && plan.has(other));
            (c_type, null.map_or("0", |null| null.name))
        }
        _ => ("void*", "0"),
    }
}
