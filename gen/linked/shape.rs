//! Types reduced to what matters in a call, so that the header's prototypes can be compared with the table's.

use std::collections::HashMap;

use syn::{Expr, GenericArgument, Lit, PathArguments, ReturnType, Type};

use super::super::cargo::from_cargo;
use super::super::table::{CType, HANDLES, INTEGERS, Prototype, STATUSES, Table};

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
        let mut shape = if c_type.is_callback() {
            Self::of_prototype(table.callback(c_type.base), table)
        } else if let Some(integer) = INTEGERS.iter().find(|integer| integer.name == c_type.base) {
            Self::of_name(integer.rust)
        } else {
            Self::of_name(c_type.base)
        };
        if let Some(length) = c_type.array {
            shape = Self::Array(shape.into(), length);
        }
        for _ in 0..c_type.pointers {
            shape = Self::Pointer(shape.into());
        }
        shape
    }

    /// The shape of a type that has this name in C or in Rust.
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
                let length = integer_literal(&array.len).unwrap_or_default();
                Self::Array(Self::of_rust(&array.elem, aliases).into(), length as usize)
            }
            Type::BareFn(function) => {
                let parameters = function.inputs.iter().map(|input| &input.ty);
                Self::of_function(&function.output, parameters, function.variadic.is_some(), aliases)
            }
            Type::Path(path) => {
                let last = path.path.segments.last().expect("a path has a segment");
                let name = last.ident.to_string();
                let opaque = HANDLES.iter().any(|handle| handle.name == name) || STATUSES.contains(&&*name);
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

/// The value of an integer literal, which may have a minus sign.
pub fn integer_literal(expression: &Expr) -> Option<i64> {
    match expression {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => literal.base10_parse().ok(),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => integer_literal(expr).map(|value| -value),
        _ => None,
    }
}
