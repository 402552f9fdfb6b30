//! Emits each procedure's function, and the list of those that are compiled in.

use super::super::cargo::{from_cargo, targets_apple};
use super::super::functions::{self, CallSource};
use super::super::provision::{self, Provision};
use super::super::rust;
use super::super::table::{Parameter, Procedure, Table};
use super::super::version::Version;
use super::translations::{COUNT, Direction, Translation, Translations, is_handle};

/// A Fortran status has the library's layout, which `MPI_F_SOURCE` and the like cannot describe in this build.
fn is_untranslatable(procedure: &Procedure) -> bool {
    let name = procedure.prototype.name;
    name.starts_with("MPI_Status_") && name.contains('2')
}

/// Defines `PROCEDURES`, and beside it `NARROW_TWINS`.
pub fn list(table: &Table, cap: Version) -> String {
    let own = |procedure: &Procedure| {
        if procedure.portable <= cap && !is_untranslatable(procedure) { Provision::Native } else { Provision::Missing }
    };
    let doc = "Every procedure of MPI 5.0, and how this build provides it on a library that has them all.\n\
               [`library::procedures`](crate::library::procedures) tells about the library that is loaded.";
    let procedures = functions::list(table, doc, &|procedure| {
        provision::choose(own(procedure), table.narrow_twin(procedure).map(|twin| own(&table.procedures[twin])), true)
    });
    let twins = Vec::from_iter(table.procedures.iter().map(|procedure| table.narrow_twin(procedure)));
    format!(
        "{procedures}/// For each of [`PROCEDURES`] that can be narrowed, the index of its narrow twin.\n\
         pub(in crate::api) static NARROW_TWINS: &[Option<usize>] = &{twins:?};\n"
    )
}

pub fn all(table: &Table, translations: &Translations) -> String {
    let mut items = String::new();
    for (index, procedure) in table.procedures.iter().enumerate() {
        let mut body = String::new();
        let mut inline = "inline(always)";
        if let Some(twin) = table.narrow_twin(procedure) {
            let narrowed = narrowed(procedure, &table.procedures[twin], translations);
            body += &format!("    if is_narrowed({index}) {{\n{narrowed}    }}\n");
            inline = "inline";
        }
        body += &translated(index, procedure, translations);
        let errors = if is_untranslatable(procedure) {
            "The portable build cannot translate it, so it always returns [`Error::FeatureLevel`]."
        } else {
            "Any [`Error`]."
        };
        items += &functions::function(procedure, &format!("\n\n# Errors\n\n{errors}"), inline, &body);
    }
    items
}

/// Whether the library may go on reading a procedure's arrays after it has returned.
fn keeps_its_arrays(procedure: &Procedure) -> bool {
    procedure.prototype.parameters.iter().any(|parameter| parameter.name == "request")
}

/// Converts the counts of a `_c` procedure, and calls the narrow twin's function, which translates the rest.
fn narrowed(procedure: &Procedure, twin: &Procedure, translations: &Translations) -> String {
    let name = procedure.prototype.name;
    let twin = twin.prototype.name;
    let CallSource { before, arguments, after } = functions::narrowed_call(procedure, &|call, pointer| {
        let translation = translations.of(&procedure.prototype, pointer).expect("a row for each pointer to counts");
        add_narrowed_pointer(call, procedure, pointer.name, translation);
    });
    let invocation = format!("renamed({name:?}, {twin}({}))", arguments.join(", "));
    if after.is_empty() {
        return format!("{before}    return {invocation};\n");
    }
    format!("{before}    {invocation}?;\n{after}    return Ok(());\n")
}

fn add_narrowed_pointer(call: &mut CallSource, procedure: &Procedure, name: &str, translation: Translation) {
    let procedure_name = procedure.prototype.name;
    if translation.is_array() {
        let length = translation.length();
        call.before += &format!("    let narrow_{name} = narrow_all({procedure_name:?}, {name}, {length})?;\n");
        let method = if keeps_its_arrays(procedure) { "keep" } else { "as_ptr" };
        call.arguments.push(format!("narrow_{name}.{method}()"));
        return;
    }
    let first = match translation.direction {
        Direction::Out => "0".into(),
        _ => format!("narrow({procedure_name:?}, *{name})?"),
    };
    call.before += &format!("    let mut narrow_{name} = {first};\n");
    call.arguments.push(format!("&mut narrow_{name}"));
    call.after += &format!("    {name}.write(narrow_{name} as _);\n");
}

/// Translates the arguments, calls the library, and translates what that gives back.
fn translated(index: usize, procedure: &Procedure, translations: &Translations) -> String {
    let prototype = &procedure.prototype;
    let name = prototype.name;
    let mut call = CallSource::default();
    for parameter in &prototype.parameters {
        match translations.of(prototype, parameter) {
            Some(translation) if translation.role != COUNT => {
                add_translated(&mut call, procedure, parameter, translation)
            }
            _ if parameter.c_type.is_callback() => {
                call.arguments.push(format!("callbacks::{}({name:?}, {})?", parameter.c_type.base, parameter.name));
            }
            _ => call.arguments.push(parameter.name.into()),
        }
    }
    call.after += &what_no_parameter_shows(procedure);

    let result = prototype.result.base;
    let (native_result, end) = if procedure.returns_code {
        ("c_int".into(), format!("check({name:?}, code)"))
    } else if is_handle(result) {
        ("usize".into(), format!("Ok({result}::from_register(result))"))
    } else {
        (rust::type_of(prototype.result), "Ok(result)".into())
    };
    let variable = if procedure.returns_code { "code" } else { "result" };
    let dots = if prototype.variadic { "..." } else { "" };
    let function_type =
        format!("unsafe extern \"C\" fn({}{dots}) -> {native_result}", "_, ".repeat(call.arguments.len()));
    let invoke = |arguments: &[String]| format!("transmute::<_, {function_type}>(function)({})", arguments.join(", "));
    let mut invocation = invoke(&call.arguments);
    if let Some(packed) = with_packed_handles(procedure, &call.arguments) {
        invocation = format!("if is_mpich() {{ {} }} else {{ {invocation} }}", invoke(&packed));
    }
    // The address comes first, because taking it loads the library, which the translations need. A `match` takes the
    // compiler less time than a `?`.
    let address = format!("match procedure_at({index}) {{ Ok(address) => address, Err(error) => return Err(error) }}");
    let CallSource { before, after, .. } = call;
    format!("    let function = {address};\n{before}    let {variable} = {invocation};\n{after}    {end}\n")
}

fn add_translated(call: &mut CallSource, procedure: &Procedure, parameter: &Parameter, translation: Translation) {
    let name = parameter.name;
    let Translation { direction, role, .. } = translation;
    let is_address = ["CollectiveBuffer", "AnyHandle", "PrivateStatus"].contains(&role)
        || (role == "AttachedBuffer" && direction == Direction::In);
    if is_address {
        call.arguments.push(format!("{role}::to_native({name} as _)"));
    } else if parameter.c_type.pointers == 0 {
        call.arguments.push(format!("{role}::to_native({name})"));
    } else if role == "SingleStatus" {
        call.before += &format!("    let own_{name} = SingleStatus::new({name});\n");
        call.arguments.push(format!("own_{name}.as_mut_ptr()"));
        call.after += &format!("    own_{name}.translate();\n");
    } else if role == "MPI_Request" && direction == Direction::Out {
        call.before += "    let mut own_request = 0;\n";
        call.arguments.push("substitute::<MPI_Request>(request, &mut own_request)".into());
        call.after += "    if code == 0 { request.write(MPI_Request::from_bits(own_request)); }\n";
    } else if translation.is_array() {
        add_array(call, procedure, name, translation);
    } else {
        let first = if direction == Direction::Out {
            format!("{role}::unset()")
        } else {
            format!("read::<{role}>({name} as _)")
        };
        call.before += &format!("    let mut own_{name} = {first};\n");
        call.arguments.push(format!("substitute::<{role}>({name} as _, &mut own_{name})"));
        let write_back = format!("write_back::<{role}>({name} as _, &own_{name}, code);");
        if direction == Direction::InOut {
            call.after += &format!("    {write_back}\n");
        } else if direction == Direction::Out {
            call.after += &format!("    if code == 0 {{ {write_back} }}\n");
        }
    }
}

fn add_array(call: &mut CallSource, procedure: &Procedure, name: &str, translation: Translation) {
    let Translation { direction, role, .. } = translation;
    let procedure_name = procedure.prototype.name;
    let length = translation.length();
    if direction == Direction::Out && !translation.is_handle() && !role.contains("Status") {
        // A rank that is no root does not know how many error codes a spawn writes, so a copy could be too short.
        call.before += &format!("    let len_{name} = {length};\n");
        call.arguments.push(name.into());
        call.after += &format!("    translate_in_place::<{role}>({name}, len_{name});\n");
        return;
    }
    let constructor = if direction == Direction::Out { "output" } else { "input" };
    let padding =
        if procedure_name.to_lowercase().contains("alltoallw") { ".padded(length(degree(comm)?))" } else { "" };
    call.before +=
        &format!("    let mut own_{name} = Array::<{role}>::{constructor}({name} as _, {length}){padding};\n");
    let method = if keeps_its_arrays(procedure) { "keep" } else { "as_mut_ptr" };
    call.arguments.push(format!("own_{name}.{method}()"));
    if procedure_name.ends_with("some") && role.contains("Status") {
        call.after += &format!("    own_{name}.truncate(length(pointee(outcount)?));\n");
    }
    if direction != Direction::In {
        call.after += &format!("    own_{name}.write_back(code);\n");
    }
}

/// Some outputs have a role that depends on another argument.
fn what_no_parameter_shows(procedure: &Procedure) -> String {
    let step = match procedure.prototype.name {
        "MPI_Attr_get" => "attributes::translate_value(keyval, attribute_val, flag)",
        "MPI_Comm_get_attr" => "attributes::translate_value(comm_keyval, attribute_val, flag)",
        "MPI_Win_get_attr" => "attributes::translate_value(win_keyval, attribute_val, flag)",
        "MPI_Type_get_contents" | "MPI_Type_get_contents_c" => "contents::translate(datatype, array_of_integers)?",
        _ => return String::new(),
    };
    format!("    if code == 0 {{ {step}; }}\n")
}

/// The arguments for MPICH on Apple's processors, if they differ. Everywhere else an `int` argument has a word to
/// itself, so one call serves handles of both sizes. There, those after the first eight are packed.
fn with_packed_handles(procedure: &Procedure, arguments: &[String]) -> Option<Vec<String>> {
    const IN_REGISTERS: usize = 8;
    if !targets_apple() || from_cargo("CARGO_CFG_TARGET_ARCH") != "aarch64" {
        return None;
    }
    let mut packed = arguments.to_vec();
    for (argument, parameter) in packed.iter_mut().zip(&procedure.prototype.parameters).skip(IN_REGISTERS) {
        if is_handle(parameter.c_type.text) {
            *argument += " as c_int";
        }
    }
    if packed == arguments { None } else { Some(packed) }
}
