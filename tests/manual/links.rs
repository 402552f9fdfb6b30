//! Checks the links from the manual to its own pages, their headings, and other files of the repository.

use std::path::Path;

use crate::ROOT;
use crate::pages::{self, Page};

#[test]
fn every_relative_link_leads_somewhere() {
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in pages::all() {
        // A link's target is what stands between `](` and `)`.
        for rest in page.prose.join("\n").split("](").skip(1) {
            let target = rest.split(')').next().unwrap();
            if target.contains("://") {
                continue;
            }
            checked += 1;
            if !exists(&page, target) {
                broken.push(format!("{} links to {target}", page.path));
            }
        }
    }
    assert!(checked > 0, "found no links");
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

fn exists(page: &Page, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.path.clone().into() } else { Path::new(&page.path).with_file_name(file) };
    if !Path::new(ROOT).join(&path).exists() {
        return false;
    }
    if anchor.is_empty() {
        return true;
    }
    let linked = Page::read(path.to_str().unwrap());
    linked.prose.iter().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || character == '-' || character == '_');
    anchor
}
