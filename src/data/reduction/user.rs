//! Reductions by a closure.
//!
//! MPI passes a user's function no state, but it does pass the datatype. So each operation gets a datatype of its own,
//! by which one function finds the closure.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::{fmt, mem, slice};

use super::predefined::ReduceOp;
use super::raw::{RawOp, Reduction, Source};
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::plain::Plain;
use crate::data::datatype::Derived;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, OwnedHandle};

/// A reduction's closure, with its element type erased.
#[derive(Clone)]
pub(super) struct Closure {
    /// It takes two addresses and the number of elements at each.
    combine: Arc<Combine>,
    commutes: bool,
}

type Combine = dyn Fn(*const c_void, *mut c_void, usize) + Send + Sync;

impl Closure {
    /// The closure of the live operation that has this datatype.
    #[inline]
    pub(super) fn of(datatype: MPI_Datatype) -> Self {
        let found = registry().live.get(&datatype).map(|entry| entry.closure.clone());
        found
            .unwrap_or_else(|| lifecycle::abort(1, Some(&"the library gave a reduction another datatype than its own")))
    }

    /// Leaves the result of "`from`, then `to`" in `to`.
    ///
    /// # Safety
    /// There are `len` elements of the closure's type at each address.
    #[inline]
    pub(super) unsafe fn apply(&self, from: *const c_void, to: *mut c_void, len: usize) {
        if panic::catch_unwind(AssertUnwindSafe(|| lifecycle::without_mpi(|| (self.combine)(from, to, len)))).is_err() {
            lifecycle::abort(lifecycle::PANICKED, Some(&"it panicked in a reduction"));
        }
    }
}

struct Entry {
    op: OwnedHandle<MPI_Op>,
    datatype: Derived,
    closure: Closure,
    /// That of the [`UserOp`], if it is one's.
    registration: Weak<Registration>,
}

#[derive(Default)]
struct Registry {
    live: HashMap<MPI_Datatype, Entry>,
    /// A cache of the operations for this crate's own types. They last until MPI ends.
    built_in: HashMap<(TypeId, ReduceOp), RawOp>,
}

#[inline]
fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A reduction of your own, by a closure. Give `&op` wherever a [`ReduceOp`] goes.
///
/// The closure gets `a` and `b`, and leaves the result of "`a`, then `b`" in `b`. It must be associative, and the same
/// on all ranks. An MPI call inside the closure is an error, and a panic there ends the job.
///
/// Operations that use a `UserOp` keep it alive. After the last of them, dropping it calls `MPI_Op_free`.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// use cobre_mpi::UserOp;
///
/// // The smallest interval that holds both `a` and `b`.
/// let hull = UserOp::commutative(|a: &[i32; 2], b: &mut [i32; 2]| *b = [a[0].min(b[0]), a[1].max(b[1])])?;
/// let all = world.allreduce_scalar([world.rank(), world.rank()], &hull)?;
/// assert_eq!(all, [0, world.size() - 1]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
#[doc(alias("MPI_Op_create", "MPI_Op_free"))]
#[derive(Clone)]
pub struct UserOp<T> {
    registration: Arc<Registration>,
    commutes: bool,
    element: PhantomData<fn(T) -> T>,
}

/// Dropping this removes the operation's [`Entry`].
struct Registration(RawOp);

impl Registration {
    #[inline]
    fn new(raw: RawOp) -> Arc<Self> {
        let registration = Arc::new(Self(raw));
        if let Some(entry) = registry().live.get_mut(&raw.datatype) {
            entry.registration = Arc::downgrade(&registration);
        }
        registration
    }
}

impl RawOp {
    /// For a user's closure, what must be kept for as long as MPI may use the handles.
    #[inline]
    pub(crate) fn owner(self) -> Option<Arc<dyn Any>> {
        let registration = registry().live.get(&self.datatype)?.registration.clone();
        Some(registration.upgrade()?)
    }

    #[inline]
    pub(crate) fn commutes(self) -> bool {
        self.name.is_some() || Closure::of(self.datatype).commutes
    }
}

impl<T: Plain> UserOp<T> {
    /// Makes a reduction in which the library may combine the ranks' values in any order.
    ///
    /// Calls `MPI_Op_create`, and `MPI_Type_contiguous` for a datatype of its own. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    pub fn commutative(combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        Self::new(true, combine)
    }

    /// Makes a reduction in which `a` always comes from lower ranks than `b`.
    ///
    /// Calls `MPI_Op_create`, and `MPI_Type_contiguous` for a datatype of its own. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    pub fn non_commutative(combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        Self::new(false, combine)
    }

    fn new(commutes: bool, combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<Self> {
        let registration = Registration::new(register(commutes, combine)?);
        Ok(Self { registration, commutes, element: PhantomData })
    }
}

impl<T: Plain> Reduction<T> for &UserOp<T> {
    type Scalar = T;

    fn resolve(op: Self, _: &'static str) -> Result<RawOp> {
        Ok(op.registration.0)
    }
}

impl<T> fmt::Debug for UserOp<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UserOp").field("commutes", &self.commutes).finish_non_exhaustive()
    }
}

/// The error for a [`ReduceOp`] that is not defined for one of this crate's types.
pub(super) fn is_not_for<T>(op: ReduceOp, operation: &str) -> Error {
    Error::invalid(MpiErrorClass::Op, operation, format_args!("{op:?} is not for {}", type_name::<T>()))
}

/// The operation by which `op` works on one of this crate's types. It is made when it is first needed.
pub(super) fn built_in<T: Plain>(op: ReduceOp, combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<RawOp> {
    let key = (TypeId::of::<T>(), op);
    if let Some(cached) = registry().built_in.get(&key) {
        return Ok(*cached);
    }
    let made = RawOp { name: Some(op), ..register(true, combine)? };
    registry().built_in.insert(key, made);
    Ok(made)
}

fn register<T: Plain>(commutes: bool, combine: impl Fn(&T, &mut T) + Send + Sync + 'static) -> Result<RawOp> {
    let guard = CallGuard::to_begin()?;
    // SAFETY: only `Closure::apply` calls this, whose caller vouches for the elements.
    let combine = Arc::new(move |from: *const c_void, to: *mut c_void, len| unsafe {
        combine_each(from.cast(), to.cast(), len, &combine);
    });
    register_closure(&guard, Derived::elements::<T>(&guard, 0..1)?, Closure { combine, commutes })
}

#[inline]
fn register_closure(_: &CallGuard, datatype: Derived, closure: Closure) -> Result<RawOp> {
    let mut op = api::MPI_OP_NULL;
    // SAFETY: the operation is only ever paired with this datatype, and being new, it has no other owner.
    let op = unsafe {
        api::MPI_Op_create(Some(dispatch), closure.commutes.into(), &mut op)?;
        OwnedHandle::new(op)
    };
    let raw = RawOp { op: op.raw(), datatype: datatype.raw(), source: Source::UserDefined, name: None, numbers: None };
    registry().live.insert(raw.datatype, Entry { op, datatype, closure, registration: Weak::new() });
    Ok(raw)
}

/// # Safety
/// There are `len` elements at each address. They need not be aligned: MPI does not promise that of its own buffers.
unsafe fn combine_each<T: Plain>(from: *const T, to: *mut T, len: usize, combine: &impl Fn(&T, &mut T)) {
    if len > 0 && from.is_aligned() && to.is_aligned() && from != to.cast_const() {
        // SAFETY: two different, aligned buffers of that length.
        let (from, to) = unsafe { (slice::from_raw_parts(from, len), slice::from_raw_parts_mut(to, len)) };
        for (a, b) in from.iter().zip(to) {
            combine(a, b);
        }
        return;
    }
    for index in 0..len {
        // SAFETY: the index is inside both buffers.
        unsafe {
            let mut b = to.add(index).read_unaligned();
            combine(&from.add(index).read_unaligned(), &mut b);
            to.add(index).write_unaligned(b);
        }
    }
}

unsafe extern "C" fn dispatch(from: *mut c_void, to: *mut c_void, len: *mut c_int, datatype: *mut MPI_Datatype) {
    // SAFETY: MPI passes the addresses of the datatype and of the length, and that many elements of the datatype.
    unsafe { Closure::of(*datatype).apply(from, to, *len as usize) }
}

impl Drop for Registration {
    #[inline]
    fn drop(&mut self) {
        // The entry is dropped only once the lock is released, since that drops the user's closure.
        let entry = registry().live.remove(&self.0.datatype);
        drop(entry);
    }
}

/// # Safety
/// No reduction follows.
#[inline]
pub(super) unsafe fn free_all(guard: &CallGuard) {
    let live = mem::take(&mut registry().live);
    for entry in live.into_values() {
        entry.op.free_now(guard);
        entry.datatype.free_now(guard);
    }
}
