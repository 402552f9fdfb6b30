//! Emits the types of the standard ABI.

use super::super::rust::{self, PUBLIC_STATUS_FIELDS};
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
    let mut items = rust::handle(name, "usize", if is_compared_by_meaning { "" } else { "PartialEq, Eq, Hash" });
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
    let public = PUBLIC_STATUS_FIELDS.map(|field| field.declaration()).concat();
    let fields = format!("{public}    pub(in crate::api) internal: [MaybeUninit<c_int>; 5],\n");
    rust::status(name, "#[repr(C, align(8))]", &fields)
        + &format!(
            "impl Default for {name} {{\n    #[inline]\n    fn default() -> Self {{ unsafe {{ mem::zeroed() }} }}\n}}\n"
        )
}
