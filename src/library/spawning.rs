//! Whether the library can spawn processes. Where it cannot, asking it may crash or hang.

use std::env;

use super::defects::Defect;
use super::identity::{Vendor, loaded};
use super::releases::may_be;
use crate::base::launchers;

/// Why the library cannot spawn in this process, and what would help.
pub(crate) fn obstacle_to_spawning() -> Option<&'static str> {
    let vendor = loaded().vendor();
    if vendor == Vendor::BuiltIn {
        return Some("the built-in MPI is for one process. To spawn, install an MPI library");
    }
    if Defect::SpawnFails.is_present() {
        return Some(match vendor {
            Vendor::Intel => "Intel MPI cannot spawn with I_MPI_FABRICS=shm. Use shm:ofi",
            _ => "this library cannot spawn with the transport that it was built for",
        });
    }
    if vendor == Vendor::OpenMpi && has_no_network(&setting("OMPI_MCA_pml"), &setting("OMPI_MCA_btl")) {
        return Some("Open MPI reaches spawned ranks only through a network, and OMPI_MCA_btl allows none. Allow tcp");
    }
    let starts_its_own_launcher = vendor == Vendor::OpenMpi && loaded().version().major < 5;
    if !*launchers::WAS_LAUNCHED && !starts_its_own_launcher {
        return Some("only a launcher can spawn. Start this program with `mpiexec -n 1`");
    }
    None
}

/// The hint that lets there be more processes than cores. Other launchers always do, but Open MPI's ends the job.
pub(crate) fn hint_to_oversubscribe() -> Option<(&'static str, &'static str)> {
    if loaded().vendor() == Vendor::OpenMpi { Some(("map_by", "slot:OVERSUBSCRIBE")) } else { None }
}

/// Whether the launcher takes spawned processes for a job of their own. They then lack the variables of `mpiexec -x`, and
/// neither side is ended when the other fails.
pub(crate) fn spawns_separate_jobs() -> bool {
    loaded().vendor() == Vendor::OpenMpi && may_be(&[(Vendor::OpenMpi, ">=5.0")])
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Takes Open MPI's two lists of components. One that starts with `^` names those that are left out.
fn has_no_network(pml: &str, btl: &str) -> bool {
    let names = |list: &str, component| list.trim_start_matches('^').split(',').any(|name| name.trim() == component);
    let allows = |list: &str, component| list.is_empty() || list.starts_with('^') != names(list, component);
    let asks_for_another_pml = !pml.starts_with('^') && (names(pml, "ucx") || names(pml, "cm"));
    !asks_for_another_pml && !["tcp", "ofi", "uct", "openib", "usnic"].iter().any(|network| allows(btl, network))
}

#[test]
fn open_mpi_has_no_network_only_if_its_settings_leave_out_every_one() {
    assert!(has_no_network("", "self,vader"));
    assert!(has_no_network("ob1", "^tcp,openib,ofi,uct,usnic"));
    assert!(!has_no_network("", ""));
    assert!(!has_no_network("ob1", "self, tcp"));
    assert!(!has_no_network("ob1", "^openib"));
    assert!(!has_no_network("ucx", "self"));
}
