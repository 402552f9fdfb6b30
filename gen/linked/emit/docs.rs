//! Words the documentation of the generated constants and functions.

use super::super::super::provision::Provision;
use super::super::super::rust::origin;
use super::super::super::table::{Constant, Parameter, Procedure};
use super::super::plan::{Callee, Decision, Plan};

pub fn constant(plan: &Plan, constant: &Constant) -> String {
    let origin = origin(constant.name, constant.since);
    if plan.has(constant) { origin } else { format!("{origin} In this build it is one of the [`STAND_IN_CONSTANTS`].") }
}

/// What follows the first sentence.
pub fn procedure(procedure: &Procedure, decision: &Decision) -> String {
    let how = match &decision.callee {
        Err(because) => format!("missing, because {because}"),
        Ok(_) if decision.provision == Provision::Narrowed => {
            format!("narrowed to [`{}`]", decision.target.prototype.name)
        }
        Ok(Callee::Export) => "native".into(),
        Ok(Callee::Macro) => "native, through the header's macro".into(),
        Ok(Callee::Extension(symbol)) => format!("the extension `{symbol}`"),
    };
    format!(" In this build: {how}.\n\n# Errors\n\n{}", errors(procedure, decision.provision))
}

fn errors(procedure: &Procedure, provision: Provision) -> String {
    if provision == Provision::Missing {
        return "In this build it always returns a [`FeatureLevelError`].".into();
    }
    let mut errors = Vec::new();
    let is_converted = |parameter: &Parameter| parameter.is_widened() && parameter.c_type.pointers == 0;
    if provision == Provision::Narrowed && procedure.prototype.parameters.iter().any(is_converted) {
        errors.push("[`Error::CountOverflow`] if an argument does not fit the narrow twin's type.");
    }
    if procedure.returns_code {
        errors.push("[`Error::Mpi`] if the library returns an error code.");
    }
    if errors.is_empty() { "In this build it never fails.".into() } else { errors.join(" ") }
}
