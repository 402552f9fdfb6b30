//! The hosts that a job runs on, and what is amiss with them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::super::error::Result;
use crate::base::system;
use crate::comm::Communicator;
use crate::library;
use crate::rte::{Runtime, parse_cpus};

/// Less free shared memory than this gets a warning, since libraries keep their own buffers there too.
const LITTLE_SHARED_MEMORY: u64 = 256 << 20;

#[derive(Deserialize, Serialize)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) library: String,
    pub(super) free_shared_bytes: Option<u64>,
    pub(super) ranks: Vec<Rank>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Rank {
    pub(super) rank: i32,
    pub(super) cpus: Option<String>,
    pub(super) bound: bool,
}

/// Collective. Every rank gets all the hosts, and the first is that of rank 0.
pub(super) fn gather(world: &Communicator, runtime: &Runtime, node: &Communicator) -> Result<Vec<Host>> {
    let info = runtime.info();
    let this_rank = Rank { rank: world.rank(), cpus: info.cpuset.clone(), bound: info.is_bound };
    let ranks = node.gather_values(&this_rank, 0)?;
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
    Ok(world.allgather_values(&host)?.into_iter().flatten().collect())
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
    let lists = ranks.iter().filter_map(|rank| parse_cpus(rank.cpus.as_ref()?));
    lists.flatten().collect::<HashSet<_>>().len()
}
