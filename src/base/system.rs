//! What Linux tells about this process and its memory. Elsewhere nothing is known.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// A line of `/proc/self/status`.
pub(crate) fn process_status(name: &str) -> Option<String> {
    field("/proc/self/status".as_ref(), &format!("{name}:"))
}

/// The rest of the line that starts with `label`.
fn field(file: &Path, label: &str) -> Option<String> {
    String::from_utf8_lossy(&fs::read(file).ok()?)
        .lines()
        .find_map(|line| Some(line.strip_prefix(label)?.trim().into()))
}

fn number(file: &Path, label: &str) -> Option<u64> {
    field(file, label)?.split_whitespace().next()?.parse().ok()
}

/// The bytes that `/dev/shm` has room for.
pub(crate) fn free_shared_memory() -> Option<u64> {
    let shm = rustix::fs::statvfs("/dev/shm").ok().filter(|shm| shm.f_blocks > 0)?;
    Some(shm.f_bavail.saturating_mul(shm.f_frsize))
}

/// The bytes that both the node's memory and this process's control groups have room for.
pub(crate) fn free_memory() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        number("/proc/meminfo".as_ref(), "MemAvailable:").map(|kibibytes| kibibytes << 10),
        room_in_control_groups("/sys/fs/cgroup".as_ref(), &groups),
    ];
    limits.into_iter().flatten().min()
}

/// The bytes that this process may still map under `ulimit -v`, if that is set.
pub(crate) fn free_address_space() -> Option<u64> {
    let limit = getrlimit(Resource::As).current?;
    let mapped = number("/proc/self/status".as_ref(), "VmSize:").unwrap_or(0) << 10;
    Some(limit.saturating_sub(mapped))
}

/// The node's memory, in bytes.
pub(crate) fn total_memory() -> Option<u64> {
    number("/proc/meminfo".as_ref(), "MemTotal:").map(|kibibytes| kibibytes << 10)
}

/// Whether a receive's buffer costs nothing where it is not written: no limit counts such pages, and there is no
/// Slingshot card, whose driver may pin all of them.
pub(crate) fn untouched_pages_are_free() -> bool {
    const STRICT: u64 = 2;
    let overcommits = number("/proc/sys/vm/overcommit_memory".as_ref(), "").is_some_and(|mode| mode != STRICT);
    let is_limited = [Resource::As, Resource::Data].into_iter().any(|limit| getrlimit(limit).current.is_some());
    overcommits && !is_limited && !Path::new("/dev/cxi0").exists()
}

/// Slurm and containers limit memory this way, and a process that goes past the limit is killed.
fn room_in_control_groups(mount: &Path, groups: &str) -> Option<u64> {
    groups.lines().filter_map(|line| room_in_hierarchy(mount, line)).min()
}

/// The names under which one version of control groups tells about memory.
struct MemoryFiles {
    limit: &'static str,
    used: &'static str,
    /// What the labels in `memory.stat` start with.
    stat_prefix: &'static str,
}

/// `line` is from `/proc/self/cgroup`. The limit of every enclosing group holds too.
fn room_in_hierarchy(mount: &Path, line: &str) -> Option<u64> {
    let (_, rest) = line.split_once(':')?;
    let (controllers, group) = rest.split_once(":/")?;
    let files = match controllers {
        // Version 2 has one hierarchy, with no name.
        "" => MemoryFiles { limit: "memory.max", used: "memory.current", stat_prefix: "" },
        "memory" => {
            MemoryFiles { limit: "memory.limit_in_bytes", used: "memory.usage_in_bytes", stat_prefix: "total_" }
        }
        _ => return None,
    };
    let hierarchy = mount.join(controllers);
    Path::new(group).ancestors().filter_map(|group| room_in_group(&hierarchy.join(group), &files)).min()
}

/// Cached files count as room, since the kernel drops them before it kills a process.
fn room_in_group(group: &Path, files: &MemoryFiles) -> Option<u64> {
    let mut available = number(&group.join(files.limit), "")?;
    for kind in ["active_file", "inactive_file"] {
        let cached = number(&group.join("memory.stat"), &format!("{}{kind} ", files.stat_prefix));
        available = available.saturating_add(cached.unwrap_or(0));
    }
    Some(available.saturating_sub(number(&group.join(files.used), "")?))
}

#[test]
fn the_tightest_enclosing_control_group_decides_and_cached_files_count_as_room() {
    let mount = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("job/memory.max", "1000\n"),
        ("job/memory.current", "700\n"),
        ("job/memory.stat", "file 500\ninactive_file 20\nactive_file 30\n"),
        ("job/task/memory.max", "max\n"),
        ("job/task/memory.current", "10\n"),
        ("memory/memory.limit_in_bytes", "90\n"),
        ("memory/memory.usage_in_bytes", "50\n"),
        ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 5\n"),
    ] {
        let path = mount.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    let groups = ["0::/job/task\n", "5:cpu:/job\n4:memory:/seen/from/outside\n0::/\n", "0::/other\n"];
    assert_eq!(groups.map(|groups| room_in_control_groups(mount.path(), groups)), [Some(350), Some(45), None]);
}
