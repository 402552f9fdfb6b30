//! Types reduced to what matters in a call, so that the header's prototypes can be compared with the table's.

use std::collections::HashMap;

use syn::{GenericArgument, PathArguments, ReturnType, Type};

use super::from_cargo;
use super::table::{CType, HANDLES, INTEGERS, Prototype, STATUSES, Table};

/// A type without `const`, signedness or the names of integer typedefs.
#[derive(Clone, PartialEq)]
pub enum Shape {
    Void,
    Integer { bits: u32 },
    Named(String),
    Pointer(Box<Shape>),
    Array(Box<Shape>, usize),
    Function { result: Box<Shape>, parameters: Vec<Shape>, variadic: bool },
}

impl Shape {
    pub fn of_prototype(prototype: &Prototype, table: &Table) -> Self {
        Self::Function {
            result: Self::of_c(prototype.result, table).into(),
            parameters: prototype.parameters.iter().map(|parameter| Self::of_c(parameter.c_type, table)).collect(),
            variadic: prototype.variadic,
        }
    }

    fn of_c(c_type: CType, table: &Table) -> Self {
        let base = if c_type.is_callback() {
            Self::of_prototype(table.callback(c_type.base), table)
        } else {
            let integer = INTEGERS.iter().find(|(name, ..)| *name == c_type.base);
            Self::of_name(integer.map_or(c_type.base, |(_, rust, _)| rust))
        };
        let pointee = c_type.array.into_iter().fold(base, |element, length| Self::Array(element.into(), length));
        (0..c_type.pointers).fold(pointee, |inner, _| Self::Pointer(inner.into()))
    }

    /// Takes C's names and Rust's.
    pub fn of_name(name: &str) -> Self {
        let bits = match name.trim_start_matches("c_") {
            "void" => return Self::Void,
            "f64" => return Self::Named("double".into()),
            "char" | "schar" | "uchar" => 8,
            "int" | "uint" | "i32" | "u32" => 32,
            "longlong" | "ulonglong" | "i64" | "u64" => 64,
            "long" | "ulong" | "isize" | "usize" => from_cargo("CARGO_CFG_TARGET_POINTER_WIDTH").parse().expect("bits"),
            _ => return Self::Named(name.into()),
        };
        Self::Integer { bits }
    }

    /// Follows `aliases`, but not past a handle's name: on MPICH they all lead to `int`.
    pub fn of_rust(rust: &Type, aliases: &HashMap<String, Type>) -> Self {
        match rust {
            Type::Ptr(pointer) => Self::Pointer(Self::of_rust(&pointer.elem, aliases).into()),
            Type::Array(array) => {
                let length = super::header::integer(&array.len).unwrap_or_default();
                Self::Array(Self::of_rust(&array.elem, aliases).into(), length as usize)
            }
            Type::BareFn(function) => {
                let parameters = function.inputs.iter().map(|input| &input.ty);
                Self::of_function(&function.output, parameters, function.variadic.is_some(), aliases)
            }
            Type::Path(path) => {
                let last = path.path.segments.last().expect("a path has a segment");
                let name = last.ident.to_string();
                let opaque = HANDLES.iter().any(|(handle, _)| *handle == name) || STATUSES.contains(&&*name);
                // bindgen writes a function pointer as `Option<fn>`.
                if let PathArguments::AngleBracketed(generics) = &last.arguments
                    && let Some(GenericArgument::Type(inner)) = generics.args.first()
                {
                    return Self::of_rust(inner, aliases);
                }
                match aliases.get(&name) {
                    Some(target) if !opaque => Self::of_rust(target, aliases),
                    _ => Self::of_name(&name),
                }
            }
            _ => Self::Void,
        }
    }

    pub fn of_function<'a>(
        result: &ReturnType,
        parameters: impl Iterator<Item = &'a Type>,
        variadic: bool,
        aliases: &HashMap<String, Type>,
    ) -> Self {
        let result = match result {
            ReturnType::Default => Self::Void,
            ReturnType::Type(_, result) => Self::of_rust(result, aliases),
        };
        let parameters = parameters.map(|parameter| Self::of_rust(parameter, aliases)).collect();
        Self::Function { result: result.into(), parameters, variadic }
    }
}
