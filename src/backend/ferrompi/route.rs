//! The routes for small reductions, and how the ranks agree on one.

use std::sync::{Mutex, PoisonError};
use std::{env, fmt};

use bytemuck::cast_slice;

use crate::backend::communicator::{CommData, ReduceOp};
use crate::base::element::DatatypeTag;
use crate::comm::Communicator;
use crate::comm::acceleration::{self, Collective, Collectives};
use crate::data::{self, WithoutC};
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::ops::Allreduce;
use crate::request::Plan;
use crate::rma::shared::SharedWindow;

const VARIABLE: &str = "COBRE_MPI_ALLREDUCE";
/// The length of Cobre's statistics, which the persistent route is made for.
const PERSISTENT_LEN: usize = 4;

/// How a [`FerrompiBackend`](super::FerrompiBackend) carries out its reductions.
///
/// The environment variable `COBRE_MPI_ALLREDUCE` chooses a route. A route displays as the name that the variable
/// takes. Unless `persistent` or `blocking` is asked for, the backend's collectives are
/// [accelerated](Communicator::accelerated), on several nodes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AllreduceRoute {
    /// Reductions go through memory that all ranks share. Values are combined in rank order, so a sum has the same bits
    /// on every library. Ranks that meet in different reductions get an error. So do those that meet in a reduction
    /// and a barrier, unless `COBRE_MPI_ACCELERATE` leaves that out.
    Shared,
    /// A sum of four `f64` restarts one persistent allreduce. Other reductions are as with [`Self::Blocking`].
    Persistent,
    /// Every reduction is an `MPI_Allreduce`. If this route was not asked for, each node may first combine its own
    /// ranks' values.
    Blocking,
}

impl AllreduceRoute {
    const ALL: [Self; 3] = [Self::Shared, Self::Persistent, Self::Blocking];

    fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Persistent => "persistent",
            Self::Blocking => "blocking",
        }
    }

    /// The bit that stands for this route when the ranks combine their requests.
    fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The route that this rank's environment asks for, if any.
    pub(super) fn from_env() -> Result<Option<Self>> {
        let setting = env::var_os(VARIABLE).unwrap_or_default();
        let name = setting.to_string_lossy().trim().to_lowercase();
        if name.is_empty() || name == "auto" {
            return Ok(None);
        }
        match Self::ALL.into_iter().find(|route| route.name() == name) {
            Some(route) => Ok(Some(route)),
            None => {
                Err(bad_setting(format_args!("it is {setting:?}, but must be shared, persistent, blocking or auto")))
            }
        }
    }

    /// The route that any rank asks for, since launchers do not always pass a variable to every node. Collective.
    fn agreed(comm: &Communicator, requested: Result<Option<Self>>) -> Result<Option<Self>> {
        const INVALID: u8 = 1 << 7;
        let own_bits = match &requested {
            Ok(Some(route)) => route.bit(),
            Ok(None) => 0,
            Err(_) => INVALID,
        };
        let all_bits = comm.allreduce_scalar(own_bits, data::ReduceOp::BitwiseOr)?;
        // This rank's own error can be returned only now that the others have heard of it.
        requested?;
        if all_bits & INVALID != 0 {
            return Err(bad_setting("another rank's value names no route"));
        }
        let routes = Vec::from_iter(Self::ALL.into_iter().filter(|route| all_bits & route.bit() != 0));
        match routes[..] {
            [] => Ok(None),
            [route] => Ok(Some(route)),
            [one, other, ..] => Err(bad_setting(format_args!("some ranks ask for {one}, and some for {other}"))),
        }
    }
}

fn bad_setting(problem: impl fmt::Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, VARIABLE, problem)
}

impl fmt::Display for AllreduceRoute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

type PersistentSum = Plan<(Vec<f64>, Vec<f64>)>;

/// An [`AllreduceRoute`], with what it needs to run.
pub(super) enum Route {
    Shared,
    Persistent(Mutex<PersistentSum>),
    Blocking,
}

impl Route {
    /// Gives the route, and `plain` accelerated as the route has it. Collective. All ranks get the same route.
    pub(super) fn open(
        plain: &Communicator,
        on_one_node: bool,
        requested: Result<Option<AllreduceRoute>>,
    ) -> Result<(Self, Communicator)> {
        match AllreduceRoute::agreed(plain, requested)? {
            Some(AllreduceRoute::Persistent) => return Ok((Self::persistent(plain)?, plain.clone())),
            Some(AllreduceRoute::Blocking) => return Ok((Self::Blocking, plain.clone())),
            None | Some(AllreduceRoute::Shared) => {}
        }
        // On one node the default follows the library: if its shared windows are switched off, so is the shared route.
        let may_share = !on_one_node || SharedWindow::<u8>::allocate(plain, 1).is_ok();
        let wanted = acceleration::setting().unwrap_or(if may_share { Collectives::ALL } else { Collectives::NONE });
        let comm = plain.accelerate(wanted)?;
        // One rank needs no memory to take the shared route.
        let accelerated = if comm.size() == 1 { wanted } else { comm.accelerated_collectives() };
        let route = if on_one_node && accelerated.contains(Collective::Allreduce) {
            Self::Shared
        } else if library::persistent_allreduce_pays() {
            Self::persistent(plain)?
        } else {
            Self::Blocking
        };
        Ok((route, comm))
    }

    fn persistent(comm: &Communicator) -> Result<Self> {
        let sums = Allreduce::new(vec![0.0; PERSISTENT_LEN], vec![0.0; PERSISTENT_LEN], data::ReduceOp::Sum);
        Ok(Self::Persistent(Mutex::new(comm.persistent(sums)?)))
    }

    pub(super) fn kind(&self) -> AllreduceRoute {
        match self {
            Self::Shared => AllreduceRoute::Shared,
            Self::Persistent(_) => AllreduceRoute::Persistent,
            Self::Blocking => AllreduceRoute::Blocking,
        }
    }

    /// Reduces `send` into `recv`, or `recv` in place if `send` is `None`.
    #[track_caller]
    #[inline(always)]
    pub(super) fn allreduce<T: CommData>(
        &self,
        comm: &Communicator,
        send: Option<&[T]>,
        recv: &mut [T],
        op: ReduceOp,
    ) -> Result<()> {
        match self {
            Self::Shared | Self::Blocking => blocking(comm, send, recv, op),
            Self::Persistent(plan) => persistent_or_blocking(plan, comm, send, recv, op),
        }
    }
}

#[track_caller]
#[inline(never)]
fn persistent_or_blocking<T: CommData>(
    plan: &Mutex<PersistentSum>,
    comm: &Communicator,
    send: Option<&[T]>,
    recv: &mut [T],
    op: ReduceOp,
) -> Result<()> {
    // Ranks whose arguments differ may take different paths below, so checked mode compares the calls first.
    let _turn = comm.begin_collective("allreduce", |call| {
        call.add(format_args!("{} × {}, {op:?}", recv.len(), format!("{:?}", T::TAG).to_lowercase()))
    })?;
    match send {
        Some(send) if T::TAG == DatatypeTag::F64 && op == ReduceOp::Sum && send.len() == PERSISTENT_LEN => {
            let mut plan = plan.lock().unwrap_or_else(PoisonError::into_inner);
            let (terms, _) = plan.buffers()?;
            terms.copy_from_slice(cast_slice(send));
            let (_, sums) = plan.run()?;
            recv.copy_from_slice(cast_slice(sums));
            Ok(())
        }
        _ => blocking(comm, send, recv, op),
    }
}

#[track_caller]
#[inline(always)]
fn blocking<T: CommData>(comm: &Communicator, send: Option<&[T]>, recv: &mut [T], op: ReduceOp) -> Result<()> {
    let op = WithoutC(match op {
        ReduceOp::Sum => data::ReduceOp::Sum,
        ReduceOp::Min => data::ReduceOp::Min,
        ReduceOp::Max => data::ReduceOp::Max,
        ReduceOp::BitwiseOr => data::ReduceOp::BitwiseOr,
    });
    match send {
        Some(send) => comm.allreduce(send, recv, op),
        None => comm.allreduce_inplace(recv, op),
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(formatter)
    }
}
