//! Emits each procedure's function, and the list of how they are provided.

use proc_macro2::TokenStream;
use quote::quote;

use super::super::super::rust;
use super::super::super::table::{Parameter, Procedure, Prototype, Widening};
use super::super::plan::{Callee, Plan, Provision};
use super::docs;
use super::output::{Output, PREFIX, ident, tokens};

pub fn emit(plan: &Plan, output: &mut Output) {
    let mut declarations = TokenStream::new();
    let mut entries = Vec::new();
    for procedure in &plan.table.procedures {
        let prototype = &procedure.prototype;
        let name = prototype.name;
        let item = ident(name);
        let since = tokens(&rust::since(procedure.since));
        let provision = plan.provision(procedure);

        let body = match &provision {
            Provision::Direct(callee) => {
                let symbol = match callee {
                    Callee::Export => name.to_owned(),
                    Callee::Macro => {
                        output.c += &macro_wrapper(prototype);
                        format!("{PREFIX}{name}")
                    }
                    Callee::Extension(symbol) => symbol.clone(),
                };
                let signature = tokens(&rust::signature(prototype));
                declarations.extend(quote!(#[link_name = #symbol] pub fn #item #signature;));
                call(procedure, procedure)
            }
            Provision::Narrowed { twin } => narrowed(procedure, twin),
            Provision::Missing { .. } => {
                quote!(Err(Error::FeatureLevel(FeatureLevelError { procedure: #name, since: #since })))
            }
        };

        let doc = docs::procedure(procedure, &provision);
        let signature = tokens(&rust::public_signature(procedure));
        output.rust.extend(quote! {
            #[doc = #doc]
            #[inline(always)]
            pub unsafe fn #item #signature { #body }
        });
        let provision = public_provision(&provision);
        entries.push(quote!(Procedure { name: #name, provision: #provision, since: #since }));
    }
    output.rust.extend(quote! {
        /// Every procedure of MPI 5.0, and how this build provides it.
        pub const PROCEDURES: &[Procedure] = &[#(#entries),*];
        mod c {
            use super::*;
            unsafe extern "C" { #declarations }
        }
    });
}

/// The provision as a value of the crate's `api::Provision`.
fn public_provision(provision: &Provision) -> TokenStream {
    match provision {
        Provision::Direct(Callee::Export | Callee::Macro) => quote!(Provision::Native),
        Provision::Direct(Callee::Extension(_)) => quote!(Provision::Extension),
        Provision::Narrowed { .. } => quote!(Provision::Narrowed),
        Provision::Missing { .. } => quote!(Provision::Missing),
    }
}

/// Calls `callee` with the variables that have its parameters' names.
fn call(procedure: &Procedure, callee: &Procedure) -> TokenStream {
    let name = procedure.prototype.name;
    let function = ident(callee.prototype.name);
    let arguments = callee.prototype.parameters.iter().map(|parameter| ident(parameter.name));
    let call = quote!(unsafe { c::#function(#(#arguments),*) });
    if procedure.returns_code { quote!(check(#name, #call)) } else { quote!(Ok(#call)) }
}

/// Converts the arguments of a `_c` procedure, and calls its narrow twin.
fn narrowed(procedure: &Procedure, twin: &Procedure) -> TokenStream {
    let name = procedure.prototype.name;
    let mut conversions = TokenStream::new();
    for parameter in &procedure.prototype.parameters {
        let variable = ident(parameter.name);
        if parameter.is_widened_value() {
            conversions.extend(quote!(let #variable = narrow(#name, #variable)?;));
        } else if matches!(parameter.widening, Widening::Added) && parameter.name.starts_with("num_") {
            // A datatype of a narrow library has no large counts to report.
            conversions.extend(quote!(unsafe { #variable.write(0) };));
        }
    }
    let call = call(procedure, twin);
    quote!(#conversions #call)
}

/// A C function that calls the header's macro.
fn macro_wrapper(prototype: &Prototype) -> String {
    let list = |part: fn(&Parameter) -> String| prototype.parameters.iter().map(part).collect::<Vec<_>>().join(", ");
    let parameters = list(|parameter| format!("{} {}", parameter.c_type.text, parameter.name));
    let arguments = list(|parameter| parameter.name.into());
    let Prototype { name, result, .. } = prototype;
    format!("{} {PREFIX}{name}({parameters}) {{ return {name}({arguments}); }}\n", result.text)
}
