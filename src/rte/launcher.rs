//! Which launcher started this process, and what it says about the job.

use std::process;
use std::sync::OnceLock;
use std::time::SystemTime;

use super::name::ProcessName;
use crate::base::launchers;
use crate::base::slurm::{self, text};
use crate::init;

/// The program that started the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Launcher {
    /// The `mpiexec` of Open MPI 4 and earlier.
    Orte,
    /// The `mpiexec` of Open MPI 5.
    Prrte,
    /// The `mpiexec` of Intel MPI.
    IntelHydra,
    /// The `mpiexec` of MPICH and MVAPICH.
    Hydra,
    /// Slurm's `srun`.
    Slurm,
    /// Flux's `flux run`.
    Flux,
}

impl Launcher {
    /// An `mpiexec` or Flux may run under Slurm, and Intel's sets Hydra's variables too, so the order matters.
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        let signs = [
            (Self::Prrte, "PRTE_LAUNCHED"),
            (Self::Orte, "OMPI_MCA_orte_launch"),
            (Self::IntelHydra, "I_MPI_HYDRA_UUID"),
            (Self::Hydra, launchers::HYDRA.rank),
            (Self::Flux, launchers::FLUX.rank),
            (Self::Slurm, "SLURM_STEP_ID"),
        ];
        signs.into_iter().find(|(_, variable)| init::was_given(variable)).map(|(launcher, _)| launcher)
    }

    #[inline]
    fn jobid(self) -> Option<u32> {
        match self {
            Self::Orte => number("OMPI_MCA_ess_base_jobid"),
            Self::Prrte => text(&["PMIX_NAMESPACE"]).as_deref().map(hash),
            Self::IntelHydra => text(&["I_MPI_HYDRA_UUID"]).as_deref().map(hash),
            Self::Hydra | Self::Flux => None,
            Self::Slurm => Some(slurm::job_id()?.parse::<u32>().ok()? << 16 | number("SLURM_STEP_ID")? & 0xFFFF),
        }
    }

    #[inline]
    pub(super) fn node_rank(self) -> Option<usize> {
        match self {
            Self::Orte | Self::Prrte => launchers::OPEN_MPI.read_node_rank(),
            Self::IntelHydra | Self::Hydra => launchers::HYDRA.read_node_rank(),
            Self::Flux => launchers::FLUX.read_node_rank(),
            Self::Slurm => launchers::SLURM.read_node_rank(),
        }
    }

    #[inline]
    pub(super) fn uri(self) -> Option<String> {
        match self {
            Self::Orte => text(&["OMPI_MCA_orte_hnp_uri"]),
            Self::Slurm => Some(format!("{}:{}", text(&["SLURM_SRUN_COMM_HOST"])?, text(&["SLURM_SRUN_COMM_PORT"])?)),
            Self::Prrte | Self::IntelHydra | Self::Hydra | Self::Flux => None,
        }
    }
}

#[inline]
fn number(variable: &str) -> Option<u32> {
    text(&[variable])?.parse().ok()
}

/// FNV-1a, so that programs from different compilers agree.
#[inline]
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// The job id that this process proposes: the launcher's, or else one that is made up once.
#[inline]
pub(super) fn jobid() -> u32 {
    static CHOSEN: OnceLock<u32> = OnceLock::new();
    *CHOSEN.get_or_init(|| {
        let made_up = || hash(&format!("{:?}", (gethostname::gethostname(), process::id(), SystemTime::now())));
        Launcher::detect().and_then(Launcher::jobid).unwrap_or_else(made_up).min(ProcessName::WILDCARD.jobid - 1)
    })
}
