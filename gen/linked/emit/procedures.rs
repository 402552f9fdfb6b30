//! Emits each procedure's function, and the list of how they are provided.

use super::super::super::functions::{self, CallSource};
use super::super::super::provision::Provision;
use super::super::super::rust;
use super::super::super::table::{Parameter, Procedure, Prototype};
use super::super::plan::{Callee, Plan};
use super::docs;
use super::output::{Output, PREFIX};

pub fn emit(plan: &Plan, output: &mut Output) {
    let mut declarations = String::new();
    for procedure in &plan.table.procedures {
        let prototype = &procedure.prototype;
        let name = prototype.name;
        let decision = plan.decide(procedure);
        let body = match &decision.callee {
            Err(_) => {
                let since = functions::since(procedure.since);
                format!("    Err(Error::FeatureLevel(FeatureLevelError {{ procedure: {name:?}, since: {since} }}))\n")
            }
            Ok(_) if decision.provision == Provision::Narrowed => {
                // A pointer to counts has a type that is narrow already.
                let call =
                    functions::narrowed_call(procedure, &|call, pointer| call.arguments.push(pointer.name.into()));
                body(procedure, decision.target, call)
            }
            Ok(callee) => {
                let symbol = match callee {
                    Callee::Export => name.to_owned(),
                    Callee::Macro => {
                        output.c += &macro_wrapper(prototype);
                        format!("{PREFIX}{name}")
                    }
                    Callee::Extension(symbol) => symbol.clone(),
                };
                declarations +=
                    &format!("    #[link_name = {symbol:?}]\n    pub fn {name}{};\n", rust::signature(prototype));
                let arguments = prototype.parameters.iter().map(|parameter| parameter.name.into()).collect();
                body(procedure, procedure, CallSource { arguments, ..CallSource::default() })
            }
        };
        output.rust += &functions::function(procedure, &docs::procedure(procedure, &decision), "inline(always)", &body);
    }
    let doc = "Every procedure of MPI 5.0, and how this build provides it.";
    output.rust += &functions::list(plan.table, doc, &|procedure| plan.decide(procedure).provision);
    output.rust += &format!("mod c {{\nuse super::*;\nunsafe extern \"C\" {{\n{declarations}}}\n}}\n");
}

/// The body of a procedure's function, which calls the C function of `target`.
fn body(procedure: &Procedure, target: &Procedure, CallSource { before, arguments, after }: CallSource) -> String {
    let name = procedure.prototype.name;
    let invocation = format!("c::{}({})", target.prototype.name, arguments.join(", "));
    let end = if procedure.returns_code { format!("check({name:?}, result)") } else { "Ok(result)".into() };
    format!("{before}    let result = {invocation};\n{after}    {end}\n")
}

/// A C function that calls the header's macro.
fn macro_wrapper(prototype: &Prototype) -> String {
    let list = |part: fn(&Parameter) -> String| prototype.parameters.iter().map(part).collect::<Vec<_>>().join(", ");
    let parameters = list(|parameter| format!("{} {}", parameter.c_type.text, parameter.name));
    let arguments = list(|parameter| parameter.name.into());
    let Prototype { name, result, .. } = prototype;
    format!("{} {PREFIX}{name}({parameters}) {{ return {name}({arguments}); }}\n", result.text)
}
