//! The hosts that a job runs on, and what is amiss with them.

use super::super::error::Result;
use crate::base::map::Set;
use crate::base::{json, system, wire};
use crate::comm::Communicator;
use crate::library;
use crate::rte::{Runtime, from_all_ranks, parse_cpus};

/// Less free shared memory than this gets a warning, since libraries keep their own buffers there too.
const LITTLE_SHARED_MEMORY: u64 = 256 << 20;

pub(super) struct Host {
    pub(super) name: String,
    pub(super) library: String,
    pub(super) free_shared_bytes: Option<u64>,
    pub(super) ranks: Vec<Rank>,
}

wire::for_struct!(Host { name, library, free_shared_bytes, ranks });
json::for_struct!(Host { name, library, free_shared_bytes, ranks });

pub(super) struct Rank {
    pub(super) rank: i32,
    pub(super) cpus: Option<String>,
    pub(super) bound: bool,
}

wire::for_struct!(Rank { rank, cpus, bound });
json::for_struct!(Rank { rank, cpus, bound });

/// Collective. Every rank gets all the hosts, and the first is that of rank 0.
pub(super) fn gather(world: &Communicator, runtime: &Runtime, node: &Communicator) -> Result<Vec<Host>> {
    let info = runtime.info();
    let this_rank = Rank { rank: world.rank(), cpus: info.cpuset.clone(), bound: info.is_bound };
    let ranks = from_all_ranks(node, &this_rank)?;
    let host = if node.rank() == 0 {
        Some(Host {
            name: info.nodename.clone(),
            library: library::loaded().to_string(),
            free_shared_bytes: [system::free_shared_memory(), system::free_memory()].into_iter().flatten().min(),
            ranks,
        })
    } else {
        None
    };
    Ok(from_all_ranks(world, &host)?.into_iter().flatten().collect())
}

pub(super) fn warnings(hosts: &[Host]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Host { name, library, free_shared_bytes, ranks } in hosts {
        if *library != hosts[0].library {
            warnings.push(format!("{name} loads {library}, but rank 0 loads {}.", hosts[0].library));
        }
        if let Some(bytes) = *free_shared_bytes
            && bytes < LITTLE_SHARED_MEMORY
        {
            let megabytes = bytes / 1_000_000;
            warnings.push(format!("{name} has only {megabytes} MB of shared memory. In Docker, use --shm-size."));
        }
        let cpus = count_cpus(ranks);
        let ranks = ranks.len();
        if cpus > 0 && cpus < ranks {
            warnings.push(format!("{name} runs {ranks} ranks on {cpus} processor(s), which can be very slow."));
        }
    }
    warnings
}

/// How many processors the ranks may use between them, or 0 if that is unknown.
fn count_cpus(ranks: &[Rank]) -> usize {
    let mut all = Set::default();
    for cpus in ranks.iter().filter_map(|rank| parse_cpus(rank.cpus.as_ref()?)) {
        all.extend(cpus.iter());
    }
    all.len()
}
