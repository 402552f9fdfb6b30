//! What Slurm tells a process through its environment. Outside a Slurm job every answer is `None`.
//!
//! These functions only read variables. They make no MPI call, and work without the `mpi` feature.

use std::env;

use super::launchers;

/// The first of these variables that is not blank.
pub(crate) fn text(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| Some(env::var(name).ok()?.trim().to_owned())).find(|value| !value.is_empty())
}

fn number(names: &[&str]) -> Option<i32> {
    text(names)?.parse().ok()
}

/// Whether this process is part of a Slurm job.
pub fn is_slurm_job() -> bool {
    job_id().is_some()
}

/// The job's id.
pub fn job_id() -> Option<String> {
    text(&["SLURM_JOB_ID"])
}

/// This task's number on its node.
pub fn local_rank() -> Option<i32> {
    number(&[launchers::SLURM.node_rank?])
}

/// The number of tasks on this node.
pub fn local_size() -> Option<i32> {
    let node = number(&["SLURM_NODEID"]).unwrap_or(0);
    let placed = text(&["SLURM_TASKS_PER_NODE"]).and_then(|list| tasks_on_node(&list, node));
    // The second variable is only what the job asked for, and a node may have got fewer.
    placed.or_else(|| number(&["SLURM_NTASKS_PER_NODE"]))
}

/// The number of nodes in the job.
pub fn num_nodes() -> Option<i32> {
    number(&["SLURM_NNODES", "SLURM_JOB_NUM_NODES"])
}

/// The number of CPUs that each task was given.
pub fn cpus_per_task() -> Option<i32> {
    number(&["SLURM_CPUS_PER_TASK"])
}

/// This node's name.
pub fn node_name() -> Option<String> {
    text(&["SLURM_NODENAME", "SLURMD_NODENAME"])
}

/// The job's nodes in Slurm's short form, like `compute-[01-04]`.
pub fn node_list() -> Option<String> {
    text(&["SLURM_NODELIST", "SLURM_JOB_NODELIST"])
}

/// Looks a node up in a list like `4(x2),3`: two nodes with four tasks, then one with three.
pub(crate) fn tasks_on_node(list: &str, node: i32) -> Option<i32> {
    let mut nodes_before = u32::try_from(node).ok()?;
    for entry in list.split(',') {
        let (tasks, nodes) = entry.trim().trim_end_matches(')').split_once("(x").unwrap_or((entry.trim(), "1"));
        match nodes_before.checked_sub(nodes.parse().ok()?) {
            Some(rest) => nodes_before = rest,
            None => return tasks.parse().ok().filter(|tasks| *tasks >= 0),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_node_finds_its_own_count_in_an_uneven_list() {
        let counts = [-1, 0, 1, 2, 3, 4].map(|node| super::tasks_on_node("4(x2), 3,1", node));
        assert_eq!(counts, [None, Some(4), Some(4), Some(3), Some(1), None]);
        assert_eq!(super::tasks_on_node("4(xmany)", 0), None);
    }
}
