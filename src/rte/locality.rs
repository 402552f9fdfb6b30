//! How near two processes are, by Linux's topology files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{ProcessInfo, gather_texts, parse_list};
use crate::{Communicator, Result};

const CPUS: &str = "/sys/devices/system/cpu";

/// What a process shares with the one that asks. Within a node that is known only if both are bound. A process that
/// is bound to several processors shares what any of them does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Locality {
    /// Whether they can share memory, whatever their hosts are named.
    pub same_node: bool,
    /// A NUMA node.
    pub same_numa_node: Option<bool>,
    /// A socket.
    pub same_socket: Option<bool>,
    /// A cache of any level.
    pub same_cache: Option<bool>,
    /// A core.
    pub same_core: Option<bool>,
}

type Cpus = BTreeSet<u32>;

/// Far more than Linux allows.
const MOST_CPUS: u32 = 1 << 16;

pub(crate) fn parse_cpus(list: &str) -> Option<Cpus> {
    let ranges = parse_list(list).filter(|ranges| ranges.iter().all(|range| *range.end() < MOST_CPUS))?;
    Some(ranges.into_iter().flatten().collect())
}

fn read(file: impl AsRef<Path>) -> Option<Cpus> {
    parse_cpus(&fs::read_to_string(file).ok()?)
}

pub(super) fn leaves_some_out(cpuset: &str) -> bool {
    parse_cpus(cpuset).zip(read(Path::new(CPUS).join("online"))).is_some_and(|(allowed, all)| !all.is_subset(&allowed))
}

/// The processors that share a NUMA node, a socket, a cache and a core with any of `own`.
fn surroundings(root: &Path, own: &Cpus) -> [Option<Cpus>; 4] {
    let levels = [
        ("", "node", "cpulist"),
        ("", "topology", "core_siblings_list"),
        ("cache", "index", "shared_cpu_list"),
        ("", "topology", "thread_siblings_list"),
    ];
    levels.map(|(parent, prefix, file)| {
        let entries = own
            .iter()
            .filter_map(|cpu| fs::read_dir(root.join(format!("cpu{cpu}")).join(parent)).ok())
            .flatten()
            .flatten();
        let files = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join(file));
        files.filter_map(read).reduce(|all, more| &all | &more)
    })
}

impl Locality {
    fn new(same_node: bool, [same_numa_node, same_socket, same_cache, same_core]: [Option<bool>; 4]) -> Self {
        Self { same_node, same_numa_node, same_socket, same_cache, same_core }
    }

    fn within_a_node(surroundings: &[Option<Cpus>; 4], theirs: Option<&Cpus>) -> Self {
        Self::new(true, surroundings.each_ref().map(|near| Some(!near.as_ref()?.is_disjoint(theirs?))))
    }
}

/// One for each rank of `comm`. Collective.
pub(super) fn of_peers(comm: &Communicator, node: &Communicator, info: &ProcessInfo) -> Result<Vec<Locality>> {
    let binding = info.cpuset.as_deref().filter(|_| info.is_bound).unwrap_or_default();
    let near = surroundings(Path::new(CPUS), &parse_cpus(binding).unwrap_or_default());
    let mut ranks = vec![0; node.size() as usize];
    node.allgather(&[comm.rank() as usize], &mut ranks)?;
    let mut all = vec![Locality::new(false, [Some(false); 4]); comm.size() as usize];
    for (rank, binding) in ranks.into_iter().zip(gather_texts(node, binding)?) {
        all[rank] = Locality::within_a_node(&near, parse_cpus(&binding).as_ref());
    }
    Ok(all)
}

#[test]
fn each_level_is_read_from_its_own_files() {
    let root = tempfile::tempdir().unwrap();
    let lists = [
        ("topology/thread_siblings_list", "0,16"),
        ("cache/index0/shared_cpu_list", "0,16"),
        ("cache/index3/shared_cpu_list", "0-1,16-17"),
        ("node0/cpulist", "0-3,16-19"),
        ("topology/core_siblings_list", "0-7,16-23"),
    ];
    for (file, list) in lists {
        let path = root.path().join("cpu0").join(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, format!("{list}\n"))).unwrap();
    }
    let near = surroundings(root.path(), &[0].into());
    let shared = ["16", "17", "3,9", "4-5", "8"].map(|theirs| {
        let it = Locality::within_a_node(&near, parse_cpus(theirs).as_ref());
        [it.same_socket, it.same_numa_node, it.same_cache, it.same_core].map(|level| u8::from(level.unwrap()))
    });
    assert_eq!(shared, [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]);
}
