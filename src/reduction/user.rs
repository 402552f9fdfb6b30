//! Reductions by a closure.
//!
//! MPI passes a user's function no state, but it does pass the datatype. So each operation gets a datatype of its own,
//! by which one function finds the closure.

use std::any::TypeId;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem, slice};

use bytemuck::Pod;

use super::{ReduceOp, Reducer, Reduction};
use crate::api::{self, MPI_Datatype};
use crate::datatype::Derived;
use crate::lifecycle::{self, Pass};
use crate::ops::form::Form;
use crate::{Error, MpiErrorClass, Result};

/// It takes two addresses and the number of elements at each.
type Combine = Arc<dyn Fn(*const c_void, *mut c_void, usize) + Send + Sync>;

#[derive(Default)]
struct Registry {
    live: HashMap<MPI_Datatype, (Reducer, Combine)>,
    /// For this crate's own types. They last until the end.
    built_in: HashMap<(TypeId, ReduceOp), Reducer>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A reduction of your own. Give `&op` wherever a [`ReduceOp`] goes. Making one does not communicate.
///
/// The closure gets `a` and `b`, and leaves "`a`, then `b`" in `b`. It must be associative, and the same on all ranks.
/// MPI calls inside it are errors, and a panic there ends the job. Operations that use it keep it alive.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let hull = cobre_mpi::UserOp::commutative(|a: &[i32; 2], b: &mut [i32; 2]| *b = [a[0].min(b[0]), a[1].max(b[1])])?;
/// assert_eq!(world.allreduce_scalar([world.rank(); 2], &hull)?, [0, world.size() - 1]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias = "MPI_Op_create")]
#[derive(Clone)]
pub struct UserOp<T> {
    registered: Arc<Registered>,
    commutes: bool,
    element: PhantomData<fn(T) -> T>,
}

struct Registered(Reducer);

impl<T: Pod> UserOp<T> {
    /// The library may combine the ranks' values in any order.
    pub fn commutative(combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        Self::new(true, combine)
    }

    /// `a` always comes from lower ranks than `b`.
    pub fn non_commutative(combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        Self::new(false, combine)
    }

    fn new(commutes: bool, combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { registered: Arc::new(Registered(register(commutes, combine)?)), commutes, element: PhantomData })
    }
}

impl<T: Pod> Reduction<T> for &UserOp<T> {
    fn resolve(self, _: &'static str, form: &mut impl Form) -> Result<Reducer> {
        form.declare(|call| {
            call.add(if self.commutes { "a commutative closure" } else { "a non-commutative closure" })
        });
        form.keep(Arc::clone(&self.registered));
        Ok(self.registered.0)
    }
}

impl<T> fmt::Debug for UserOp<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UserOp").field("commutes", &self.commutes).finish_non_exhaustive()
    }
}

/// What a [`ReduceOp`] does to one of this crate's types. `combine` is `None` if it does not suit the type.
pub(super) fn built_in<T: Pod>(
    (op, operation): (ReduceOp, &str),
    form: &mut impl Form,
    combine: Option<impl Fn(&T, &mut T) + Send + Sync + 'static>,
) -> Result<Reducer> {
    let problem = format_args!("{op:?} is not for {}", std::any::type_name::<T>());
    let combine = combine.ok_or_else(|| Error::invalid(MpiErrorClass::Op, operation, problem))?;
    form.declare(|call| call.add(format_args!("{op:?}")));
    let key = (TypeId::of::<T>(), op);
    let known = registry().built_in.get(&key).copied();
    known.map_or_else(|| register(true, combine), Ok).inspect(|reducer| _ = registry().built_in.insert(key, *reducer))
}

fn register<T: Pod>(commutes: bool, combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Reducer> {
    let _pass = Pass::to_begin()?;
    let mut raw = api::MPI_OP_NULL;
    let datatype = Derived::elements::<T>(0, 1)?;
    // SAFETY: inside the gate. The operation is only ever paired with this datatype.
    unsafe { api::MPI_Op_create(Some(dispatch), commutes.into(), &mut raw) }?;
    let reducer = Reducer { raw, datatype: mem::ManuallyDrop::new(datatype).raw(), is_user_defined: true };
    let each = move |from: *const c_void, to: *mut c_void, len| {
        let from = from.cast::<T>();
        let to = to.cast::<T>();
        // SAFETY: MPI passes `len` elements at each address, but does not promise to align its own buffers.
        unsafe {
            if len > 0 && from.is_aligned() && to.is_aligned() && from != to.cast_const() {
                let pairs = slice::from_raw_parts(from, len).iter().zip(slice::from_raw_parts_mut(to, len));
                return pairs.for_each(|(a, b)| combine(a, b));
            }
            for index in 0..len {
                let mut b = to.add(index).read_unaligned();
                combine(&from.add(index).read_unaligned(), &mut b);
                to.add(index).write_unaligned(b);
            }
        }
    };
    registry().live.insert(reducer.datatype, (reducer, Arc::new(each)));
    Ok(reducer)
}

unsafe extern "C" fn dispatch(from: *mut c_void, to: *mut c_void, len: *mut c_int, datatype: *mut MPI_Datatype) {
    // SAFETY: MPI passes the addresses of both.
    let (len, datatype) = unsafe { (*len as usize, *datatype) };
    let found = registry().live.get(&datatype).map(|(_, combine)| Arc::clone(combine));
    let Some(combine) = found else {
        lifecycle::abort(1, Some(&"the library gave a reduction another datatype than its own"))
    };
    if panic::catch_unwind(AssertUnwindSafe(|| lifecycle::without_mpi(|| combine(from, to, len)))).is_err() {
        lifecycle::abort(lifecycle::PANICKED, Some(&"it panicked in a reduction"));
    }
}

/// # Safety
/// Both handles are live, this is their last use, and this thread may call MPI.
unsafe fn free(Reducer { mut raw, mut datatype, .. }: Reducer) -> Result<(), api::Error> {
    // SAFETY: as for this function.
    unsafe { api::MPI_Op_free(&mut raw).and(api::MPI_Type_free(&mut datatype)) }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let entry = registry().live.remove(&self.0.datatype);
        if let Some((reducer, _combine)) = entry {
            // SAFETY: no operation uses it any more.
            lifecycle::free(move || unsafe { free(reducer) });
        }
    }
}

/// # Safety
/// The next MPI call is `MPI_Finalize`.
pub(super) unsafe fn free_all() {
    let live = mem::take(&mut registry().live);
    // SAFETY: as for this function.
    live.into_values().for_each(|(reducer, _)| _ = unsafe { free(reducer) });
}
