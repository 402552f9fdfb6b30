//! The table of what libraries get wrong.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::identity::{Vendor, loaded};
use super::releases::may_be;
use super::self_tests;
use crate::api;

/// The variable in which a user names further defects of the loaded library.
pub(crate) const VARIABLE: &str = "COBRE_MPI_DEFECTS";

/// How to tell whether the loaded library has a defect.
enum Sign {
    Always,
    /// The releases that have it, as [`may_be`] takes them.
    Versions(&'static [(Vendor, &'static str)]),
    /// A local test that returns whether the library got it wrong.
    SelfTest(unsafe fn() -> bool),
}

/// One row of the table.
struct Entry {
    symptom: &'static str,
    remedy: &'static str,
    sign: Sign,
    /// Whether the loaded library is taken to have the defect. It is set when MPI is initialised.
    is_present: AtomicBool,
    /// Whether [`VARIABLE`] names the defect.
    is_named: AtomicBool,
}

macro_rules! defects {
    ($($name:ident { symptom: $symptom:literal, remedy: $remedy:literal, sign: $sign:expr, })*) => {
        /// Something that an MPI library is known to get wrong. Its methods make no MPI call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Defect {
            $(#[doc = $symptom] #[doc = ""] #[doc = $remedy] $name,)*
        }

        impl Defect {
            /// Every known defect.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            #[inline]
            fn entry(self) -> &'static Entry {
                match self {
                    $(Self::$name => {
                        static ENTRY: Entry = Entry {
                            symptom: $symptom,
                            remedy: $remedy,
                            sign: $sign,
                            is_present: AtomicBool::new(false),
                            is_named: AtomicBool::new(false),
                        };
                        &ENTRY
                    })*
                }
            }
        }
    };
}

defects! {
    UnsignedMinMax {
        symptom: "`MPI_MAX` and `MPI_MIN` compare unsigned integers as if they were signed.",
        remedy: "Operations of our own take their place for unsigned types.",
        sign: Sign::SelfTest(self_tests::unsigned_compares_as_signed),
    }
    EmptyBufferAddress {
        symptom: "An empty byte slice points at address 1, which is taken for `MPI_IN_PLACE`.",
        remedy: "Empty buffers are given real addresses, on every library.",
        sign: Sign::SelfTest(|| api::MPI_IN_PLACE.addr() == 1),
    }
    LoneAllgatherv {
        symptom: "On a communicator of one rank, `MPI_Allgatherv` ignores the displacement.",
        remedy: "The displacement is added to the buffer's address, on every library.",
        sign: Sign::Versions(&[(Vendor::Mpich, "~4.0")]),
    }
    InPlaceReduce {
        symptom: "An in-place `MPI_Reduce` of more than 2 KiB to a root other than 0 crashes.",
        remedy: "The root sends from a copy.",
        sign: Sign::Versions(&[(Vendor::Mpich, "<4.1.3")]),
    }
    ReduceBeyondRoot {
        symptom: "Between hosts, `MPI_Reduce` writes to the receive buffer of a rank that is not the root.",
        remedy: "Those ranks give it a spare buffer.",
        sign: Sign::Versions(&[(Vendor::Intel, "*")]),
    }
    EmptyAllreduce {
        symptom: "An `MPI_Allreduce` of no elements aborts if its operation is not commutative.",
        remedy: "A predefined operation stands in for a user's.",
        sign: Sign::Versions(&[(Vendor::Mvapich, "*")]),
    }
    FewElementAllreduce {
        symptom: "On 33 to 64 ranks or nodes, an `MPI_Allreduce` of 128 bytes or more aborts if it has too few elements.",
        remedy: "The operation is passed as a user's. From 512 nodes, pad a call of 4 KiB or more to an element for each.",
        // It comes from the table of algorithms, which MVAPICH's relatives and its earlier series do not share.
        sign: Sign::SelfTest(|| loaded().vendor() == Vendor::Mvapich && loaded().version().major >= 4),
    }
    PersistentGather {
        symptom: "A persistent gather or allgather sends what its buffer held when it was made.",
        remedy: "Each round makes the nonblocking call.",
        sign: Sign::Versions(&[(Vendor::Mpich, "<5.0"), (Vendor::Intel, "*")]),
    }
    PersistentScatter {
        symptom: "A persistent scatter gives old data, or hangs.",
        remedy: "Each round makes the nonblocking call.",
        sign: Sign::Versions(&[
            (Vendor::Mpich, "<5.0"),
            (Vendor::Intel, "*"),
            (Vendor::Mvapich, "*"),
        ]),
    }
    PersistentOrder {
        symptom: "Persistent collectives that ranks start in different orders get each other's data.",
        remedy: "Each round of any collective makes the nonblocking call.",
        sign: Sign::Versions(&[(Vendor::Intel, "*")]),
    }
    NullPeerRequest {
        symptom: "A request to `MPI_PROC_NULL` reports a message from rank 0, or crashes when cancelled or remade.",
        remedy: "No such request is made, on any library.",
        sign: Sign::Versions(&[(Vendor::Mpich, "<4.1.3"), (Vendor::Intel, "<=2021.11")]),
    }
    PersistentLeak {
        symptom: "Each persistent collective that is made and freed leaks memory.",
        remedy: "None: make a plan once, and reuse it.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "*")]),
    }
    LargeStarted {
        symptom: "Above 2 GiB, `MPI_Ibcast`, `MPI_Iallgatherv` and in-place `MPI_Ialltoall` fail, even as `_c` calls.",
        remedy: "Only blocking calls use large counts. Else a broadcast goes in pieces, an alltoall from a copy.",
        sign: Sign::Versions(&[(Vendor::Mpich, "<5.0"), (Vendor::Intel, "*")]),
    }
    StartedAlltoallv {
        symptom: "`MPI_Ialltoallv` is reported to go wrong with some datatypes.",
        remedy: "A dense halo exchange moves its elements as bytes.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "<4.1")]),
    }
    RepeatedNeighbor {
        symptom: "Where a periodic dimension has one or two ranks, a neighbourhood alltoall mixes up the two sides.",
        remedy: "On such a grid it is an `MPI_Alltoallw` with one message for each neighbour.",
        sign: Sign::Versions(&[
            (Vendor::Mpich, "<5.0.2"),
            (Vendor::OpenMpi, "*"),
            (Vendor::Intel, "*"),
            (Vendor::Mvapich, "*"),
        ]),
    }
    NeighborDegrees {
        symptom: "`MPI_Neighbor_alltoallw` takes the number of sources for that of destinations, and reads past its arrays.",
        remedy: "`MPI_Alltoallw` takes its place.",
        sign: Sign::Versions(&[(Vendor::Mpich, "~4.0"), (Vendor::Intel, "=2021.4")]),
    }
    TypesPastTheEnd {
        symptom: "On a grid or a graph, `MPI_Ialltoallw` reads a datatype for each neighbour, even if there are fewer ranks.",
        remedy: "The arrays are padded, on every library.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "<5.0"), (Vendor::Intel, "=2021.4")]),
    }
    GroupTagClash {
        symptom: "`MPI_Comm_create_group` hangs if a message or a receive between the members matches its tag.",
        remedy: "The members join through intercommunicators, with a tag that no receive of a program can match.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "*")]),
    }
    FinalizeOverTcp {
        symptom: "`MPI_Finalize` hangs if hosts talk over TCP.",
        remedy: "A rank waits in the launcher's barrier before it closes its connections, as in later releases.",
        sign: Sign::SelfTest(self_tests::closes_connections_before_its_barrier),
    }
    UnreceivedMessage {
        symptom: "If a message was never received, `MPI_Finalize` fails, and the launcher kills the other ranks.",
        remedy: "Such messages are received and dropped during `MPI_Finalize`.",
        sign: Sign::Versions(&[(Vendor::Mpich, ">=4.1"), (Vendor::Mvapich, "*")]),
    }
    ImpossibleWindow {
        symptom: "A shared window that memory cannot back hangs, or succeeds and later gives a bus error.",
        remedy: "The ranks check the size together beforehand, and touch every page, on every library.",
        sign: Sign::Always,
    }
    TruncationOverrun {
        symptom: "A long message or broadcast into a shorter buffer is written past the buffer's end.",
        remedy: "Initialising sets pml_ob1_max_rdma_per_request to 0. Do the same where other code initialises MPI.",
        sign: Sign::SelfTest(self_tests::writes_past_a_short_buffer),
    }
    NarrowSumSaturates {
        symptom: "A sum of 8-bit or 16-bit integers that overflows may saturate instead of wrapping.",
        remedy: "An operation of our own takes its place.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, ">=4.1")]),
    }
    PersistentSsend {
        symptom: "A persistent synchronous send completes before its receive has begun.",
        remedy: "Each round makes the nonblocking call.",
        sign: Sign::Versions(&[(Vendor::Mpich, ">=4.1, <4.1.3")]),
    }
    EmptyReceive {
        symptom: "A message to a receive that has no room hangs, crashes or is lost, instead of being a truncation error.",
        remedy: "A blocking receive looks at the message first. Any other gets one spare byte.",
        sign: Sign::SelfTest(|| loaded().description().contains("ch3:") || may_be(&[(Vendor::Intel, "*")])),
    }
    SilentTruncation {
        symptom: "A long message that is arriving as its receive begins is cut to fit, with no error.",
        remedy: "Every receive offers the library more room than it has, so that the status shows a message that is too long.",
        // The remedy has a datatype that the standard forbids, so it is not for a library that may be any other.
        sign: Sign::SelfTest(|| loaded().vendor() == Vendor::Intel),
    }
    PartialElement {
        symptom: "A message that ends in a part of the receive's last element aborts the job.",
        remedy: "Messages are received as bytes.",
        sign: Sign::Versions(&[(Vendor::Mpich, ">=4.0, <5.0"), (Vendor::Mvapich, "*")]),
    }
    WildcardCancel {
        symptom: "Cancelling a receive from any source loses a message that is coming from another node.",
        remedy: "In a job on several nodes, such a receive is posted only once a probe has found its message.",
        sign: Sign::Versions(&[(Vendor::Mpich, ">=4.1"), (Vendor::Mvapich, "*")]),
    }
    CompareAndSwapCrash {
        symptom: "On one node, a 64-bit `MPI_Compare_and_swap` in a window of `MPI_Win_allocate` crashes.",
        remedy: "On one node a window is a shared one, on every library. If that is switched off, the call is refused.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "<5.0")]),
    }
    UnalignedWindow {
        symptom: "A window's memory is aligned to only 8 bytes.",
        remedy: "A part is moved up until it is aligned for its elements, on every library.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "<5.0")]),
    }
    MisplacedWindow {
        symptom: "If `MPI_Win_create` gets an address that is no multiple of 16, a get reads from the wrong place.",
        remedy: "The library allocates every window's memory, on every library.",
        sign: Sign::Versions(&[(Vendor::Mpich, "~4.0")]),
    }
    PassiveNeedsTarget {
        symptom: "Even within a node, a passive one-sided operation waits until its target calls MPI.",
        remedy: "On one node, puts, gets, counters and mutexes need no MPI. A window's atomic operations still wait.",
        sign: Sign::SelfTest(|| loaded().description().contains("ch4:ucx") && may_be(&[(Vendor::Mpich, "<4.2")])),
    }
    ShortAccumulate {
        symptom: "Between nodes, short accumulates are wrong if logical, bitwise, or an unsigned minimum or maximum.",
        remedy: "The origin combines the elements itself, under a lock.",
        sign: Sign::Versions(&[(Vendor::OpenMpi, "*")]),
    }
    DisconnectAfterProbe {
        symptom: "`MPI_Comm_disconnect` hangs if a matched probe has found a message that came through libfabric.",
        remedy: "`MPI_Comm_free` takes its place.",
        sign: Sign::Versions(&[(Vendor::Intel, "*")]),
    }
    SpawnFails {
        symptom: "`MPI_Comm_spawn` fails or crashes, because of the transport that the library uses.",
        remedy: "Spawning gives `NotSupported`, and does not reach the library.",
        sign: Sign::SelfTest(self_tests::cannot_spawn),
    }
}

impl Defect {
    /// What goes wrong in a C program.
    pub fn symptom(self) -> &'static str {
        self.entry().symptom
    }

    /// What this crate does about the defect, or what its user must do.
    pub fn remedy(self) -> &'static str {
        self.entry().remedy
    }

    /// Whether the loaded library is taken to have the defect. Before MPI is initialised, the answer is no.
    #[inline]
    pub fn is_present(self) -> bool {
        self.entry().is_present.load(Relaxed)
    }
}

/// Has the library be taken to have each defect that [`VARIABLE`] names. An error says which name is unknown.
pub(crate) fn assume_named_defects() -> Result<(), String> {
    let list = env::var_os(VARIABLE).unwrap_or_default();
    for name in list.to_string_lossy().split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let Some(defect) = Defect::ALL.iter().find(|defect| format!("{defect:?}").eq_ignore_ascii_case(name)) else {
            return Err(format!("\"{name:.60}\" is none of {:?}", Defect::ALL));
        };
        defect.entry().is_named.store(true, Relaxed);
    }
    Ok(())
}

/// Whether a persistent procedure, given by its C name, is right if the library has it.
pub(crate) fn trusts_persistent(procedure: &str) -> bool {
    match procedure.trim_end_matches("_c") {
        "MPI_Send_init" | "MPI_Recv_init" => true,
        "MPI_Ssend_init" => !Defect::PersistentSsend.is_present(),
        _ if Defect::PersistentOrder.is_present() => false,
        "MPI_Gather_init" | "MPI_Allgather_init" => !Defect::PersistentGather.is_present(),
        "MPI_Scatter_init" => !Defect::PersistentScatter.is_present(),
        _ => true,
    }
}

/// Finds out which defects the loaded library has.
///
/// # Safety
/// MPI is initialised, and this thread may call it.
pub(crate) unsafe fn find_defects() {
    for defect in Defect::ALL {
        let entry = defect.entry();
        let shows_its_sign = || match entry.sign {
            Sign::Always => true,
            Sign::Versions(ranges) => may_be(ranges),
            // SAFETY: a self-test asks only what this function does.
            Sign::SelfTest(test) => unsafe { test() },
        };
        entry.is_present.store(entry.is_named.load(Relaxed) || shows_its_sign(), Relaxed);
    }
}
