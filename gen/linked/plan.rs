//! Decides how this build provides each procedure and constant.

use super::super::table::{Constant, Form, Procedure, Table, Widening};
use super::super::version::Version;
use super::header::Header;
use super::probe::Exports;
use super::shape::Shape;

/// What a call ends in.
pub enum Callee {
    Export,
    /// A macro, wrapped in a generated C function.
    Macro,
    Extension(String),
}

/// How this build provides a procedure.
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
        let is_large_count =
            |procedure: &&Procedure| procedure.twin().is_some() && procedure.since == Version::LARGE_COUNTS;
        plan.has_large_count =
            table.procedures.iter().filter(is_large_count).all(|procedure| plan.callee(procedure).is_ok());
        plan
    }

    pub fn provision(&self, procedure: &Procedure) -> Provision<'a> {
        let Some(twin_name) = procedure.twin() else { return self.direct(procedure) };
        let twin = self.table.procedure(twin_name);
        let mut widened = procedure
            .prototype
            .parameters
            .iter()
            .filter(|parameter| !matches!(parameter.widening, Widening::Unchanged))
            .map(|parameter| parameter.c_type);

        // A callback cannot be converted. Nor can a count behind a pointer, once `Count` is wide.
        let convertible =
            widened.all(|c_type| !c_type.is_callback() && (c_type.pointers == 0 || !self.has_large_count));
        if !convertible || (self.has_large_count && self.callee(procedure).is_ok()) {
            return self.direct(procedure);
        }
        match self.callee(twin) {
            Ok(_) => Provision::Narrowed { twin },
            Err(because) => Provision::Missing { because },
        }
    }

    fn direct(&self, procedure: &Procedure) -> Provision<'a> {
        match self.callee(procedure) {
            Ok(callee) => Provision::Direct(callee),
            Err(because) => Provision::Missing { because },
        }
    }

    /// What a call of the procedure itself would end in, or why this build cannot make that call.
    fn callee(&self, procedure: &Procedure) -> Result<Callee, &'static str> {
        let name = procedure.prototype.name;
        if self.is_capped(procedure.portable) {
            return Err("`COBRE_MPI_MAX_VERSION` rules it out");
        }
        // Macros come first, as in C. MPICH 5 also exports `MPI_Comm_c2f`, but its older relatives do not.
        if self.header.is_macro(name) {
            return Ok(Callee::Macro);
        }
        if self.exports.symbols.contains(name) {
            self.check_prototype(name, procedure)?;
            return Ok(Callee::Export);
        }
        // Of all `MPIX_` names, only the persistent collectives are known to mean what was later standardised.
        let extension = name.replacen("MPI_", "MPIX_", 1);
        if name.ends_with("_init") && self.exports.symbols.contains(&extension) {
            self.check_prototype(&extension, procedure)?;
            return Ok(Callee::Extension(extension));
        }
        Err("the library lacks it")
    }

    fn check_prototype(&self, symbol: &str, procedure: &Procedure) -> Result<(), &'static str> {
        if self.header.functions[symbol] != Shape::of_prototype(&procedure.prototype, self.table) {
            return Err("the library's prototype is not the standard's");
        }
        Ok(())
    }

    /// Whether the library's own constant is used, rather than a stand-in.
    pub fn has(&self, constant: &Constant) -> bool {
        let found = match constant.form {
            Form::Const => self.header.value(constant.name).is_some(),
            Form::Static | Form::Function => {
                self.header.is_macro(constant.name) || self.exports.symbols.contains(constant.name)
            }
        };
        found && !self.is_capped(constant.since)
    }

    fn is_capped(&self, version: Version) -> bool {
        self.cap.is_some_and(|cap| version > cap)
    }
}
