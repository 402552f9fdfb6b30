//! Checks the index of `Communicator`'s methods, `src/comm/methods.md`, against the source.
//!
//! The index links to anchors of the type's own page, because rustdoc refuses a link to a method whose feature is off.
//! Rustdoc does not check such links, so this test does.

use std::fs;
use std::path::Path;

use proc_macro2::TokenTree;
use syn::{ImplItem, Item, Type, Visibility};

use crate::ROOT;

#[test]
fn the_index_lists_every_public_method_of_communicator_once() {
    let mut listed = listed_methods();
    let mut missing = Vec::new();
    for method in methods_in_folder(&Path::new(ROOT).join("src")) {
        match listed.iter().position(|name| *name == method) {
            Some(position) => _ = listed.remove(position),
            None => missing.push(method),
        }
    }
    assert!(missing.is_empty(), "src/comm/methods.md lacks {missing:?}");
    assert!(listed.is_empty(), "src/comm/methods.md lists {listed:?} twice, or they are not public methods");
}

fn listed_methods() -> Vec<String> {
    let index = fs::read_to_string(Path::new(ROOT).join("src/comm/methods.md")).unwrap();
    let mut names = Vec::new();
    for rest in index.split("(#method.").skip(1) {
        let name = rest.split(')').next().unwrap();
        assert!(index.contains(&format!("[`{name}`](#method.{name})")), "the link to {name} has another text");
        names.push(name.to_owned());
    }
    assert!(!names.is_empty(), "found no links");
    names
}

fn methods_in_folder(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            names.extend(methods_in_folder(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
            names.extend(file.items.iter().flat_map(methods_in_item));
        }
    }
    names
}

fn methods_in_item(item: &Item) -> Vec<String> {
    let mut names = Vec::new();
    if let Item::Impl(block) = item
        && let Type::Path(owner) = &*block.self_ty
        && owner.path.segments.last().unwrap().ident == "Communicator"
    {
        for member in &block.items {
            match member {
                ImplItem::Fn(method) if matches!(method.vis, Visibility::Public(_)) => {
                    names.push(method.sig.ident.to_string());
                }
                ImplItem::Macro(call) => names.extend(methods_in_macro(&call.mac)),
                _ => {}
            }
        }
    }
    names
}

/// ferrompi's requests come from macros. Each entry of such a macro starts with a method's name, and ends with `;`.
fn methods_in_macro(call: &syn::Macro) -> Vec<String> {
    let mut names = Vec::new();
    let mut expects_name = true;
    for token in call.tokens.clone() {
        match token {
            TokenTree::Ident(name) if expects_name => {
                names.push(name.to_string());
                expects_name = false;
            }
            TokenTree::Punct(punctuation) if punctuation.as_char() == ';' => expects_name = true,
            _ => {}
        }
    }
    names
}
