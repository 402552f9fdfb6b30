//! Reads `mpi.h` with bindgen, into plain facts. None of bindgen's own output reaches the crate.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use syn::{FnArg, ForeignItem, Item, Type};

use super::super::error::Result;
use super::super::table::{Form, INTEGERS, IntegerType, Table};
use super::installation::Installation;
use super::shape::{Shape, integer_literal};

pub const INCLUDES: &str = "\
#include <stddef.h>
#include <mpi.h>
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
";

#[derive(Default)]
pub struct Header {
    integers: HashMap<String, i64>,
    aliases: HashMap<String, Type>,
    structs: HashMap<String, Vec<(String, Type)>>,
    pub functions: HashMap<String, Shape>,
    pub variables: HashSet<String>,
}

impl Header {
    pub fn read(mpi: &Installation, table: &Table) -> Result<Self> {
        clang_sys::load().map_err(|_| {
            "libclang, which reads mpi.h, is in neither LIBCLANG_PATH nor the system's library folders.\n\
             Install it (Debian, Ubuntu: libclang-dev; Fedora: clang-devel), or set LIBCLANG_PATH to its folder."
        })?;
        let bindings = bindgen::builder()
            .header_contents("questions.h", &source_for_bindgen(table)?)
            .clang_args(&mpi.compile_flags)
            .parse_callbacks(Box::new(bindgen::CargoCallbacks::new().rerun_on_header_files(false)))
            .prepend_enum_name(false)
            .layout_tests(false)
            .generate_comments(false)
            .formatter(bindgen::Formatter::None)
            .generate()
            .map_err(|cause| {
                format!(
                    "cannot read the mpi.h of {}: {cause}\n\
                     Install MPI's headers (Debian, Ubuntu: libopenmpi-dev or libmpich-dev; Fedora: openmpi-devel) and \
                     libclang's (libclang-dev; clang-devel).",
                    mpi.origin
                )
            })?;
        let header = Self::from_items(syn::parse_file(&bindings.to_string())?.items);

        for IntegerType { name, rust, .. } in INTEGERS {
            if header.definition(name).is_some_and(|shape| shape != Shape::of_name(rust)) {
                return Err(format!("{name} in the mpi.h of {} is not as wide as Rust's {rust}", mpi.origin).into());
            }
        }
        Ok(header)
    }

    fn from_items(items: Vec<Item>) -> Self {
        let mut header = Self::default();
        let mut foreign = Vec::new();
        for item in items {
            match item {
                Item::Const(item) => {
                    if let Some(value) = integer_literal(&item.expr) {
                        header.integers.insert(item.ident.to_string(), value);
                    }
                }
                Item::Type(item) => {
                    header.aliases.insert(item.ident.to_string(), *item.ty);
                }
                // This is how bindgen writes the typedef of a named enum.
                Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. }) => {
                    if let syn::UseTree::Rename(syn::UseRename { ident, rename, .. }) = *path.tree {
                        header.aliases.insert(rename.to_string(), syn::parse_quote!(#ident));
                    }
                }
                Item::Struct(item) => {
                    let fields = item.fields.into_iter().filter_map(|field| Some((field.ident?.to_string(), field.ty)));
                    header.structs.insert(item.ident.to_string(), fields.collect());
                }
                Item::ForeignMod(block) => foreign.extend(block.items),
                _ => {}
            }
        }
        // Functions come last, because their shapes need every alias.
        for item in foreign {
            match item {
                ForeignItem::Static(item) => {
                    header.variables.insert(item.ident.to_string());
                }
                ForeignItem::Fn(syn::ForeignItemFn { sig, .. }) => {
                    let parameters = sig.inputs.iter().filter_map(|input| match input {
                        FnArg::Typed(input) => Some(&*input.ty),
                        FnArg::Receiver(_) => None,
                    });
                    let shape = Shape::of_function(&sig.output, parameters, sig.variadic.is_some(), &header.aliases);
                    header.functions.insert(sig.ident.to_string(), shape);
                }
                _ => {}
            }
        }
        header
    }

    pub fn is_macro(&self, name: &str) -> bool {
        self.integers.contains_key(&format!("MACRO_{name}"))
    }

    /// The value of an integer macro or an enumerator.
    pub fn value(&self, name: &str) -> Option<i64> {
        self.integers.get(&format!("VALUE_{name}")).or(self.integers.get(name)).copied()
    }

    /// The value of the table's stand-in expression for a constant.
    pub fn stand_in(&self, name: &str) -> Option<i64> {
        self.integers.get(&format!("STAND_IN_{name}")).copied()
    }

    /// What a typedef stands for.
    pub fn definition(&self, name: &str) -> Option<Shape> {
        Some(Shape::of_rust(self.aliases.get(name)?, &self.aliases))
    }

    /// The name and shape of each field of a struct, which is named by its typedef or its tag.
    pub fn fields(&self, name: &str) -> Option<Vec<(&str, Shape)>> {
        let fields = match self.definition(name) {
            Some(Shape::Named(tag)) => self.structs.get(&tag),
            _ => self.structs.get(name),
        };
        Some(fields?.iter().map(|(field, rust)| (field.as_str(), Shape::of_rust(rust, &self.aliases))).collect())
    }
}

/// bindgen skips macros with casts or arguments, so the compiler is asked about them in declarations.
fn source_for_bindgen(table: &Table) -> Result<String> {
    let mut source = String::from(INCLUDES);
    let procedures = table.procedures.iter().map(|procedure| procedure.prototype.name);
    for name in procedures.chain(table.constants.iter().map(|constant| constant.name)) {
        writeln!(source, "#ifdef {name}\nstatic const int MACRO_{name} = 1;\n#endif")?;
    }
    for constant in table.constants.iter().filter(|constant| constant.form == Form::Const) {
        let name = constant.name;
        writeln!(source, "#ifdef {name}\nstatic const long long VALUE_{name} = {name};\n#endif")?;
        if let Some(expression) = constant.stand_in {
            writeln!(source, "static const long long STAND_IN_{name} = {expression};")?;
        }
    }
    Ok(source)
}
