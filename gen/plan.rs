//! Decides how this build provides each procedure and constant.

use super::header::Header;
use super::probe::Exports;
use super::shape::Shape;
use super::table::{Constant, Form, Procedure, Table, Version, Widening};

/// What a call ends in.
pub enum Callee {
    Export,
    /// A macro, wrapped in a generated C function.
    Macro,
    Extension(String),
}

pub enum Provision<'a> {
    Direct(Callee),
    Narrowed { twin: &'a Procedure },
    Missing { because: &'static str },
}

pub struct Plan<'a> {
    pub table: &'a Table,
    pub header: &'a Header,
    pub exports: &'a Exports,
    pub cap: Option<Version>,
    pub has_large_count: bool,
}

impl<'a> Plan<'a> {
    pub fn new(table: &'a Table, header: &'a Header, exports: &'a Exports, cap: Option<Version>) -> Self {
        let mut plan = Self { table, header, exports, cap, has_large_count: false };
        plan.has_large_count = (table.procedures.iter())
            .filter(|procedure| procedure.twin().is_some() && procedure.since == Version::LARGE_COUNTS)
            .all(|procedure| plan.callee(procedure).is_ok());
        plan
    }

    pub fn provision(&self, procedure: &Procedure) -> Provision<'a> {
        let direct = || self.callee(procedure).map_or_else(|because| Provision::Missing { because }, Provision::Direct);
        let Some(twin) = procedure.twin().map(|name| self.table.procedure(name)) else { return direct() };
        let mut widened = (procedure.prototype.parameters.iter())
            .filter(|parameter| !matches!(parameter.widening, Widening::Unchanged))
            .map(|parameter| parameter.c_type);

        // A callback cannot be converted. Nor can a count behind a pointer, once `Count` is wide.
        let convertible =
            widened.all(|c_type| !c_type.is_callback() && (c_type.pointers == 0 || !self.has_large_count));
        if !convertible || (self.has_large_count && self.callee(procedure).is_ok()) {
            return direct();
        }
        self.callee(twin).map_or_else(|because| Provision::Missing { because }, |_| Provision::Narrowed { twin })
    }

    fn callee(&self, procedure: &Procedure) -> Result<Callee, &'static str> {
        let name = procedure.prototype.name;
        if self.is_capped(procedure.portable) {
            return Err("`COBRE_MPI_MAX_VERSION` rules it out");
        }
        // Macros come first, as in C. MPICH 5 also exports `MPI_Comm_c2f`, but its older relatives do not.
        if self.header.is_macro(name) {
            return Ok(Callee::Macro);
        }
        // Of all `MPIX_` names, only the persistent collectives are known to mean what was later standardised.
        let extension = name.ends_with("_init").then(|| name.replacen("MPI_", "MPIX_", 1));
        let (symbol, callee) = match extension {
            _ if self.exports.symbols.contains(name) => (name.to_owned(), Callee::Export),
            Some(symbol) if self.exports.symbols.contains(&symbol) => (symbol.clone(), Callee::Extension(symbol)),
            _ => return Err("the library lacks it"),
        };
        if self.header.functions[&symbol] != Shape::of_prototype(&procedure.prototype, self.table) {
            return Err("the library's prototype is not the standard's");
        }
        Ok(callee)
    }

    /// Whether the library's own constant is used, rather than a stand-in.
    pub fn has(&self, constant: &Constant) -> bool {
        let found = match constant.form {
            Form::Const => self.header.value(constant.name).is_some(),
            _ => self.header.is_macro(constant.name) || self.exports.symbols.contains(constant.name),
        };
        found && !self.is_capped(constant.since)
    }

    fn is_capped(&self, version: Version) -> bool {
        self.cap.is_some_and(|cap| version > cap)
    }
}
