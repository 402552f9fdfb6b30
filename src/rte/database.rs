//! Values by process and key.
//!
//! What a rank publishes in a modex is its payload: each key and its value, one after the other.

use std::any::type_name;
use std::collections::HashMap;
use std::mem;

use super::locality::Locality;
use super::modex::MAX_BYTES;
use super::name::ProcessName;
use super::value::{FromValue, Value};
use crate::base::map::Map;
use crate::base::wire::{self, Wire};
use crate::error::{Error, MpiErrorClass, Result};

/// The key of a process's host name, a string. The value is there for every peer, without a modex.
pub const HOSTNAME: &str = "rte.hostname";
/// The key of a process's [`Locality`]. The value is there for every peer, without a modex.
pub const LOCALITY: &str = "rte.locality";
/// Keys that start with this are the run time's own.
const RESERVED: &str = "rte.";

pub(super) struct Database {
    own: ProcessName,
    /// By a name's job and rank, and then by key.
    values: Map<(u32, u32), HashMap<String, Stored>>,
    /// The keys that this process has stored under its own name since the last modex.
    unpublished_keys: Vec<String>,
    /// How many bytes those will take in the payload, with their values.
    unpublished_bytes: usize,
}

struct Stored {
    value: Value,
    /// How many bytes it will take in the next payload, with its key. It is 0 if it will not be in that.
    unpublished_bytes: usize,
}

impl Database {
    #[inline]
    pub(super) fn new(own: ProcessName) -> Self {
        Self { own, values: Map::new(), unpublished_keys: Vec::new(), unpublished_bytes: 0 }
    }

    #[inline]
    fn get(&self, name: ProcessName, key: &str) -> Option<&Stored> {
        self.values.get((name.jobid, name.vpid))?.get(key)
    }

    #[inline]
    fn insert(&mut self, name: ProcessName, key: &str, value: Value, unpublished_bytes: usize) {
        self.values.get_or_default((name.jobid, name.vpid)).insert(key.into(), Stored { value, unpublished_bytes });
    }

    /// Enters the values that every peer has from the start.
    #[inline]
    pub(super) fn add_peer(&mut self, peer: ProcessName, host: String, locality: Locality) {
        self.insert(peer, HOSTNAME, host.into(), 0);
        self.insert(peer, LOCALITY, Value::Locality(locality), 0);
    }

    /// This process's payload for the next modex. Its entries count as published from now on.
    #[inline]
    pub(super) fn take_payload(&mut self) -> Vec<u8> {
        let mut payload = Vec::with_capacity(mem::take(&mut self.unpublished_bytes));
        let mut sink = |piece: &[u8]| payload.extend_from_slice(piece);
        let own_values = self.values.get_or_default((self.own.jobid, self.own.vpid));
        for key in mem::take(&mut self.unpublished_keys) {
            let stored = own_values.get_mut(key.as_str()).expect("no value is ever removed");
            stored.unpublished_bytes = 0;
            key.write(&mut sink);
            stored.value.write(&mut sink);
        }
        payload
    }

    /// Enters what `peer` has published.
    #[inline]
    pub(super) fn insert_payload(&mut self, peer: ProcessName, payload: &[u8]) -> Result<()> {
        let malformed =
            || Error::invalid(MpiErrorClass::Other, "modex", format_args!("what {peer} published is malformed"));
        for (key, value) in entries_of(payload).ok_or_else(malformed)? {
            self.insert(peer, &key, value, 0);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn store(&mut self, name: ProcessName, key: &str, value: Value) -> Result<()> {
        let refused =
            |problem: &str| Error::invalid(MpiErrorClass::Arg, "store", format_args!("\"{key:.60}\" {problem}"));
        if matches!(value, Value::Locality(_)) {
            return Err(refused("cannot hold a locality"));
        }
        if key.starts_with(RESERVED) {
            return Err(refused("is the run time's own key"));
        }
        let mut bytes = 0;
        if name == self.own {
            bytes = wire::len_of(&key.to_owned()) + wire::len_of(&value);
            let replaced = self.get(name, key).map_or(0, |stored| stored.unpublished_bytes);
            let total = self.unpublished_bytes - replaced + bytes;
            if total > MAX_BYTES {
                return Err(refused(&format!(
                    "would make {total} bytes for the next modex, but the limit is {MAX_BYTES}"
                )));
            }
            self.unpublished_bytes = total;
            if replaced == 0 {
                self.unpublished_keys.push(key.into());
            }
        }
        self.insert(name, key, value, bytes);
        Ok(())
    }

    pub(super) fn fetch<'a, T: FromValue<'a>>(&'a self, name: ProcessName, key: &str) -> Result<T> {
        let Some(Stored { value, .. }) = self.get(name, key) else {
            return Err(Error::NotFound(format!("fetch: {name} has no \"{key:.60}\"")));
        };
        T::from_value(value).ok_or_else(|| {
            let found = value.describe();
            let wanted = type_name::<T>();
            Error::WrongType(format!("fetch: \"{key:.60}\" of {name} is {found}, which is no {wanted}"))
        })
    }
}

/// `None` if the payload is malformed, or has one of the run time's own keys.
#[inline]
fn entries_of(mut payload: &[u8]) -> Option<Vec<(String, Value)>> {
    let mut entries = Vec::new();
    while !payload.is_empty() {
        let key = String::read(&mut payload).filter(|key| !key.starts_with(RESERVED))?;
        entries.push((key, Value::read(&mut payload)?));
    }
    Some(entries)
}

#[test]
fn a_payload_has_each_new_value_once_and_is_refused_if_it_ends_inside_an_entry() {
    let name = ProcessName { jobid: 1, vpid: 2 };
    let entries = [("é", "text".into()), ("", (-5).into()), ("x", 0.5.into()), ("y", b"".into())]
        .map(|(key, value): (_, Value)| (key.to_owned(), value));
    let mut database = Database::new(name);
    database.store(name, "old", 1.into()).unwrap();
    database.take_payload();
    for (key, value) in &entries {
        database.store(name, key, "replaced".into()).unwrap();
        database.store(name, key, value.clone()).unwrap();
    }
    let expected_bytes = database.unpublished_bytes;
    let whole = database.take_payload();
    assert_eq!(whole.len(), expected_bytes);
    assert_eq!(entries_of(&whole).unwrap(), entries);
    assert_eq!((0..whole.len()).filter(|end| entries_of(&whole[..*end]).is_some()).count(), entries.len());
    assert_eq!(entries_of(&wire::encode(&(HOSTNAME.to_owned(), Value::from("other")))), None);
}
