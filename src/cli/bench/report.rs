//! What `cobre-mpi bench` has measured, as JSON and as tables, and the setting that follows from it.

use super::case::SIZES;
use crate::base::json;
use crate::comm::acceleration::{Collective, Collectives, VARIABLE};

/// A collective is recommended if it gains this much on the whole, and at no size loses more than timings vary.
const LEAST_MEAN: f64 = 1.05;
const LEAST_RATIO: f64 = 0.9;

pub(super) struct Report {
    pub(super) library: String,
    pub(super) ranks: i32,
    pub(super) nodes: i32,
    pub(super) is_accelerated: bool,
    pub(super) collectives: Vec<Row>,
    /// The value for the variable.
    pub(super) recommended: String,
}

json::for_struct!(Report { library, ranks, nodes, collectives, recommended });

pub(super) struct Row {
    name: &'static str,
    collective: Option<Collective>,
    default_geometric_mean: f64,
    geometric_mean: f64,
    sizes: Vec<Cell>,
}

json::for_struct!(Row { name, default_geometric_mean, geometric_mean, sizes });

#[derive(Default)]
pub(super) struct Cell {
    pub(super) bytes: usize,
    pub(super) plain_seconds: f64,
    pub(super) default_seconds: f64,
    pub(super) accelerated_seconds: f64,
    pub(super) default_ratio: f64,
    pub(super) ratio: f64,
    /// For a long message, how fast a rank's result arrives, as a share of how fast that rank can copy memory.
    pub(super) share_of_copying: Option<f64>,
}

json::for_struct!(Cell {
    bytes,
    plain_seconds,
    default_seconds,
    accelerated_seconds,
    default_ratio,
    ratio,
    share_of_copying
});

type Ratio = fn(&Cell) -> f64;

pub(super) fn size_name(bytes: usize) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} kB", bytes as f64 / 1e3),
        _ => format!("{} MB", bytes as f64 / 1e6),
    }
}

fn geometric_mean(cells: &[Cell], ratio: Ratio) -> f64 {
    (cells.iter().map(|cell| ratio(cell).ln()).sum::<f64>() / cells.len() as f64).exp()
}

impl Row {
    pub(super) fn new(name: &'static str, collective: Option<Collective>, sizes: Vec<Cell>) -> Self {
        Self {
            name,
            collective,
            default_geometric_mean: geometric_mean(&sizes, |cell| cell.default_ratio),
            geometric_mean: geometric_mean(&sizes, |cell| cell.ratio),
            sizes,
        }
    }

    fn is_recommended(&self) -> bool {
        self.geometric_mean >= LEAST_MEAN && self.sizes.iter().all(|cell| cell.ratio >= LEAST_RATIO)
    }

    /// A size that was left out has a dash. A barrier, which has no size, has only its mean.
    fn line(&self, ratio: Ratio) -> String {
        let mut line = format!("{:<26}", self.name);
        for bytes in SIZES {
            let cell = self.sizes.iter().find(|cell| cell.bytes == bytes);
            line += &format!("{:>8}", cell.map_or("-".into(), |cell| format!("{:.2}", ratio(cell))));
        }
        format!("{line}{:>8.2}", geometric_mean(&self.sizes, ratio))
    }
}

pub(super) fn recommend(rows: &[Row]) -> Collectives {
    rows.iter().filter(|row| row.is_recommended()).filter_map(|row| row.collective).collect()
}

impl Report {
    pub(super) fn text(&self) -> String {
        let Self { library, ranks, nodes, recommended, .. } = self;
        let mut lines = vec![format!("{library}: {ranks} ranks on {nodes} node{}", if *nodes == 1 { "" } else { "s" })];
        lines.push("Each figure is the time in C divided by the time in Rust, so above 1 is a gain.".into());
        lines.extend(self.table("By default", |cell| cell.default_ratio));
        if self.is_accelerated {
            lines.extend(self.table("Accelerated", |cell| cell.ratio));
        } else {
            lines.push("\nNothing can be accelerated: no two ranks share a node, or there is no shared memory.".into());
        }
        lines.push(format!("\nRecommended: {VARIABLE}={recommended}"));
        lines.join("\n")
    }

    fn table(&self, title: &str, ratio: Ratio) -> Vec<String> {
        let sizes = String::from_iter(SIZES.map(|bytes| format!("{:>8}", size_name(bytes))));
        let mut lines = vec![format!("\n{title:<26}{sizes}{:>8}", "Mean")];
        lines.extend(self.collectives.iter().map(|row| row.line(ratio)));
        lines
    }
}

#[test]
fn a_collective_is_recommended_if_it_gains_and_nowhere_loses() {
    let row = |collective: Collective, ratios: [f64; 2]| {
        Row::new(collective.name(), Some(collective), ratios.map(|ratio| Cell { ratio, ..Cell::default() }).into())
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
