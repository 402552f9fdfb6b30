//! Words the documentation of the generated constants and functions.

use super::super::super::rust::origin;
use super::super::super::table::{Constant, Parameter, Procedure};
use super::super::plan::{Callee, Plan, Provision};

pub fn constant(plan: &Plan, constant: &Constant) -> String {
    let origin = origin(constant.name, constant.since);
    if plan.has(constant) { origin } else { format!("{origin} In this build it is one of the [`STAND_IN_CONSTANTS`].") }
}

/// The whole text is one string, so that each function costs the compiler one attribute.
pub fn procedure(procedure: &Procedure, provision: &Provision) -> String {
    let origin = origin(procedure.prototype.name, procedure.since);
    let how = match provision {
        Provision::Direct(Callee::Export) => "native".into(),
        Provision::Direct(Callee::Macro) => "native, through the header's macro".into(),
        Provision::Direct(Callee::Extension(symbol)) => format!("the extension `{symbol}`"),
        Provision::Narrowed { twin } => format!("narrowed to [`{}`]", twin.prototype.name),
        Provision::Missing { because } => format!("missing, because {because}"),
    };
    format!("{origin} In this build: {how}.\n\n# Errors\n\n{}", errors(procedure, provision))
}

fn errors(procedure: &Procedure, provision: &Provision) -> String {
    let mut errors = Vec::new();
    match provision {
        Provision::Missing { .. } => return "In this build it always returns a [`FeatureLevelError`].".into(),
        Provision::Narrowed { .. } => {
            if procedure.prototype.parameters.iter().any(Parameter::is_widened_value) {
                errors.push("[`Error::CountOverflow`] if an argument does not fit the narrow twin's type.");
            }
        }
        Provision::Direct(_) => {}
    }
    if procedure.returns_code {
        errors.push("[`Error::Mpi`] if the library returns an error code.");
    }
    if errors.is_empty() { "In this build it never fails.".into() } else { errors.join(" ") }
}
