//! How near two processes are, by Linux's topology files.

use std::fs;
use std::path::Path;

use super::gather::from_all_ranks;
use super::range_list;
use crate::base::map::Set;
use crate::comm::Communicator;
use crate::error::Result;

const CPU_DIR: &str = "/sys/devices/system/cpu";

/// What hardware a process shares with the process that asks.
///
/// For two processes on one node, the finer levels are known only if both are bound to processors, and are `None`
/// otherwise. A process that is bound to several processors shares whatever any of them shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Locality {
    /// Whether the processes can share memory, whatever their hosts are named.
    pub same_node: bool,
    /// Whether they share a NUMA node.
    pub same_numa_node: Option<bool>,
    /// Whether they share a socket.
    pub same_socket: Option<bool>,
    /// Whether they share a cache of any level.
    pub same_cache: Option<bool>,
    /// Whether they share a core.
    pub same_core: Option<bool>,
}

type Cpus = Set<u32>;

/// This is far more than Linux allows. It keeps a bad list from taking much memory.
const MAX_CPUS: u32 = 1 << 16;

/// The processors in a list like `0-3,8`, or `None` if the list is malformed.
#[inline]
pub(crate) fn parse_cpus(list: &str) -> Option<Cpus> {
    Some(range_list::parse(list, MAX_CPUS)?.into_iter().flatten().collect())
}

#[inline]
fn read_cpus(file: &Path) -> Option<Cpus> {
    parse_cpus(&fs::read_to_string(file).ok()?)
}

/// Whether `cpuset` lacks some of the processors that are online.
#[inline]
pub(super) fn leaves_some_out(cpuset: &str) -> bool {
    let Some(allowed) = parse_cpus(cpuset) else { return false };
    let Some(online) = read_cpus(&Path::new(CPU_DIR).join("online")) else { return false };
    online.iter().any(|cpu| !allowed.contains(cpu))
}

/// The processors that share each level of the hardware with any of this process's. A level is `None` if no file tells.
struct NearbyCpus {
    numa_node: Option<Cpus>,
    socket: Option<Cpus>,
    cache: Option<Cpus>,
    core: Option<Cpus>,
}

impl NearbyCpus {
    #[inline]
    fn read(root: &Path, own: &Cpus) -> Self {
        Self {
            numa_node: read_union(root, own, "", "node", "cpulist"),
            socket: read_union(root, own, "", "topology", "core_siblings_list"),
            cache: read_union(root, own, "cache", "index", "shared_cpu_list"),
            core: read_union(root, own, "", "topology", "thread_siblings_list"),
        }
    }

    /// The locality of a process on this node that is bound to `theirs`, or is not bound.
    #[inline]
    fn locality_of(&self, theirs: Option<&Cpus>) -> Locality {
        let shares = |nearby: &Option<Cpus>| {
            let nearby = nearby.as_ref()?;
            Some(theirs?.iter().any(|cpu| nearby.contains(cpu)))
        };
        Locality {
            same_node: true,
            same_numa_node: shares(&self.numa_node),
            same_socket: shares(&self.socket),
            same_cache: shares(&self.cache),
            same_core: shares(&self.core),
        }
    }
}

/// The union of the lists in `{root}/cpu{n}/{parent}/{prefix}*/{file}` for each `n` in `own`, if any can be read.
#[inline]
fn read_union(root: &Path, own: &Cpus, parent: &str, prefix: &str, file: &str) -> Option<Cpus> {
    let mut union: Option<Cpus> = None;
    for cpu in own.iter() {
        let Ok(entries) = fs::read_dir(root.join(format!("cpu{cpu}")).join(parent)) else { continue };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix)
                && let Some(cpus) = read_cpus(&entry.path().join(file))
            {
                union.get_or_insert_default().extend(cpus.iter());
            }
        }
    }
    union
}

const ON_ANOTHER_NODE: Locality = Locality {
    same_node: false,
    same_numa_node: Some(false),
    same_socket: Some(false),
    same_cache: Some(false),
    same_core: Some(false),
};

/// The locality of each rank of `comm`. Collective. `binding` lists this process's processors, or is empty.
#[inline]
pub(super) fn of_peers(comm: &Communicator, node: &Communicator, binding: &str) -> Result<Vec<Locality>> {
    let nearby = NearbyCpus::read(Path::new(CPU_DIR), &parse_cpus(binding).unwrap_or_default());
    let mut all = vec![ON_ANOTHER_NODE; comm.size() as usize];
    for (rank, binding) in from_all_ranks(node, &(comm.rank(), binding.to_owned()))? {
        all[rank as usize] = nearby.locality_of(parse_cpus(&binding).as_ref());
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
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{list}\n")).unwrap();
    }
    let nearby = NearbyCpus::read(root.path(), &Cpus::from_iter([0]));
    let shared = ["16", "17", "3,9", "4-5", "8"].map(|theirs| {
        let found = nearby.locality_of(parse_cpus(theirs).as_ref());
        [found.same_socket, found.same_numa_node, found.same_cache, found.same_core]
            .map(|level| u8::from(level.unwrap()))
    });
    assert_eq!(shared, [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]);
}
