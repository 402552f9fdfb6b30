//! Reads the manual's pages, and separates their prose from their fenced blocks.

use std::fs;
use std::path::Path;

use crate::ROOT;

pub struct Page {
    /// The path from the repository's root, such as `docs/guide.md`.
    pub path: String,
    /// The lines that are outside fenced blocks.
    pub prose: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// The line of the opening fence, counted from 1.
    pub line: usize,
    /// What follows the opening fence, such as `rust,no_run`.
    pub language: String,
    pub text: String,
}

pub fn all() -> Vec<Page> {
    let mut paths = vec!["README.md".to_owned(), "CHANGELOG.md".to_owned(), "tests/manual/forms.md".to_owned()];
    for entry in fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            paths.push(format!("docs/{name}"));
        }
    }
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

impl Page {
    pub fn read(path: &str) -> Self {
        Self::parse(path, &fs::read_to_string(Path::new(ROOT).join(path)).unwrap())
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let mut page = Self { path: path.to_owned(), prose: Vec::new(), blocks: Vec::new() };
        let mut open: Option<Block> = None;
        for (index, line) in text.lines().enumerate() {
            match (open.take(), after_fence(line)) {
                (None, None) => page.prose.push(line.to_owned()),
                (None, Some(language)) => {
                    open = Some(Block { line: index + 1, language: language.to_owned(), text: String::new() });
                }
                (Some(block), Some("")) => page.blocks.push(block),
                (Some(mut block), _) => {
                    block.text += line;
                    block.text += "\n";
                    open = Some(block);
                }
            }
        }
        if let Some(block) = open {
            panic!("{path}:{}: this block is never closed", block.line);
        }
        page
    }
}

/// The rest of the line, if the line is a fence. A fence may be indented or quoted.
fn after_fence(line: &str) -> Option<&str> {
    let line = line.trim_start_matches([' ', '>']);
    if line.starts_with("```") || line.starts_with("~~~") {
        Some(line.trim_start_matches(['`', '~']).trim())
    } else {
        None
    }
}
