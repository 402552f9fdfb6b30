//! Values by process and key.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::{FromValue, Locality, ProcessName, Runtime, Value, wire};
use crate::{Error, MpiErrorClass, Result};

/// The key of a process's host name, a string. Every peer has it from the start.
pub const HOSTNAME: &str = "rte.hostname";
/// The key of a process's [`Locality`]. Every peer has it from the start.
pub const LOCALITY: &str = "rte.locality";
/// Keys that start so are the run time's own.
const RESERVED: &str = "rte.";

pub(super) struct Database {
    own: ProcessName,
    values: HashMap<ProcessName, BTreeMap<String, Value>>,
    /// The own keys that were stored since the last modex, each with its size in a payload, and the sum of those.
    news: (BTreeMap<String, usize>, usize),
}

impl Database {
    pub(super) fn new(own: ProcessName) -> Self {
        Self { own, values: HashMap::new(), news: Default::default() }
    }

    pub(super) fn introduce(&mut self, peer: ProcessName, host: String, locality: Locality) {
        self.values.insert(peer, [(HOSTNAME.into(), host.into()), (LOCALITY.into(), Value::Locality(locality))].into());
    }

    pub(super) fn take_news(&mut self) -> Vec<u8> {
        let keys = mem::take(&mut self.news).0;
        wire::encode(keys.keys().map(|key| (key.as_str(), &self.values[&self.own][key])))
    }

    pub(super) fn learn(&mut self, peer: ProcessName, payload: &[u8]) -> Result<()> {
        let entries = wire::decode(payload).filter(|entries| entries.iter().all(|(key, _)| !key.starts_with(RESERVED)));
        let malformed =
            || Error::invalid(MpiErrorClass::Other, "modex", format_args!("what {peer} published is malformed"));
        self.values.entry(peer).or_default().extend(entries.ok_or_else(malformed)?);
        Ok(())
    }
}

impl Runtime {
    /// Keeps a copy of a value, in place of any under that name and key. It does not communicate.
    ///
    /// The next [modex](Self::modex) publishes what is stored under this process's own name. More than 256 MiB of that
    /// between two is an error, and so is a key that starts with `rte.`.
    pub fn store(&mut self, name: ProcessName, key: &str, value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        let Database { own, values, news: (sizes, total) } = &mut self.database;
        let refused =
            |problem: &str| Error::invalid(MpiErrorClass::Arg, "store", format_args!("\"{key:.60}\" {problem}"));
        let size = wire::size_of(key, &value).ok_or_else(|| refused("cannot hold a locality"))?;
        if key.starts_with(RESERVED) {
            return Err(refused("is the run time's own key"));
        }
        if name == *own {
            let sum = *total - sizes.get(key).unwrap_or(&0) + size;
            let limit = wire::MOST_BYTES;
            if sum > limit {
                return Err(refused(&format!("would make {sum} bytes for the next modex, but the limit is {limit}")));
            }
            *total = sum;
            sizes.insert(key.into(), size);
        }
        values.entry(name).or_default().insert(key.into(), value);
        Ok(())
    }

    /// A copy of a value, or as `&str`, `&[u8]` or `&Value` a loan of it. It does not communicate.
    ///
    /// It fails with [`Error::NotFound`] or [`Error::WrongType`]. Any integer type that holds the number will do.
    pub fn fetch<'a, T: FromValue<'a>>(&'a self, name: ProcessName, key: &str) -> Result<T> {
        let value = self.database.values.get(&name).and_then(|values| values.get(key));
        let value = value.ok_or_else(|| Error::NotFound(format!("fetch: {name} has no \"{key:.60}\"")))?;
        T::from_value(value).ok_or_else(|| {
            Error::WrongType(format!(
                "fetch: \"{key:.60}\" of {name} is {}, which is no {}",
                value.describe(),
                type_name::<T>()
            ))
        })
    }

    /// Fetches [`LOCALITY`].
    pub fn locality(&self, name: ProcessName) -> Result<Locality> {
        self.fetch(name, LOCALITY)
    }
}
