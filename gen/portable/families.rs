//! Reads `versions/families.txt`.

use std::collections::HashMap;

use super::super::table::rows;

/// A constant's value in each family: a number, `+number`, `&symbol`, `*symbol`, or `-` for none.
pub struct Values {
    pub standard: &'static str,
    pub open_mpi: &'static str,
    pub mpich: &'static str,
    pub old_intel: &'static str,
}

pub struct Families(HashMap<&'static str, Values>);

impl Families {
    pub fn load() -> Self {
        let entries = rows(include_str!("../../versions/families.txt")).map(|row| {
            let [name, standard, open_mpi, mpich, old_intel] = row[..] else { panic!("a malformed row: {row:?}") };
            (name, Values { standard, open_mpi, mpich, old_intel })
        });
        Self(entries.collect())
    }

    pub fn of(&self, constant: &str) -> &Values {
        &self.0[constant]
    }
}
