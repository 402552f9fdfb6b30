//! What each source file refers to. It reads tokens, so the bodies of macros count, and comments and docs do not.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::UseTree;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The names of a path, from the root of its module tree.
pub type Names = Vec<String>;

#[derive(Default)]
pub struct SourceFile {
    /// From the project's root.
    pub path: PathBuf,
    pub module: Names,
    /// Every path into the same tree, in a `use` or in code.
    pub references: Vec<Names>,
    /// The paths of its `pub use` lines.
    pub reexports: Vec<Names>,
    /// The functions in its `impl Communicator` blocks.
    pub communicator_methods: Vec<String>,
    /// The methods that it calls on `comm`, or inside such a block on `self` or `Self`.
    pub communicator_calls: Vec<String>,
}

/// Every Rust file under `tree`, which is `gen`, `src` or a folder in that.
pub fn files_in(tree: &str) -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut folders = vec![PathBuf::from(tree)];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(Path::new(ROOT).join(&folder)).unwrap() {
            let entry = entry.unwrap();
            let path = folder.join(entry.file_name());
            if entry.path().is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                files.push(SourceFile::read(path));
            }
        }
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    files
}

/// Where in a file some tokens are.
#[derive(Clone)]
struct Place {
    module: Names,
    is_in_communicator: bool,
}

impl SourceFile {
    fn read(path: PathBuf) -> Self {
        let mut module = Vec::from_iter(path.with_extension("").iter().skip(1).map(|name| name.display().to_string()));
        module.pop_if(|name| name == "mod" || name == "lib");
        let tokens = fs::read_to_string(Path::new(ROOT).join(&path)).unwrap().parse().unwrap();
        let mut file = Self { path, module: module.clone(), ..Self::default() };
        file.scan(tokens, &Place { module, is_in_communicator: false });
        file
    }

    fn scan(&mut self, stream: TokenStream, place: &Place) {
        let tokens = Vec::from_iter(stream.into_iter().filter(|token| text(token) != "$"));
        let texts = Vec::from_iter(tokens.iter().map(text));
        let texts = Vec::from_iter(texts.iter().map(String::as_str));
        let mut index = 0;
        while index < tokens.len() {
            let before = &texts[..index];
            match (&tokens[index], &texts[index..]) {
                (TokenTree::Group(group), _) => {
                    if let Some(inner) = place.inside_group_after(before) {
                        self.scan(group.stream(), &inner);
                    }
                }
                (_, ["use", rest @ ..]) if rest.first() != Some(&"<") => {
                    let len = rest.iter().position(|text| *text == ";").unwrap();
                    let tree = syn::parse2(tokens[index + 1..][..len].iter().cloned().collect()).unwrap();
                    let paths = Vec::from_iter(flatten(&tree).iter().filter_map(|path| self.resolve(path, place)));
                    if matches!(before, [.., "pub"] | [.., "pub", "()"]) {
                        self.reexports.extend(paths.clone());
                    }
                    self.references.extend(paths);
                    index += len;
                }
                (_, ["fn", name, ..]) if place.is_in_communicator => self.communicator_methods.push(name.to_string()),
                (_, ["comm", ".", name, "()" | ":", ..]) => self.communicator_calls.push(name.to_string()),
                (_, ["self", ".", name, "()" | ":", ..] | ["Self", ":", ":", name, ..]) if place.is_in_communicator => {
                    self.communicator_calls.push(name.to_string());
                }
                (TokenTree::Ident(_), rest @ [_, ":", ":", ..]) if !matches!(before, [.., ":", ":"]) => {
                    self.references.extend(self.resolve(&path_at(rest), place));
                }
                _ => {}
            }
            index += 1;
        }
    }

    /// `None` if the path starts with anything but `crate`, `super` or a module that this file declares.
    fn resolve(&self, path: &[String], place: &Place) -> Option<Names> {
        let mut module = place.module.clone();
        let mut rest = path;
        match path[0].as_str() {
            "crate" => return Some(path[1..].to_vec()),
            "super" => {
                while rest.first().is_some_and(|name| name == "super") {
                    module.pop();
                    rest = &rest[1..];
                }
            }
            child if self.declares(child) => {}
            _ => return None,
        }
        module.extend_from_slice(rest);
        Some(module)
    }

    fn declares(&self, child: &str) -> bool {
        let sibling = Path::new(ROOT).join(&self.path).with_file_name(child);
        self.path.ends_with("mod.rs") && (sibling.is_dir() || sibling.with_extension("rs").exists())
    }
}

impl Place {
    /// `None` for a group that refers to nothing: a visibility, or code that the build script writes out.
    fn inside_group_after(&self, before: &[&str]) -> Option<Self> {
        let mut inner = self.clone();
        match before {
            [.., "pub"] | [.., "quote", "!"] => return None,
            [.., "mod", name] => inner.module.push(name.to_string()),
            [.., "impl", "Communicator"] => inner.is_in_communicator = true,
            _ => {}
        }
        Some(inner)
    }
}

/// A group stands as its two delimiters.
fn text(token: &TokenTree) -> String {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => "()".into(),
        TokenTree::Group(_) => "{}".into(),
        other => other.to_string(),
    }
}

/// The path that these tokens start with.
fn path_at(mut texts: &[&str]) -> Names {
    let mut path = vec![texts[0].to_string()];
    while let [_, ":", ":", name, ..] = texts {
        path.push(name.to_string());
        texts = &texts[3..];
    }
    path
}

fn flatten(tree: &UseTree) -> Vec<Names> {
    match tree {
        UseTree::Name(leaf) if leaf.ident == "self" => vec![Vec::new()],
        UseTree::Name(leaf) => vec![vec![leaf.ident.to_string()]],
        UseTree::Rename(leaf) => vec![vec![leaf.ident.to_string()]],
        UseTree::Glob(_) => vec![vec!["*".into()]],
        UseTree::Group(group) => group.items.iter().flat_map(flatten).collect(),
        UseTree::Path(path) => {
            let prefixed = |rest| [vec![path.ident.to_string()], rest].concat();
            flatten(&path.tree).into_iter().map(prefixed).collect()
        }
    }
}
