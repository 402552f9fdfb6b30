//! Emits, for each type of callback, a function that gives the library a translating stand-in for the user's.

use super::super::rust;
use super::super::table::{Prototype, Table};
use super::translations::{COUNT, Direction, Translations};

pub fn all(table: &Table, translations: &Translations) -> String {
    table.callbacks.iter().map(|callback| one(callback, translations)).collect()
}

fn one(callback: &Prototype, translations: &Translations) -> String {
    let mut parameters = String::new();
    let mut names = String::new();
    let mut arguments = String::new();
    let mut before = String::new();
    let mut after = String::new();
    for parameter in &callback.parameters {
        let name = parameter.name;
        names += &format!("{name}, ");
        let Some(translation) = translations.of(callback, parameter).filter(|translation| translation.role != COUNT)
        else {
            parameters += &format!("{name}: {}, ", rust::type_of(parameter.c_type));
            arguments += &format!("{name}, ");
            continue;
        };
        let role = translation.role;
        if parameter.c_type.pointers == 0 {
            parameters += &format!("{name}: <{role} as Role>::Native, ");
            arguments += &format!("{role}::from_register({name}), ");
            continue;
        }
        parameters += &format!("{name}: *mut u8, ");
        before += &format!("        let mut our_{name} = {role}::from_native({role}::load({name}));\n");
        arguments += &format!("&mut our_{name}, ");
        if translation.direction == Direction::InOut && !translation.is_handle() {
            after += &format!("        {role}::store({name}, {role}::to_native(our_{name}));\n");
        }
    }
    let (result, keep, give) = match callback.result.text {
        "void" => ("", "", ""),
        _ => (" -> c_int", "let code = ", "        ErrorCode::to_native(code)\n"),
    };
    let name = callback.name;
    format!(
        "#[inline]
pub fn {name}(procedure: &'static str, function: {name}) -> Result<*const (), Error> {{
    static SLOTS: Slots<{name}> = Slots::new();
    unsafe extern \"C\" fn trampoline<const SLOT: usize>({parameters}){result} {{ translate({names}SLOT) }}
    #[inline(never)]
    unsafe fn translate({parameters}slot: usize){result} {{
{before}        {keep}SLOTS.function(slot).unwrap_unchecked()({arguments});
{after}{give}    }}
    let Some(address) = function.map(|function| function as usize) else {{ return Ok(ptr::null()) }};
    Ok(trampolines!(trampoline)[SLOTS.find_or_take(procedure, address, function)?])
}}
"
    )
}
