//! Hints for the library.

use std::ffi::{CString, c_int};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::{self, MPI_Info};
use crate::communicator::next_id;
use crate::lifecycle::{self, Pass};
use crate::{Error, MpiErrorClass, Result};

/// Keys and values that give the library hints. Every library takes keys of 35 bytes and values of 255.
#[doc(alias = "MPI_Info")]
#[derive(Debug)]
pub struct Info {
    raw: Mutex<MPI_Info>,
    id: i32,
}

impl Info {
    /// One with no keys.
    #[doc(alias = "MPI_Info_create")]
    pub fn new() -> Result<Self> {
        let _pass = Pass::to_begin()?;
        let mut raw = api::MPI_INFO_NULL;
        // SAFETY: inside the gate.
        unsafe { api::MPI_Info_create(&mut raw) }?;
        Ok(Self { raw: raw.into(), id: next_id() })
    }

    /// `MPI_INFO_NULL`, which can be neither set nor read.
    pub fn null() -> Self {
        Self { raw: api::MPI_INFO_NULL.into(), id: -1 }
    }

    /// Sets a key's value. Neither may be empty, hold a NUL or be too long for the library.
    #[doc(alias = "MPI_Info_set")]
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        let key = self.text("key", key, api::MPI_MAX_INFO_KEY)?;
        let value = self.text("value", value, api::MPI_MAX_INFO_VAL)?;
        let _pass = Pass::to_begin()?;
        // SAFETY: inside the gate, with a live handle.
        Ok(unsafe { api::MPI_Info_set(*self.lock(), key.as_ptr(), value.as_ptr()) }?)
    }

    /// A key's value, if it has one.
    #[doc(alias = "MPI_Info_get")]
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let key = self.text("key", key, api::MPI_MAX_INFO_KEY)?;
        let _pass = Pass::to_begin()?;
        let mut value = [0; api::MPI_MAX_INFO_VAL as usize + 1];
        let mut found = 0;
        // SAFETY: inside the gate, with a live handle and room for the longest value and its NUL.
        unsafe {
            api::MPI_Info_get(*self.lock(), key.as_ptr(), api::MPI_MAX_INFO_VAL, value.as_mut_ptr().cast(), &mut found)
        }?;
        let value = std::ffi::CStr::from_bytes_until_nul(&value).unwrap_or_default();
        Ok((found != 0).then(|| value.to_string_lossy().into()))
    }

    /// The library's handle, for [`api`]. It is valid while this lives and MPI runs; do not free it.
    pub fn as_raw(&self) -> MPI_Info {
        *self.lock()
    }

    /// A number that tells this from others, or -1 if it is null. It means nothing to MPI.
    pub fn raw_handle(&self) -> i32 {
        self.id
    }

    fn lock(&self) -> MutexGuard<'_, MPI_Info> {
        self.raw.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Libraries differ on whether their limit counts the NUL, so it is taken to.
    fn text(&self, what: &str, text: &str, limit: c_int) -> Result<CString> {
        if self.id < 0 {
            return Err(Error::Internal("the null Info has no keys; make one with `Info::new`".into()));
        }
        if !(1..limit as usize).contains(&text.len()) {
            let problem = format_args!("the {what} has {} bytes, but must have 1 to {}", text.len(), limit - 1);
            return Err(Error::invalid(MpiErrorClass::Info, "info", problem));
        }
        CString::new(text).map_err(|_| Error::Internal(format!("an Info's {what} cannot hold a NUL")))
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        let mut raw = self.as_raw();
        if raw != api::MPI_INFO_NULL {
            // SAFETY: the handle is ours, and this is its last use.
            lifecycle::free(move || unsafe { api::MPI_Info_free(&mut raw) });
        }
    }
}
