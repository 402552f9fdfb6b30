//! Decides how this build provides each procedure and constant.

use super::super::provision::{self, Provision};
use super::super::table::{Constant, Form, Parameter, Procedure, Table};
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
pub struct Decision<'a> {
    pub provision: Provision,
    /// The procedure itself, or its narrow twin.
    pub target: &'a Procedure,
    /// What a call of the target ends in, or why the procedure is missing.
    pub callee: Result<Callee, &'static str>,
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
        let is_in_set = |Procedure { prototype, since, .. }: &&Procedure| {
            provision::is_in_large_count_set(prototype.name, (since.major, since.minor))
        };
        plan.has_large_count =
            table.procedures.iter().filter(is_in_set).all(|procedure| plan.callee(procedure).is_ok());
        plan
    }

    pub fn decide(&self, procedure: &'a Procedure) -> Decision<'a> {
        let twin = self.narrow_twin(procedure);
        let provision = provision::choose(self.own(procedure), twin.map(|twin| self.own(twin)), self.has_large_count);
        let target = match twin {
            Some(twin) if matches!(provision, Provision::Narrowed | Provision::Missing) => twin,
            _ => procedure,
        };
        Decision { provision, target, callee: self.callee(target) }
    }

    /// This build converts no count behind a pointer, so such a procedure has no twin once `Count` is wide.
    fn narrow_twin(&self, procedure: &Procedure) -> Option<&'a Procedure> {
        let points_to_counts = |parameter: &Parameter| parameter.is_widened() && parameter.c_type.pointers > 0;
        if self.has_large_count && procedure.prototype.parameters.iter().any(points_to_counts) {
            return None;
        }
        Some(&self.table.procedures[self.table.narrow_twin(procedure)?])
    }

    /// How the library has the procedure itself.
    fn own(&self, procedure: &Procedure) -> Provision {
        match self.callee(procedure) {
            Ok(Callee::Export | Callee::Macro) => Provision::Native,
            Ok(Callee::Extension(_)) => Provision::Extension,
            Err(_) => Provision::Missing,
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
        if let Some(extension) = provision::extension_name(name)
            && self.exports.symbols.contains(&extension)
        {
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
