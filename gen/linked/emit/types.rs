//! Emits the types.

use super::super::super::error::Result;
use super::super::super::rust::{self, PUBLIC_STATUS_FIELDS};
use super::super::super::table::{HANDLES, STATUSES};
use super::super::plan::Plan;
use super::super::shape::Shape;

pub fn all(plan: &Plan) -> Result<String> {
    let mut items = rust::aliases(plan.table, plan.has_large_count);
    for handle_type in HANDLES {
        items += &handle(plan, handle_type.name)?;
    }
    for name in STATUSES {
        items += &status(plan, name)?;
    }
    Ok(items)
}

fn handle(plan: &Plan, name: &str) -> Result<String> {
    let representation = match plan.header.definition(name) {
        None | Some(Shape::Pointer(_)) => "*mut c_void".into(),
        Some(shape) => plain_data(&shape).ok_or(format!("{name} is neither a pointer nor an integer in this mpi.h"))?,
    };
    let definition = rust::handle(name, &representation, "PartialEq, Eq, Hash");
    Ok(format!("{definition}unsafe impl Send for {name} {{}}\nunsafe impl Sync for {name} {{}}\n"))
}

fn status(plan: &Plan, name: &str) -> Result<String> {
    // A status type that the header lacks gets the public fields alone.
    let placeholder = || PUBLIC_STATUS_FIELDS.map(|field| (field.name, Shape::of_name("int"))).to_vec();
    let mut fields = String::new();
    for (index, (field, shape)) in plan.header.fields(name).unwrap_or_else(placeholder).into_iter().enumerate() {
        if let Some(public) = PUBLIC_STATUS_FIELDS.iter().find(|public| public.name == field) {
            fields += &public.declaration();
        } else {
            let rust = plain_data(&shape).ok_or(format!("{name}.{field} is not made of integers in this mpi.h"))?;
            fields += &format!("    private{index}: {rust},\n");
        }
    }
    fields += "    sealed: [c_int; 0],\n";
    Ok(rust::status(name, "#[repr(C)]\n#[derive(Default)]", &fields))
}

/// The Rust type for an integer or an array of integers.
fn plain_data(shape: &Shape) -> Option<String> {
    match shape {
        Shape::Integer { bits } => Some(format!("i{bits}")),
        Shape::Array(element, length) => Some(format!("[{}; {length}]", plain_data(element)?)),
        _ => None,
    }
}
