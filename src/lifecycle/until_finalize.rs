//! Values whose drop the other ranks need, even if the process exits while their owner is alive.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError, Weak};

use super::calls;
use super::guard::CallGuard;
use super::lock::Refusal;

/// Holds a value, and drops it under a guard when this is dropped or MPI ends, whichever comes first.
pub(crate) struct UntilFinalize<T: Send + 'static>(Arc<Mutex<Option<T>>>);

trait Place: Send + Sync {
    fn drop_the_value(&self, guard: &CallGuard);
}

impl<T: Send> Place for Mutex<Option<T>> {
    fn drop_the_value(&self, _: &CallGuard) {
        let value = match self.try_lock() {
            Ok(mut place) => place.take(),
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner().take(),
            // Only a thread with a guard has the lock. So MPI ends in the middle of this thread's own `with`.
            Err(TryLockError::WouldBlock) => None,
        };
        drop(value);
    }
}

fn places() -> MutexGuard<'static, Vec<Weak<dyn Place>>> {
    static PLACES: Mutex<Vec<Weak<dyn Place>>> = Mutex::new(Vec::new());
    PLACES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Send> UntilFinalize<T> {
    pub(crate) fn new(value: T) -> Self {
        let place = Arc::new(Mutex::new(Some(value)));
        let mut places = places();
        places.retain(|place| place.strong_count() > 0);
        places.push(Arc::downgrade(&place) as Weak<dyn Place>);
        Self(place)
    }

    /// Lends the value to `work`, as one call: MPI does not end meanwhile, and `work` may begin operations even if `Mpi`
    /// has been dropped.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, Refusal> {
        let _guard = CallGuard::for_several_steps()?;
        let mut place = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        place.as_mut().map(work).ok_or(Refusal::NotRunning)
    }
}

impl<T: Send> Drop for UntilFinalize<T> {
    fn drop(&mut self) {
        // The value stays in its place until there is a guard, since another thread may be about to finalise MPI.
        let place = Arc::clone(&self.0);
        calls::release(move |guard| place.drop_the_value(guard));
    }
}

/// Drops the value of each [`UntilFinalize`]. It is for just before `MPI_Finalize`.
pub(crate) fn drop_values_kept_until_finalize(guard: &CallGuard) {
    let places = Vec::from_iter(places().iter().filter_map(Weak::upgrade));
    for place in places {
        place.drop_the_value(guard);
    }
}
