//! Emits the types, and turns the tables' C types into Rust's.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::super::Result;
use super::super::plan::Plan;
use super::super::shape::Shape;
use super::super::table::{CType, HANDLES, INTEGERS, Prototype, STATUSES};
use super::ident;

const PUBLIC_STATUS_FIELDS: [(&str, &str); 3] = [
    ("MPI_SOURCE", "The sender's rank."),
    ("MPI_TAG", "The message's tag."),
    ("MPI_ERROR", "The operation's error code. Only calls that complete several requests set it."),
];

/// The aliases for counts behind pointers: name, large type, narrow type, use.
pub const WIDTH_ALIASES: [(&str, &str, &str, &str); 3] = [
    ("Count", "MPI_Count", "int", "A count"),
    ("Displ", "MPI_Aint", "int", "A v-collective's displacement"),
    ("TypeDispl", "MPI_Count", "MPI_Aint", "A datatype's byte displacement or extent"),
];

pub fn all(plan: &Plan) -> Result<TokenStream> {
    let mut items = TokenStream::new();
    for (name, rust, doc) in INTEGERS {
        items.extend(alias(name, doc, base(rust)));
    }
    for (name, large, narrow, purpose) in WIDTH_ALIASES {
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
    for (name, _) in HANDLES {
        items.extend(handle(plan, name)?);
    }
    for name in STATUSES {
        items.extend(status(plan, name)?);
    }
    Ok(items)
}

pub fn rust(c_type: CType) -> TokenStream {
    let element = base(c_type.base);
    let pointee = c_type.array.map(Literal::usize_unsuffixed).map_or(element.clone(), |n| quote!([#element; #n]));
    (0..c_type.pointers).fold(pointee, |inner, level| match level {
        0 if c_type.constant => quote!(*const #inner),
        _ => quote!(*mut #inner),
    })
}

/// The parameter list and result of a C function.
pub fn signature(prototype: &Prototype) -> TokenStream {
    let names = prototype.parameters.iter().map(|parameter| ident(parameter.name));
    let types = prototype.parameters.iter().map(|parameter| rust(parameter.c_type));
    let dots = prototype.variadic.then(|| quote!(...));
    let result = (prototype.result.text != "void").then(|| rust(prototype.result)).into_iter();
    quote!((#(#names: #types,)* #dots) #(-> #result)*)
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
    let placeholder = || PUBLIC_STATUS_FIELDS.map(|(field, _)| (field, Shape::of_name("int"))).to_vec();
    let mut fields = TokenStream::new();
    for (index, (field, shape)) in plan.header.fields(name).unwrap_or_else(placeholder).into_iter().enumerate() {
        if let Some((_, doc)) = PUBLIC_STATUS_FIELDS.iter().find(|(public, _)| *public == field) {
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

fn plain_data(shape: &Shape) -> Option<TokenStream> {
    match shape {
        Shape::Integer { bits } => Some(base(&format!("i{bits}"))),
        Shape::Array(element, length) => plain_data(element).map(|element| quote!([#element; #length])),
        _ => None,
    }
}
