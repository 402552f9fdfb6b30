//! The crate is in no registry, so every command or manifest line that fetches it must give a path.

use crate::pages;

const WAYS_TO_FETCH: [&str; 4] = ["cargo install ", "cargo add cobre-mpi", "cobre-mpi = ", "package = \"cobre-mpi\""];
const PATHS: [&str; 3] = ["--path . ", "--path \"$OLDPWD\"", "path = \"../cobre-mpi\""];

#[test]
fn every_way_to_fetch_the_crate_gives_a_path_that_works_as_written() {
    let mut checked = 0;
    for page in pages::all() {
        let code = page.blocks.iter().flat_map(|block| block.text.lines());
        for line in page.prose.iter().map(String::as_str).chain(code) {
            if WAYS_TO_FETCH.iter().any(|way| line.contains(way)) {
                checked += 1;
                assert!(PATHS.iter().any(|path| line.contains(path)), "{} has no path in: {line}", page.path);
            }
        }
    }
    assert!(checked > 0, "found no way to fetch the crate");
}
