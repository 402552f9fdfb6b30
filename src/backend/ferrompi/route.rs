//! The routes for small reductions, and how the ranks agree on one.

use std::sync::{Mutex, PoisonError};
use std::{env, fmt};

use bytemuck::cast_slice;

use super::board::{self, Board};
use crate::backend::{CommData, ReduceOp};
use crate::ops::Allreduce;
use crate::{Communicator, DatatypeTag, Error, MpiErrorClass, Plan, Result, library};

const VARIABLE: &str = "COBRE_MPI_ALLREDUCE";
/// The length of Cobre's statistics, which the persistent route is made for.
const PLANNED: usize = 4;

/// How a [`FerrompiBackend`](super::FerrompiBackend) carries out small reductions. The rest are always blocking calls.
///
/// It displays as the name that `COBRE_MPI_ALLREDUCE` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AllreduceRoute {
    /// Up to 256 bytes, and barriers, go through memory that all ranks share. Values are combined in rank order, so
    /// a sum has the same bits on every library, and ranks that meet here in different calls get an error.
    Shared,
    /// A sum of four `f64` is a round of one persistent operation.
    Persistent,
    /// `MPI_Allreduce`.
    Blocking,
}

impl AllreduceRoute {
    const ALL: [Self; 3] = [Self::Shared, Self::Persistent, Self::Blocking];

    /// What this rank's environment asks for.
    pub(super) fn from_env() -> Result<Option<Self>> {
        let setting = env::var_os(VARIABLE).unwrap_or_default();
        let name = setting.to_string_lossy().trim().to_lowercase();
        match Self::ALL.into_iter().find(|route| route.to_string() == name) {
            None if !["", "auto"].contains(&&*name) => {
                Err(bad_setting(format_args!("it is {setting:?}, but must be shared, persistent, blocking or auto")))
            }
            route => Ok(route),
        }
    }

    /// The route that some rank asks for. Collective. Launchers do not always pass a variable to every node.
    fn agreed(comm: &Communicator, wish: Result<Option<Self>>) -> Result<Option<Self>> {
        const MISTYPED: u8 = 1 << 7;
        let vote = wish.as_ref().map_or(MISTYPED, |wish| wish.map_or(0, |route| 1 << route as u8));
        let votes = comm.allreduce_scalar(vote, crate::ReduceOp::BitwiseOr)?;
        wish?;
        match Vec::from_iter(Self::ALL.into_iter().filter(|route| votes & 1 << *route as u8 != 0))[..] {
            _ if votes & MISTYPED != 0 => Err(bad_setting("another rank's value names no route")),
            [one, other, ..] => Err(bad_setting(format_args!("some ranks ask for {one}, and some for {other}"))),
            ref wished => Ok(wished.first().copied()),
        }
    }
}

fn bad_setting(problem: impl fmt::Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, VARIABLE, problem)
}

impl fmt::Display for AllreduceRoute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(["shared", "persistent", "blocking"][*self as usize])
    }
}

type Sums = Plan<(Vec<f64>, Vec<f64>)>;

pub(super) enum Route {
    Shared(Board),
    Persistent(Mutex<Sums>),
    Blocking,
}

impl Route {
    /// Collective, and all ranks get the same one.
    pub(super) fn open(comm: &Communicator, on_one_node: bool, wish: Result<Option<AllreduceRoute>>) -> Result<Self> {
        let persistent = match AllreduceRoute::agreed(comm, wish)? {
            None | Some(AllreduceRoute::Shared) => match on_one_node.then(|| Board::new(comm)) {
                Some(Ok(board)) => return Ok(Self::Shared(board)),
                _ => library::persistent_allreduce_pays(),
            },
            Some(route) => route == AllreduceRoute::Persistent,
        };
        if !persistent {
            return Ok(Self::Blocking);
        }
        let sums = Allreduce::new(vec![0.0; PLANNED], vec![0.0; PLANNED], crate::ReduceOp::Sum);
        Ok(Self::Persistent(Mutex::new(comm.persistent(sums)?)))
    }

    pub(super) fn kind(&self) -> AllreduceRoute {
        match self {
            Self::Shared(_) => AllreduceRoute::Shared,
            Self::Persistent(_) => AllreduceRoute::Persistent,
            Self::Blocking => AllreduceRoute::Blocking,
        }
    }

    #[inline]
    pub(super) fn barrier(&self, comm: &Communicator) -> Result<()> {
        if let Self::Shared(board) = self {
            comm.announce("barrier", |call| call).and_then(|()| board.barrier())
        } else {
            comm.barrier()
        }
    }

    /// `send` is `None` in place. `given` is the type that the user gave, which `T` may stand for.
    #[inline(always)]
    pub(super) fn allreduce<T: CommData>(
        &self,
        comm: &Communicator,
        (send, recv): (Option<&[T]>, &mut [T]),
        op: ReduceOp,
        given: DatatypeTag,
    ) -> Result<()> {
        use crate::ReduceOp::{BitwiseOr, Max, Min, Sum};
        let named = [Sum, Min, Max, BitwiseOr][op as usize];
        let len = recv.len();
        let is_own = !matches!(self, Self::Blocking);
        if is_own {
            comm.announce("allreduce", |call| {
                call.add(format_args!("{len} × {}, {op:?}", format!("{given:?}").to_lowercase()))
            })?;
        }
        match (self, send) {
            (Self::Shared(board), _) if size_of_val(recv) <= board::MOST_BYTES => {
                board.allreduce(send, recv, op, given)
            }
            (Self::Persistent(plan), Some(send)) if (T::TAG, named, send.len()) == (DatatypeTag::F64, Sum, PLANNED) => {
                let mut plan = plan.lock().unwrap_or_else(PoisonError::into_inner);
                plan.buffers()?.0.copy_from_slice(cast_slice(send));
                recv.copy_from_slice(cast_slice(plan.run()?.1));
                Ok(())
            }
            (_, Some(send)) => comm.allreduce(send, recv, named),
            (_, None) => comm.allreduce_inplace(recv, named),
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(formatter)
    }
}
