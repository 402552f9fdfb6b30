//! What must hold of our parsers on any input. `scripts/fuzz` drives it.

use crate::backend::BackendKind;
use crate::base::slurm;
use crate::comm::acceleration;
use crate::diagnostics::settings::parse_check;
use crate::library::Library;
use crate::rte::{self, ProcessName, wire};

/// Panics if a parser does, or if what it accepts does not survive being written and read again.
pub fn parsers(bytes: &[u8]) {
    if let Some(entries) = wire::decode(bytes) {
        assert_eq!(wire::encode(entries.iter().map(|(key, value)| (key.as_str(), value))), bytes);
    }
    let text = String::from_utf8_lossy(bytes);
    if let Ok(name) = text.parse::<ProcessName>() {
        assert_eq!(name.to_string().parse(), Ok(name));
    }
    if let Some(cpus) = rte::parse_cpus(&text) {
        assert_eq!(rte::parse_cpus(&Vec::from_iter(cpus.iter().map(u32::to_string)).join(",")), Some(cpus));
    }
    for node in [0, 3, i32::MAX] {
        assert!(slurm::tasks_on_node(&text, node).is_none_or(|tasks| tasks >= 0));
    }
    let described = |text: &str| Library::described_as(text.into(), semver::Version::new(3, 1, 0));
    assert!(!described(&text).to_string().contains('\n'));
    assert_eq!(text.parse::<BackendKind>().ok(), format!(" {} ", text.to_ascii_uppercase()).parse().ok());
    if let Ok(Some(wanted)) = acceleration::parse_setting(&text) {
        assert_eq!(acceleration::parse_setting(&wanted.to_string()).ok(), Some(Some(wanted)));
    }
    for (switch, timeout) in [(&*text, ""), ("1", &text)] {
        assert!(parse_check(switch, timeout).ok().flatten().is_none_or(|check| !check.timeout.is_zero()));
    }
}

#[test]
fn parsers_take_any_mix_of_their_own_words() {
    let words =
        "[|[[|]|,|],|-|(x|)| |\n|0|1|65535|4294967295|1e400|.|s|é|WILDCARD|MPICH|Open MPI v|on|local|Bcast|b\0\0\0\0";
    let words = Vec::from_iter(words.split('|'));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        parsers(String::from_iter((0..random.u8(..8)).map(|_| words[random.usize(..words.len())])).as_bytes());
    }
}
