//! Any serialisable value, as CBOR. No value is empty in it, so an empty message stands for one that would not encode.

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Parts;
use crate::{Communicator, Error, MpiErrorClass, Result, Status};

/// Always gives something to send, so that no peer is left waiting.
fn encode<T: Serialize + ?Sized>(operation: &str, value: &T) -> (Vec<u8>, Result<()>) {
    let mut bytes = Vec::new();
    match ciborium::into_writer(value, &mut bytes) {
        Ok(()) => (bytes, Ok(())),
        Err(error) => (
            Vec::new(),
            Err(Error::invalid(MpiErrorClass::Type, operation, format_args!("the value does not encode: {error}"))),
        ),
    }
}

fn decode<T: DeserializeOwned>(operation: &str, rank: i32, mut bytes: &[u8]) -> Result<T> {
    if bytes.is_empty() {
        return Err(Error::invalid(
            MpiErrorClass::Type,
            operation,
            format_args!("rank {rank} had no value that it could encode"),
        ));
    }
    let problem = match ciborium::from_reader(&mut bytes) {
        Ok(value) if bytes.is_empty() => return Ok(value),
        Ok(_) => format!("{} bytes are left over", bytes.len()),
        Err(error) => error.to_string(),
    };
    Err(Error::WrongType(format!("{operation}: rank {rank}'s message is no {}: {problem}", type_name::<T>())))
}

fn decode_all<T: DeserializeOwned>(operation: &str, parts: &Parts<u8>) -> Result<Vec<T>> {
    (0..).zip(parts.iter()).map(|(rank, bytes)| decode(operation, rank, bytes)).collect()
}

/// Values travel as CBOR, so all of serde's attributes work. As in JSON, `Some(None)` and `Some(())` arrive as `None`.
/// They may nest 256 deep.
///
/// A value that does not encode is an error on its own rank and on those that were to get it, and leaves none waiting.
/// One that does not decode is [`Error::WrongType`].
impl Communicator {
    /// Sends a value, for [`Self::recv_value`].
    pub fn send_value<T: Serialize + ?Sized>(&self, value: &T, dest: i32, tag: i32) -> Result<()> {
        let (bytes, encoded) = encode("send_value", value);
        self.send(&bytes, dest, tag).and(encoded)
    }

    /// Receives a value. `source` and `tag` may be wildcards.
    pub fn recv_value<T: DeserializeOwned>(&self, source: i32, tag: i32) -> Result<(T, Status)> {
        let (bytes, status) = self.recv_vec(source, tag)?;
        Ok((decode("recv_value", status.source, &bytes)?, status))
    }

    /// Gives every rank a copy of the root's value. The others may give `None`. Collective.
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(&self, value: Option<&T>, root: i32) -> Result<T> {
        const NAME: &str = "broadcast_value";
        let (mut bytes, encoded) =
            value.filter(|_| self.rank() == root).map_or((Vec::new(), Ok(())), |value| encode(NAME, value));
        self.broadcast_vec(&mut bytes, root).and(encoded)?;
        decode(NAME, root, &bytes)
    }

    /// Gives the root every rank's value, in rank order, and the others an empty vector. Collective.
    pub fn gather_values<T: Serialize + DeserializeOwned>(&self, value: &T, root: i32) -> Result<Vec<T>> {
        let (bytes, encoded) = encode("gather_values", value);
        let parts = self.gatherv_parts(&bytes, root)?;
        encoded.and_then(|()| decode_all("gather_values", &parts))
    }

    /// Gives every rank each rank's value, in rank order. Collective.
    pub fn allgather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        let (bytes, encoded) = encode("allgather_values", value);
        let parts = self.allgatherv_parts(&bytes)?;
        encoded.and_then(|()| decode_all("allgather_values", &parts))
    }
}
