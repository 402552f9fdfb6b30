//! Emits each procedure's function, and the list of how they are provided.

use proc_macro2::TokenStream;
use quote::quote;

use super::super::plan::{Callee, Plan, Provision};
use super::super::table::{CType, Parameter, Procedure, Prototype, Version, Widening};
use super::{Output, PREFIX, ident, types};

pub fn emit(plan: &Plan, output: &mut Output) {
    let mut declarations = TokenStream::new();
    let mut entries = Vec::new();
    for procedure in &plan.table.procedures {
        let Procedure { prototype, since, .. } = procedure;
        let name = prototype.name;
        let later = if *since > Version::OLDEST {
            let Version(major, minor) = since;
            quote!(Some((#major, #minor)))
        } else {
            quote!(None)
        };

        let (way, how, body) = match plan.provision(procedure) {
            Provision::Direct(callee) => {
                let (way, how, symbol) = match callee {
                    Callee::Export => ("Native", "native".into(), name.into()),
                    Callee::Macro => {
                        output.c += &macro_wrapper(prototype);
                        ("Native", "native, through the header's macro".into(), format!("{PREFIX}{name}"))
                    }
                    Callee::Extension(symbol) => ("Extension", format!("the extension `{symbol}`"), symbol),
                };
                let item = ident(name);
                let signature = types::signature(prototype);
                declarations.extend(quote!(#[link_name = #symbol] pub fn #item #signature;));
                (way, how, call(procedure, procedure))
            }
            Provision::Narrowed { twin } => {
                ("Narrowed", format!("narrowed to [`{}`]", twin.prototype.name), narrowed(procedure, twin))
            }
            Provision::Missing { because } => (
                "Missing",
                format!("missing, because {because}; it returns [`FeatureLevelError`]"),
                quote!(Err(Error::FeatureLevel(FeatureLevelError { procedure: #name, since: #later }))),
            ),
        };

        let doc = format!("C's `{name}`, from MPI {}. In this build: {how}.", versions(*since));
        let item = ident(name);
        let way = ident(way);
        let parameters = prototype.parameters.iter().map(parameter);
        let result = if procedure.returns_code { quote!(()) } else { types::rust(prototype.result) };
        output.rust.extend(quote! {
            #[doc = #doc]
            #[inline(always)]
            pub unsafe fn #item(#(#parameters),*) -> Result<#result, Error> { #body }
        });
        entries.push(quote!(Procedure { name: #name, provision: Provision::#way, since: #later }));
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

pub fn versions(since: Version) -> String {
    format!("{since}{}", if since == Version::OLDEST { " or earlier" } else { "" })
}

/// A count behind a pointer takes the alias that has its two widths.
fn parameter(parameter: &Parameter) -> TokenStream {
    let Parameter { name, mut c_type, widening } = *parameter;
    let narrow = match widening {
        Widening::Unchanged => None,
        Widening::From(CType { base, .. }) => Some(base),
        Widening::Added => Some("int"),
    };
    if let Some(narrow) = narrow.filter(|_| c_type.pointers > 0) {
        let alias = types::WIDTH_ALIASES.iter().find(|alias| (alias.1, alias.2) == (c_type.base, narrow));
        c_type.base = alias.expect("an alias for each way to widen").0;
    }
    let name = ident(name);
    let rust = types::rust(c_type);
    quote!(#name: #rust)
}

/// Calls `callee` with the variables that have its parameters' names.
fn call(procedure: &Procedure, callee: &Procedure) -> TokenStream {
    let name = procedure.prototype.name;
    let function = ident(callee.prototype.name);
    let arguments = callee.prototype.parameters.iter().map(|parameter| ident(parameter.name));
    let call = quote!(unsafe { c::#function(#(#arguments),*) });
    if procedure.returns_code { quote!(check(#name, #call)) } else { quote!(Ok(#call)) }
}

fn narrowed(procedure: &Procedure, twin: &Procedure) -> TokenStream {
    let name = procedure.prototype.name;
    let conversions = procedure.prototype.parameters.iter().map(|parameter| {
        let variable = ident(parameter.name);
        match parameter.widening {
            Widening::From(_) if parameter.c_type.pointers == 0 => quote!(let #variable = narrow(#name, #variable)?;),
            // A datatype of a narrow library has no large counts to report.
            Widening::Added if parameter.name.starts_with("num_") => quote!(unsafe { #variable.write(0) };),
            _ => quote!(),
        }
    });
    let call = call(procedure, twin);
    quote!(#(#conversions)* #call)
}

fn macro_wrapper(prototype: &Prototype) -> String {
    let list = |part: fn(&Parameter) -> String| prototype.parameters.iter().map(part).collect::<Vec<_>>().join(", ");
    let parameters = list(|parameter| format!("{} {}", parameter.c_type.text, parameter.name));
    let arguments = list(|parameter| parameter.name.into());
    let Prototype { name, result, .. } = prototype;
    format!("{} {PREFIX}{name}({parameters}) {{ return {name}({arguments}); }}\n", result.text)
}
