//! Lengths of time, as people and Slurm write them.

use std::time::Duration;

/// Reads a time with units, such as `90m` or `1h 30min`, or in one of Slurm's forms with a colon or a dash.
pub(crate) fn parse(text: &str) -> Option<Duration> {
    let text = text.trim().trim_matches(['"', '\'']).to_lowercase();
    if text.contains([':', '-']) { parse_slurms(&text) } else { humantime::parse_duration(&text).ok() }
}

/// `MINUTES:SECONDS`, `HOURS:MINUTES:SECONDS`, or `DAYS-HOURS` with or without `:MINUTES` and `:SECONDS`.
fn parse_slurms(text: &str) -> Option<Duration> {
    let number = |part: &str| part.trim().parse::<u32>().ok().map(u64::from);
    let (days, rest) = match text.split_once('-') {
        Some((days, rest)) => (Some(number(days)?), rest),
        None => (None, text),
    };
    let parts: Vec<u64> = rest.split(':').map(number).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match (days, &parts[..]) {
        (_, &[hours, minutes, seconds]) => (hours, minutes, seconds),
        (None, &[minutes, seconds]) => (0, minutes, seconds),
        (Some(_), &[hours, minutes]) => (hours, minutes, 0),
        (Some(_), &[hours]) => (hours, 0, 0),
        _ => return None,
    };
    Some(Duration::from_secs(((days.unwrap_or(0) * 24 + hours) * 60 + minutes) * 60 + seconds))
}

#[test]
fn times_are_read_as_people_and_slurm_write_them() {
    let cases = [
        ("90m", 5400),
        (" 90 MIN\r\n", 5400),
        ("1.5h", 5400),
        ("1h 30m", 5400),
        ("\"1:30:00\"", 5400),
        ("90:00", 5400),
        ("45s", 45),
        ("2d", 172_800),
        ("2-00:00:00", 172_800),
        ("2-1", 176_400),
        ("2-1:30", 178_200),
    ];
    for (text, seconds) in cases {
        assert_eq!(parse(text), Some(Duration::from_secs(seconds)), "{text}");
    }
    for text in ["", "90", "-5m", "1:2:3:4", "soon", "1:", "UNLIMITED"] {
        assert_eq!(parse(text), None, "{text}");
    }
}
