//! Emits the types.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::super::super::error::Result;
use super::super::super::rust::{self, PUBLIC_STATUS_FIELDS, StatusField};
use super::super::super::table::{HANDLES, STATUSES};
use super::super::plan::Plan;
use super::super::shape::Shape;
use super::output::{ident, tokens};

pub fn all(plan: &Plan) -> Result<TokenStream> {
    let mut items = tokens(&rust::aliases(plan.table, plan.has_large_count));
    for handle_type in HANDLES {
        items.extend(handle(plan, handle_type.name)?);
    }
    for name in STATUSES {
        items.extend(status(plan, name)?);
    }
    Ok(items)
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
        Shape::Integer { bits } => Some(tokens(&format!("i{bits}"))),
        Shape::Array(element, length) => plain_data(element).map(|element| quote!([#element; #length])),
        _ => None,
    }
}
