//! What must hold of our parsers on any input. `scripts/fuzz` drives it.

use crate::backend::BackendKind;
use crate::base::slurm;
use crate::base::wire::{self, Wire};
use crate::comm::acceleration;
use crate::diagnostics::settings::{parse_check, parse_timeout};
use crate::library::Library;
use crate::rte::{self, ProcessName, Value};

/// Panics if a parser does, or if what it accepts does not survive being written and read again.
pub fn parsers(bytes: &[u8]) {
    means_exactly_its_bytes::<(String, Value)>(bytes);
    means_exactly_its_bytes::<Vec<(Option<bool>, Vec<Value>)>>(bytes);
    let text = String::from_utf8_lossy(bytes);
    if let Ok(name) = text.parse::<ProcessName>() {
        assert_eq!(name.to_string().parse(), Ok(name));
    }
    if let Some(cpus) = rte::parse_cpus(&text) {
        let list = Vec::from_iter(cpus.iter().map(|cpu| cpu.to_string())).join(",");
        assert!(rte::parse_cpus(&list).is_some_and(|again| again.iter().eq(cpus.iter())));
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
        let _ = parse_check(switch);
        assert!(parse_timeout(timeout).ok().flatten().is_none_or(|timeout| !timeout.is_zero()));
    }
}

fn means_exactly_its_bytes<T: Wire>(bytes: &[u8]) {
    assert!(wire::decode::<T>(bytes).is_none_or(|value| wire::encode(&value) == bytes));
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
