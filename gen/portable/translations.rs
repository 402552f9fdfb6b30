//! Reads `versions/translations.txt`.

use std::collections::HashMap;

use super::super::table::{HANDLES, Parameter, Prototype, rows};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// What is to be done to one parameter.
#[derive(Clone, Copy)]
pub struct Translation {
    pub direction: Direction,
    /// A type that implements the crate's `Role`, or [`COUNT`].
    pub role: &'static str,
    /// How many elements an array has, in terms of the other parameters.
    length: Option<&'static str>,
}

/// The role of a pointer to counts, which needs work only if its `_c` procedure is narrowed.
pub const COUNT: &str = "count";

impl Translation {
    pub fn is_array(&self) -> bool {
        self.length.is_some()
    }

    /// An expression of type `usize`. The functions that it calls are those of the crate's `lengths`.
    pub fn length(&self) -> String {
        format!("length({})", self.length.expect("an array").replace(')', ")?"))
    }

    pub fn is_handle(&self) -> bool {
        is_handle(self.role)
    }
}

/// Whether handles of this type are translated. Those of the tool interface are pointers in every family.
pub fn is_handle(type_name: &str) -> bool {
    !type_name.starts_with("MPI_T_") && HANDLES.iter().any(|handle| handle.name == type_name)
}

/// They are keyed by the names of the procedure or callback, and of the parameter.
pub struct Translations(HashMap<(&'static str, &'static str), Translation>);

impl Translations {
    pub fn load() -> Self {
        let entries = rows(include_str!("../../versions/translations.txt")).map(|row| {
            let [procedure, parameter, direction, role, ref rest @ ..] = row[..] else {
                panic!("a malformed translation: {row:?}")
            };
            let direction = match direction {
                "in" => Direction::In,
                "out" => Direction::Out,
                _ => Direction::InOut,
            };
            ((procedure, parameter), Translation { direction, role, length: rest.first().copied() })
        });
        Self(entries.collect())
    }

    pub fn of(&self, prototype: &Prototype, parameter: &Parameter) -> Option<Translation> {
        self.0.get(&(prototype.name, parameter.name)).copied()
    }
}
