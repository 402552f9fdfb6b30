//! Finds the `#[doc(alias)]` attributes that start with `MPI_`, in whichever files of `src` they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, ImplItem, Lit, LitStr, Meta, Token, TraitItem, Type, Visibility};

use crate::ROOT;

pub struct Alias {
    pub name: String,
    pub item: Item,
}

/// What an alias is attached to.
pub struct Item {
    /// A name such as `dims_create`, `Allreduce` or `Communicator::send`. It has no module in it.
    pub path: String,
    /// Whether the item and the type that it belongs to are both `pub`, and not hidden from the reference.
    pub is_public: bool,
    /// Whether it is a type that implements `Operation`, or a method of such a type.
    pub is_operation: bool,
}

pub fn all() -> Vec<Alias> {
    let mut source = Source::default();
    source.read_folder(&Path::new(ROOT).join("src"));
    assert!(!source.aliases.is_empty(), "found no aliases");
    assert!(!source.operations.is_empty(), "found no type that implements `Operation`");

    // A method may be in another file than its type, so this has to wait until every file has been read.
    for Alias { item, .. } in &mut source.aliases {
        let owner = item.path.split("::").next().unwrap();
        item.is_public &= source.public_names.contains(owner);
        item.is_operation = source.operations.contains(owner);
    }
    source.aliases
}

#[derive(Default)]
struct Source {
    aliases: Vec<Alias>,
    public_names: BTreeSet<String>,
    operations: BTreeSet<String>,
}

impl Source {
    fn read_folder(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                self.read_folder(&path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                match syn::parse_file(&fs::read_to_string(&path).unwrap()) {
                    Ok(file) => self.read_items(&file.items),
                    Err(error) => panic!("cannot parse {}: {error}", path.display()),
                }
            }
        }
    }

    fn read_items(&mut self, items: &[syn::Item]) {
        for item in items {
            match item {
                syn::Item::Const(item) => self.declare(&item.ident, &item.vis, &item.attrs),
                syn::Item::Fn(item) => self.declare(&item.sig.ident, &item.vis, &item.attrs),
                syn::Item::Static(item) => self.declare(&item.ident, &item.vis, &item.attrs),
                syn::Item::Type(item) => self.declare(&item.ident, &item.vis, &item.attrs),
                syn::Item::Mod(item) => {
                    self.declare(&item.ident, &item.vis, &item.attrs);
                    if let Some((_, items)) = &item.content {
                        self.read_items(items);
                    }
                }
                syn::Item::Struct(item) => {
                    self.declare(&item.ident, &item.vis, &item.attrs);
                    for field in &item.fields {
                        if let Some(name) = &field.ident {
                            self.note(format!("{}::{name}", item.ident), is_pub(&field.vis), &field.attrs);
                        }
                    }
                }
                syn::Item::Enum(item) => {
                    self.declare(&item.ident, &item.vis, &item.attrs);
                    for variant in &item.variants {
                        self.note(format!("{}::{}", item.ident, variant.ident), true, &variant.attrs);
                    }
                }
                syn::Item::Trait(item) => {
                    self.declare(&item.ident, &item.vis, &item.attrs);
                    for member in &item.items {
                        if let TraitItem::Fn(method) = member {
                            self.note(format!("{}::{}", item.ident, method.sig.ident), true, &method.attrs);
                        }
                    }
                }
                syn::Item::Impl(block) => self.read_impl(block),
                syn::Item::Macro(item) => refuse_aliases_in(&item.mac),
                _ => {}
            }
        }
    }

    fn read_impl(&mut self, block: &syn::ItemImpl) {
        let Type::Path(self_type) = &*block.self_ty else { return };
        let owner = last_name(&self_type.path);
        let implemented = block.trait_.as_ref().map(|(_, path, _)| last_name(path));
        if implemented.as_deref() == Some("Operation") {
            self.operations.insert(owner.clone());
        }
        for member in &block.items {
            match member {
                ImplItem::Fn(method) => {
                    let is_public = implemented.is_some() || is_pub(&method.vis);
                    self.note(format!("{owner}::{}", method.sig.ident), is_public, &method.attrs);
                }
                ImplItem::Const(constant) => {
                    self.note(format!("{owner}::{}", constant.ident), is_pub(&constant.vis), &constant.attrs);
                }
                ImplItem::Macro(member) => refuse_aliases_in(&member.mac),
                _ => {}
            }
        }
    }

    /// Records an item that belongs to no type.
    fn declare(&mut self, name: &syn::Ident, visibility: &Visibility, attributes: &[Attribute]) {
        if is_pub(visibility) && !is_hidden(attributes) {
            self.public_names.insert(name.to_string());
        }
        self.note(name.to_string(), is_pub(visibility), attributes);
    }

    /// Records the aliases of one item.
    fn note(&mut self, path: String, is_pub: bool, attributes: &[Attribute]) {
        let is_public = is_pub && !is_hidden(attributes);
        for name in alias_names(attributes) {
            if name.starts_with("MPI_") {
                self.aliases.push(Alias { name, item: Item { path: path.clone(), is_public, is_operation: false } });
            }
        }
    }
}

/// What a macro expands to cannot be seen from here, so an alias in one would be missing from the page.
fn refuse_aliases_in(call: &syn::Macro) {
    let tokens = call.tokens.to_string().replace(' ', "");
    assert!(
        !(tokens.contains("doc(alias") && tokens.contains("\"MPI_")),
        "an alias is inside `{}!`, where this test cannot tell which item it names",
        last_name(&call.path)
    );
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().unwrap().ident.to_string()
}

fn is_pub(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn is_hidden(attributes: &[Attribute]) -> bool {
    doc_options(attributes).iter().any(|option| option.path().is_ident("hidden"))
}

/// Reads both `alias = "a"` and `alias("a", "b")`.
fn alias_names(attributes: &[Attribute]) -> Vec<String> {
    let mut names = Vec::new();
    for option in doc_options(attributes) {
        if !option.path().is_ident("alias") {
            continue;
        }
        match option {
            Meta::NameValue(syn::MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Str(name), .. }), .. }) => {
                names.push(name.value());
            }
            Meta::List(list) => {
                let list = list.parse_args_with(Punctuated::<LitStr, Token![,]>::parse_terminated).unwrap();
                names.extend(list.iter().map(LitStr::value));
            }
            _ => panic!("an alias must be a string"),
        }
    }
    names
}

/// Everything that stands inside a `#[doc(...)]`.
fn doc_options(attributes: &[Attribute]) -> Vec<Meta> {
    let mut options = Vec::new();
    for attribute in attributes {
        if let Meta::List(list) = &attribute.meta
            && list.path.is_ident("doc")
        {
            options.extend(list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap());
        }
    }
    options
}
