//! Emits the types, and turns the tables' C types into Rust's.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::super::error::Result;
use super::super::plan::Plan;
use super::super::shape::Shape;
use super::super::table::{CType, HANDLES, INTEGERS, IntegerType, Prototype, STATUSES};
use super::output::ident;

struct StatusField {
    name: &'static str,
    doc: &'static str,
}

const PUBLIC_STATUS_FIELDS: [StatusField; 3] = [
    StatusField { name: "MPI_SOURCE", doc: "The sender's rank." },
    StatusField { name: "MPI_TAG", doc: "The message's tag." },
    StatusField {
        name: "MPI_ERROR",
        doc: "The operation's error code. Only calls that complete several requests set it.",
    },
];

/// The type of a count behind a pointer, which is `large` if the build has large counts and `narrow` if not.
pub struct WidthAlias {
    pub name: &'static str,
    pub large: &'static str,
    pub narrow: &'static str,
    /// The start of its documentation.
    purpose: &'static str,
}

pub const WIDTH_ALIASES: [WidthAlias; 3] = [
    WidthAlias { name: "Count", large: "MPI_Count", narrow: "int", purpose: "A count" },
    WidthAlias { name: "Displ", large: "MPI_Aint", narrow: "int", purpose: "A v-collective's displacement" },
    WidthAlias {
        name: "TypeDispl",
        large: "MPI_Count",
        narrow: "MPI_Aint",
        purpose: "A datatype's byte displacement or extent",
    },
];

pub fn all(plan: &Plan) -> Result<TokenStream> {
    let mut items = TokenStream::new();
    for IntegerType { name, rust, doc } in INTEGERS {
        items.extend(alias(name, doc, base(rust)));
    }
    for WidthAlias { name, large, narrow, purpose } in WIDTH_ALIASES {
        let doc = format!(
            "{purpose} that a `_c` procedure takes through a pointer: `{large}` with [`HAS_LARGE_COUNT`], else `{narrow}`."
        );
        items.extend(alias(name, &doc, base(if plan.has_large_count { large } else { narrow })));
    }
    for callback in &plan.table.callbacks {
        let signature = signature(callback);
        let doc = format!("A pointer to C's `{}`.", callback.name);
        items.extend(alias(callback.name, &doc, quote!(Option<unsafe extern "C" fn #signature>)));
    }
    for handle_type in HANDLES {
        items.extend(handle(plan, handle_type.name)?);
    }
    for name in STATUSES {
        items.extend(status(plan, name)?);
    }
    Ok(items)
}

/// The Rust type for a C type.
pub fn rust(c_type: CType) -> TokenStream {
    let mut rust = base(c_type.base);
    if let Some(length) = c_type.array {
        let length = Literal::usize_unsuffixed(length);
        rust = quote!([#rust; #length]);
    }
    for level in 0..c_type.pointers {
        // C's leading `const` applies to what the innermost pointer points to.
        rust = if level == 0 && c_type.is_const { quote!(*const #rust) } else { quote!(*mut #rust) };
    }
    rust
}

/// The parameter list and result of a C function.
pub fn signature(prototype: &Prototype) -> TokenStream {
    let names = prototype.parameters.iter().map(|parameter| ident(parameter.name));
    let types = prototype.parameters.iter().map(|parameter| rust(parameter.c_type));
    let dots = if prototype.variadic { quote!(...) } else { quote!() };
    let parameters = quote!((#(#names: #types,)* #dots));
    if prototype.result.text == "void" {
        return parameters;
    }
    let result = rust(prototype.result);
    quote!(#parameters -> #result)
}

fn base(name: &str) -> TokenStream {
    let name = match name {
        "int" | "char" | "void" => format_ident!("c_{name}"),
        "double" => ident("f64"),
        _ => ident(name),
    };
    quote!(#name)
}

fn alias(name: &str, doc: &str, target: TokenStream) -> TokenStream {
    let name = ident(name);
    quote! {
        #[doc = #doc]
        pub type #name = #target;
    }
}

fn handle(plan: &Plan, name: &str) -> Result<TokenStream> {
    let representation = match plan.header.definition(name) {
        None | Some(Shape::Pointer(_)) => quote!(*mut c_void),
        Some(shape) => plain_data(&shape).ok_or(format!("{name} is neither a pointer nor an integer in this mpi.h"))?,
    };
    let doc = format!("C's `{name}` handle.");
    let name = ident(name);
    Ok(quote! {
        #[doc = #doc]
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct #name(#representation);
        unsafe impl Send for #name {}
        unsafe impl Sync for #name {}
    })
}

fn status(plan: &Plan, name: &str) -> Result<TokenStream> {
    // A status type that the header lacks gets the public fields alone.
    let placeholder = || PUBLIC_STATUS_FIELDS.map(|field| (field.name, Shape::of_name("int"))).to_vec();
    let mut fields = TokenStream::new();
    for (index, (field, shape)) in plan.header.fields(name).unwrap_or_else(placeholder).into_iter().enumerate() {
        if let Some(StatusField { doc, .. }) = PUBLIC_STATUS_FIELDS.iter().find(|public| public.name == field) {
            let field = ident(field);
            fields.extend(quote!(#[doc = #doc] pub #field: c_int,));
        } else {
            let rust = plain_data(&shape).ok_or(format!("{name}.{field} is not made of integers in this mpi.h"))?;
            let field = format_ident!("private{index}");
            fields.extend(quote!(#field: #rust,));
        }
    }
    let doc = format!("C's `{name}`. Make one with `Default`.");
    let name = ident(name);
    Ok(quote! {
        #[doc = #doc]
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct #name { #fields sealed: [c_int; 0] }
    })
}

/// The Rust type for an integer or an array of integers.
fn plain_data(shape: &Shape) -> Option<TokenStream> {
    match shape {
        Shape::Integer { bits } => Some(base(&format!("i{bits}"))),
        Shape::Array(element, length) => plain_data(element).map(|element| quote!([#element; #length])),
        _ => None,
    }
}
