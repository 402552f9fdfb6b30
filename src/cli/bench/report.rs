//! What `cobre-mpi bench` has measured, as JSON and as a table, and the setting that follows from it.

use super::buffers::SIZES;
use crate::base::json;
use crate::comm::acceleration::{Collective, Collectives, VARIABLE};

/// A collective is recommended if it gains this much on the whole, and at no size loses more than timings vary.
const LEAST_MEAN: f64 = 1.05;
const LEAST_RATIO: f64 = 0.9;

pub(super) struct Report {
    pub(super) library: String,
    pub(super) ranks: i32,
    pub(super) nodes: i32,
    pub(super) collectives: Vec<Row>,
    /// The value for the variable.
    pub(super) recommended: String,
}

json::for_struct!(Report { library, ranks, nodes, collectives, recommended });

pub(super) struct Row {
    name: &'static str,
    collective: Collective,
    geometric_mean: f64,
    sizes: Vec<Cell>,
}

json::for_struct!(Row { name, geometric_mean, sizes });

pub(super) struct Cell {
    pub(super) bytes: usize,
    pub(super) plain_seconds: f64,
    pub(super) accelerated_seconds: f64,
    pub(super) ratio: f64,
    /// For a long message, how fast a rank's result arrives, as a share of how fast that rank can copy memory.
    pub(super) share_of_copying: Option<f64>,
}

json::for_struct!(Cell { bytes, plain_seconds, accelerated_seconds, ratio, share_of_copying });

pub(super) fn size_name(bytes: usize) -> String {
    match bytes {
        0..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}

impl Row {
    pub(super) fn new(collective: Collective, sizes: Vec<Cell>) -> Self {
        let mean_of_logs = sizes.iter().map(|cell| cell.ratio.ln()).sum::<f64>() / sizes.len() as f64;
        Self { name: collective.name(), collective, geometric_mean: mean_of_logs.exp(), sizes }
    }

    fn is_recommended(&self) -> bool {
        self.geometric_mean >= LEAST_MEAN && self.sizes.iter().all(|cell| cell.ratio >= LEAST_RATIO)
    }

    /// A size that was left out has a dash. The barrier, which has no size, has only its mean.
    fn line(&self) -> String {
        let mut line = format!("{:<11}", self.name);
        for bytes in SIZES {
            let cell = self.sizes.iter().find(|cell| cell.bytes == bytes);
            line += &format!("{:>8}", cell.map_or("-".into(), |cell| format!("{:.2}", cell.ratio)));
        }
        line += &format!("{:>8.2}", self.geometric_mean);
        let shares = self.sizes.iter().filter_map(|cell| cell.share_of_copying);
        let shares = Vec::from_iter(shares.map(|share| format!("{:.0}%", 100.0 * share)));
        format!("{line}   {}", shares.join(", ")).trim_end().into()
    }
}

pub(super) fn recommend(rows: &[Row]) -> Collectives {
    rows.iter().filter(|row| row.is_recommended()).map(|row| row.collective).collect()
}

impl Report {
    pub(super) fn text(&self) -> String {
        let Self { library, ranks, nodes, recommended, .. } = self;
        let mut lines = vec![format!("{library}: {ranks} ranks on {nodes} node{}", if *nodes == 1 { "" } else { "s" })];
        if self.collectives.is_empty() {
            lines.push("Nothing can be accelerated: no two ranks share a node, or there is no shared memory.".into());
        } else {
            lines.push(
                "Each figure is the library's time divided by the accelerated time, so above 1 is a gain.".into(),
            );
            let sizes = String::from_iter(SIZES.map(|bytes| format!("{:>8}", size_name(bytes))));
            lines.push(format!("\n{:<11}{sizes}{:>8}   Of copying speed, from 1 MiB", "", "Mean"));
            lines.extend(self.collectives.iter().map(Row::line));
        }
        lines.push(format!("\nRecommended: {VARIABLE}={recommended}"));
        lines.join("\n")
    }
}

#[test]
fn a_collective_is_recommended_if_it_gains_and_nowhere_loses() {
    let row = |collective, ratios: [f64; 2]| {
        let cell =
            |ratio| Cell { bytes: 8, plain_seconds: ratio, accelerated_seconds: 1.0, ratio, share_of_copying: None };
        Row::new(collective, ratios.map(cell).into())
    };
    let rows = [
        row(Collective::Allreduce, [4.0, 0.97]),
        row(Collective::Reduce, [9.0, 0.7]),
        row(Collective::Broadcast, [1.02, 1.01]),
        row(Collective::Barrier, [2.0, 2.0]),
    ];
    assert_eq!(recommend(&rows).to_string(), "allreduce,barrier");
    assert_eq!(recommend(&rows[1..3]).to_string(), "0");
    assert_eq!(recommend(&Collective::ALL.map(|collective| row(collective, [2.0, 1.0]))).to_string(), "1");
}
