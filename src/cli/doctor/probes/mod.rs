//! The C calls that show each defect, on two ranks. All are correct MPI, except the truncation.
//!
//! Some have no probe: `LargeStarted` needs gigabytes, `FinalizeOverTcp` and `UnreceivedMessage` show only as the job
//! ends, `WildcardCancel` and `ReduceBeyondRoot` need several nodes, `SilentTruncation` needs a race, `ImpossibleWindow`
//! can leave a huge file behind, `FewElementAllreduce` needs 33 ranks, and no input is known for `StartedAlltoallv`.

mod common;
mod messages;
mod spawn;
mod windows;

use std::ffi::c_int;

pub(super) use spawn::run_spawned;

use self::common::Verdict;
use crate::api::MPI_Comm;
use crate::library::Defect;

pub(super) struct Probe {
    pub(super) defect: Defect,
    /// Whether the remedy is taken only on libraries that are known to need it.
    pub(super) must_be_assumed: bool,
    /// Takes a communicator and this process's rank in it. An error or a crash is as wrong as a wrong answer.
    ///
    /// MPI must be running on this thread, and both ranks must call it with a new communicator of two.
    pub(super) goes_wrong: unsafe fn(MPI_Comm, c_int) -> Verdict,
}

/// Those that may crash or hang come last, since a new job must then be started.
pub(super) const PROBES: &[Probe] = &[
    Probe { defect: Defect::UnsignedMinMax, must_be_assumed: true, goes_wrong: messages::unsigned_min_max },
    Probe { defect: Defect::EmptyBufferAddress, must_be_assumed: false, goes_wrong: messages::empty_buffer_address },
    Probe { defect: Defect::LoneAllgatherv, must_be_assumed: false, goes_wrong: messages::lone_allgatherv },
    Probe { defect: Defect::EmptyAllreduce, must_be_assumed: true, goes_wrong: messages::empty_allreduce },
    Probe { defect: Defect::NarrowSumSaturates, must_be_assumed: true, goes_wrong: messages::narrow_sum_saturates },
    Probe { defect: Defect::NullPeerRequest, must_be_assumed: false, goes_wrong: messages::null_peer_request },
    Probe { defect: Defect::TruncationOverrun, must_be_assumed: false, goes_wrong: messages::truncation_overrun },
    Probe { defect: Defect::RepeatedNeighbor, must_be_assumed: true, goes_wrong: messages::repeated_neighbor },
    Probe { defect: Defect::UnalignedWindow, must_be_assumed: false, goes_wrong: windows::unaligned },
    Probe { defect: Defect::MisplacedWindow, must_be_assumed: false, goes_wrong: windows::misplaced },
    Probe { defect: Defect::PassiveNeedsTarget, must_be_assumed: false, goes_wrong: windows::passive_needs_target },
    Probe { defect: Defect::ShortAccumulate, must_be_assumed: true, goes_wrong: windows::short_accumulate },
    Probe { defect: Defect::PersistentLeak, must_be_assumed: false, goes_wrong: messages::persistent_leak },
    Probe { defect: Defect::PersistentGather, must_be_assumed: true, goes_wrong: messages::persistent_gather },
    Probe { defect: Defect::PersistentScatter, must_be_assumed: true, goes_wrong: messages::persistent_scatter },
    Probe { defect: Defect::PersistentOrder, must_be_assumed: true, goes_wrong: messages::persistent_order },
    Probe { defect: Defect::PersistentSsend, must_be_assumed: true, goes_wrong: messages::persistent_ssend },
    Probe { defect: Defect::InPlaceReduce, must_be_assumed: true, goes_wrong: messages::in_place_reduce },
    Probe { defect: Defect::NeighborDegrees, must_be_assumed: true, goes_wrong: messages::neighbor_degrees },
    Probe { defect: Defect::TypesPastTheEnd, must_be_assumed: false, goes_wrong: messages::types_past_the_end },
    Probe { defect: Defect::GroupTagClash, must_be_assumed: false, goes_wrong: messages::group_tag_clash },
    Probe { defect: Defect::EmptyReceive, must_be_assumed: true, goes_wrong: messages::empty_receive },
    Probe { defect: Defect::PartialElement, must_be_assumed: true, goes_wrong: messages::partial_element },
    Probe { defect: Defect::CompareAndSwapCrash, must_be_assumed: true, goes_wrong: windows::compare_and_swap_crash },
    Probe { defect: Defect::DisconnectAfterProbe, must_be_assumed: true, goes_wrong: spawn::disconnect_after_probe },
    Probe { defect: Defect::SpawnFails, must_be_assumed: false, goes_wrong: spawn::fails },
];
