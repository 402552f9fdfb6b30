//! Values by process and key.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::locality::Locality;
use super::name::ProcessName;
use super::value::{FromValue, Value};
use super::wire;
use crate::error::{Error, MpiErrorClass, Result};

/// The key of a process's host name, a string. The value is there for every peer, without a modex.
pub const HOSTNAME: &str = "rte.hostname";
/// The key of a process's [`Locality`]. The value is there for every peer, without a modex.
pub const LOCALITY: &str = "rte.locality";
/// Keys that start with this are the run time's own.
const RESERVED: &str = "rte.";

pub(super) struct Database {
    own: ProcessName,
    values: HashMap<ProcessName, BTreeMap<String, Value>>,
    unpublished: Unpublished,
}

/// What this process has stored under its own name since the last modex.
#[derive(Default)]
struct Unpublished {
    /// The number of bytes that each key's entry will take in the payload.
    sizes: BTreeMap<String, usize>,
    /// The sum of `sizes`.
    total: usize,
}

impl Database {
    pub(super) fn new(own: ProcessName) -> Self {
        Self { own, values: HashMap::new(), unpublished: Unpublished::default() }
    }

    /// Enters the values that every peer has from the start.
    pub(super) fn add_peer(&mut self, peer: ProcessName, host: String, locality: Locality) {
        self.values.insert(peer, [(HOSTNAME.into(), host.into()), (LOCALITY.into(), Value::Locality(locality))].into());
    }

    /// This process's payload for the next modex. Its entries count as published from now on.
    pub(super) fn take_payload(&mut self) -> Vec<u8> {
        let sizes = mem::take(&mut self.unpublished).sizes;
        wire::encode(sizes.keys().map(|key| (key.as_str(), &self.values[&self.own][key])))
    }

    /// Enters what `peer` has published.
    pub(super) fn insert_payload(&mut self, peer: ProcessName, payload: &[u8]) -> Result<()> {
        let malformed =
            || Error::invalid(MpiErrorClass::Other, "modex", format_args!("what {peer} published is malformed"));
        let entries = wire::decode(payload).ok_or_else(malformed)?;
        if entries.iter().any(|(key, _)| key.starts_with(RESERVED)) {
            return Err(malformed());
        }
        self.values.entry(peer).or_default().extend(entries);
        Ok(())
    }

    pub(super) fn store(&mut self, name: ProcessName, key: &str, value: Value) -> Result<()> {
        let refused =
            |problem: &str| Error::invalid(MpiErrorClass::Arg, "store", format_args!("\"{key:.60}\" {problem}"));
        let size = wire::size_of(key, &value).ok_or_else(|| refused("cannot hold a locality"))?;
        if key.starts_with(RESERVED) {
            return Err(refused("is the run time's own key"));
        }
        if name == self.own {
            let replaced = self.unpublished.sizes.get(key).unwrap_or(&0);
            let total = self.unpublished.total - replaced + size;
            let limit = wire::MAX_BYTES;
            if total > limit {
                return Err(refused(&format!("would make {total} bytes for the next modex, but the limit is {limit}")));
            }
            self.unpublished.total = total;
            self.unpublished.sizes.insert(key.into(), size);
        }
        self.values.entry(name).or_default().insert(key.into(), value);
        Ok(())
    }

    pub(super) fn fetch<'a, T: FromValue<'a>>(&'a self, name: ProcessName, key: &str) -> Result<T> {
        let Some(value) = self.values.get(&name).and_then(|values| values.get(key)) else {
            return Err(Error::NotFound(format!("fetch: {name} has no \"{key:.60}\"")));
        };
        T::from_value(value).ok_or_else(|| {
            let found = value.describe();
            let wanted = type_name::<T>();
            Error::WrongType(format!("fetch: \"{key:.60}\" of {name} is {found}, which is no {wanted}"))
        })
    }
}
