//! Emits the types of the standard ABI.

use super::super::rust::{self, PUBLIC_STATUS_FIELDS, StatusField};
use super::super::table::{Form, HANDLES, HandleType, STATUSES, Table};
use super::translations::is_handle;

/// The safe layer hands out the library's own value for predefined handles of these types, so `==` translates.
const COMPARED_BY_MEANING: [&str; 3] = ["MPI_Comm", "MPI_Group", "MPI_Info"];

pub fn all(table: &Table) -> String {
    let mut items = rust::aliases(table, true);
    for handle_type in &HANDLES {
        items += &handle(table, handle_type);
    }
    for name in STATUSES {
        items += &status(name);
    }
    items
}

fn handle(table: &Table, HandleType { name, null }: &HandleType) -> String {
    let is_compared_by_meaning = COMPARED_BY_MEANING.contains(name);
    let comparisons = if is_compared_by_meaning { "" } else { ", PartialEq, Eq, Hash" };
    let mut items = format!(
        "/// C's `{name}` handle.\n\
         #[repr(transparent)]\n\
         #[derive(Clone, Copy, Debug{comparisons})]\n\
         pub struct {name}(usize);\n"
    );
    if is_compared_by_meaning {
        items += &format!("compare_by_meaning!({name});\n");
    }
    if let Some(null) = null.filter(|_| is_handle(name)) {
        let constants = table.constants.iter().filter(|constant| constant.form == Form::Static);
        let others = constants.filter(|constant| constant.c_type.text == *name && constant.name != null);
        let others: String = others.map(|constant| format!(", {}", constant.name)).collect();
        items += &format!("handle!({name}, is_int_on_mpich: {}, predefined: {null}{others});\n", *name != "MPI_File");
    }
    items
}

/// Open MPI writes a `size_t` into a status, which is why it is aligned.
fn status(name: &str) -> String {
    let declare = |StatusField { name, doc }| format!("    #[doc = {doc:?}]\n    pub {name}: c_int,\n");
    let fields = PUBLIC_STATUS_FIELDS.map(declare).concat();
    format!(
        "/// C's `{name}`. Make one with `Default`.\n\
         #[repr(C, align(8))]\n\
         #[derive(Clone, Copy, Debug)]\n\
         pub struct {name} {{\n{fields}    pub(super) internal: [MaybeUninit<c_int>; 5],\n}}\n\
         impl Default for {name} {{\n    #[inline]\n    fn default() -> Self {{ unsafe {{ mem::zeroed() }} }}\n}}\n"
    )
}
