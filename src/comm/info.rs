//! Hints for the library.

use std::ffi::{CStr, CString, c_int};
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::{self, MPI_Info};
use crate::base::ids::next_id;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{CallGuard, Handle, OwnedHandle};

/// The [`Info::raw_handle`] of the null object.
const NULL_ID: i32 = -1;

/// Keys and values that give the library hints. Every library takes keys of 35 bytes and values of 255.
///
/// None of its methods is collective. Dropping it calls `MPI_Info_free`.
#[doc(alias("MPI_Info", "MPI_Info_free"))]
#[derive(Debug)]
pub struct Info {
    handle: Mutex<OwnedHandle<MPI_Info>>,
    id: i32,
}

impl Handle for MPI_Info {
    #[inline]
    fn needs_freeing(self) -> bool {
        self != api::MPI_INFO_NULL
    }

    #[inline]
    unsafe fn free(mut self, _: &CallGuard) -> Result<(), api::Error> {
        // SAFETY: the caller gives up a live object.
        unsafe { api::MPI_Info_free(&mut self) }
    }
}

impl Info {
    /// Makes an `Info` with no keys. Calls `MPI_Info_create`.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Info_create")]
    #[inline]
    pub fn new() -> Result<Self> {
        // SAFETY: it only writes the new handle.
        Self::construct(|new| unsafe { api::MPI_Info_create(new) })
    }

    fn construct(constructor: impl FnOnce(*mut MPI_Info) -> Result<(), api::Error>) -> Result<Self> {
        let _guard = CallGuard::to_begin()?;
        let mut raw = api::MPI_INFO_NULL;
        constructor(&mut raw)?;
        // SAFETY: the object is new, so it has no other owner.
        let handle = unsafe { OwnedHandle::new(raw) };
        Ok(Self { handle: Mutex::new(handle), id: next_id() })
    }

    /// `MPI_INFO_NULL`, which can be neither set nor read. It makes no MPI call.
    #[inline]
    pub fn null() -> Self {
        // SAFETY: the null handle needs no freeing.
        Self { handle: Mutex::new(unsafe { OwnedHandle::new(api::MPI_INFO_NULL) }), id: NULL_ID }
    }

    /// Sets a key's value. Calls `MPI_Info_set`.
    ///
    /// # Errors
    /// Class `Info` if the key or the value is empty, is too long for the library or holds a NUL, or if this is
    /// [`Info::null`]. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Info_set")]
    #[inline]
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        let key = self.text("key", key, api::max_info_key())?;
        let value = self.text("value", value, api::max_info_value())?;
        let _guard = CallGuard::to_begin()?;
        let handle = self.lock();
        // SAFETY: a live handle, and checked strings.
        Ok(unsafe { api::MPI_Info_set(handle.raw(), key.as_ptr(), value.as_ptr()) }?)
    }

    /// A key's value, or `None` if the key is not set. Calls `MPI_Info_get`.
    ///
    /// # Errors
    /// Those that [`Info::set`] gives for a key.
    #[doc(alias("MPI_Info_get", "MPI_Info_get_string"))]
    #[inline]
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let longest = api::max_info_value();
        let key = self.text("key", key, api::max_info_key())?;
        let _guard = CallGuard::to_begin()?;
        let handle = self.lock();
        let mut value = [0; api::MPI_MAX_INFO_VAL as usize + 1];
        let mut found = 0;
        // SAFETY: a live handle, and room for the longest value and its NUL.
        unsafe { api::MPI_Info_get(handle.raw(), key.as_ptr(), longest, value.as_mut_ptr().cast(), &mut found) }?;
        if found == 0 {
            return Ok(None);
        }
        Ok(Some(CStr::from_bytes_until_nul(&value).unwrap_or_default().to_string_lossy().into()))
    }

    /// The library's handle, for [`api`]. It makes no MPI call.
    ///
    /// The handle is valid while this `Info` lives and MPI runs. Do not free it.
    #[inline]
    pub fn as_raw(&self) -> MPI_Info {
        api::own_handle(self.lock().raw())
    }

    /// Lends the handle to a call, during which no other thread changes the hints.
    pub(crate) fn with_raw<R>(&self, call: impl FnOnce(MPI_Info) -> R) -> R {
        call(self.lock().raw())
    }

    /// A new `Info` with the same keys, which for the null one are none.
    #[inline]
    pub(crate) fn duplicate(&self) -> Result<Self> {
        if self.is_null() {
            return Self::new();
        }
        // SAFETY: a live handle.
        Self::construct(|new| self.with_raw(|raw| unsafe { api::MPI_Info_dup(raw, new) }))
    }

    /// A copy for a collective. Lending it the original could keep another thread waiting for the lock, and so other
    /// ranks for that thread.
    #[inline]
    pub(crate) fn snapshot(&self) -> Result<Self> {
        if self.is_null() { Ok(Self::null()) } else { self.duplicate() }
    }

    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        self.id == NULL_ID
    }

    /// A number that tells this `Info` from others, or -1 if it is null. It means nothing to MPI, and makes no MPI
    /// call.
    #[inline]
    pub fn raw_handle(&self) -> i32 {
        self.id
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, OwnedHandle<MPI_Info>> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks a key or a value. Libraries differ on whether their limit counts the NUL, so it is taken to.
    #[inline]
    fn text(&self, what: &str, text: &str, limit: c_int) -> Result<CString> {
        if self.is_null() {
            return Err(refused("the null Info has no keys; make one with `Info::new`"));
        }
        if !(1..limit as usize).contains(&text.len()) {
            let problem = format_args!("the {what} has {} bytes, but must have 1 to {}", text.len(), limit - 1);
            return Err(refused(problem));
        }
        CString::new(text).map_err(|_| refused(format_args!("the {what} {text:?} holds a NUL")))
    }
}

fn refused(problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Info, "info", problem)
}
