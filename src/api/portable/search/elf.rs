//! What the header of a file shows before the file is loaded.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

/// The first bytes of an ELF file.
fn elf_header(path: &Path) -> Option<[u8; 64]> {
    let mut header = [0; 64];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).ok()?;
    if header.starts_with(b"\x7fELF") { Some(header) } else { None }
}

pub(super) fn is_for_another_architecture(path: &Path) -> bool {
    const MACHINE: Range<usize> = 18..20;
    if path.is_file()
        && let (Some(its), Some(ours)) = (elf_header(path), elf_header("/proc/self/exe".as_ref()))
    {
        return its[MACHINE] != ours[MACHINE];
    }
    false
}

/// Refuses the files for which the loader would give a misleading reason, or would crash.
pub(super) fn check_header(path: &Path) -> Result<(), String> {
    const SECTIONS_OFFSET: Range<usize> = 40..48;
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is no ordinary file".into());
    }
    if cfg!(target_vendor = "apple") {
        return Ok(());
    }
    if is_for_another_architecture(path) {
        return Err(format!("it is for another architecture than this program's, {}", std::env::consts::ARCH));
    }
    let header = elf_header(path).ok_or("it is no shared library")?;
    // The table of sections is the last thing in a file.
    if bytemuck::pod_read_unaligned::<u64>(&header[SECTIONS_OFFSET]) > metadata.len() {
        return Err("the file is cut short".into());
    }
    Ok(())
}
