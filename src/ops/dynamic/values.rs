//! Any serialisable value, as MessagePack. No value is empty in it, so an empty message stands for one that would not encode.

use std::any::type_name;
use std::io;

use rmp_serde::{Deserializer, Serializer, decode, encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::faithful::{Faithful, MAX_DEPTH};
use super::fill::joined;
use super::parts::Parts;
use crate::comm::Communicator;
use crate::comm::envelope;
use crate::diagnostics::as_one_call;
use crate::error::{Error, MpiErrorClass, Result};
use crate::ops::p2p::send::SendTo;
use crate::request::scope;
use crate::request::status::Status;

/// There are always bytes to send, so that no peer is left waiting.
pub(super) struct Encoded {
    pub(super) bytes: Vec<u8>,
    pub(super) result: Result<()>,
}

/// Bytes that fail to grow where a plain vector would end the process.
struct Growing(Vec<u8>);

impl io::Write for Growing {
    #[inline]
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.write_all(more).map(|()| more.len())
    }

    #[inline(always)]
    fn write_all(&mut self, more: &[u8]) -> io::Result<()> {
        self.0.try_reserve(more.len())?;
        self.0.extend_from_slice(more);
        Ok(())
    }

    #[inline]
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn encode<T: Serialize + ?Sized>(operation: &str, value: &T) -> Encoded {
    const FIRST_CAPACITY: usize = 512;
    // Without their names, fields could be neither skipped nor flattened.
    let mut serializer = Serializer::new(Growing(Vec::with_capacity(FIRST_CAPACITY))).with_struct_map();
    let error = match Faithful::new(value).serialize(&mut serializer) {
        Ok(()) => return Encoded { bytes: serializer.into_inner().0, result: Ok(()) },
        Err(encode::Error::InvalidValueWrite(_)) => {
            Error::invalid(MpiErrorClass::NoMem, operation, "there is no memory for the encoded value")
        }
        Err(error) => {
            Error::invalid(MpiErrorClass::Type, operation, format_args!("the value does not encode: {error}"))
        }
    };
    Encoded { bytes: Vec::new(), result: Err(error) }
}

/// Each value's bytes, and the first error.
fn encode_all<T: Serialize>(operation: &str, values: &[T]) -> (Vec<Vec<u8>>, Result<()>) {
    let mut parts = Vec::new();
    let mut all_encode = Ok(());
    for value in values {
        let encoded = encode(operation, value);
        parts.push(encoded.bytes);
        all_encode = all_encode.and(encoded.result);
    }
    (parts, all_encode)
}

pub(super) fn decode<T: DeserializeOwned>(operation: &str, rank: i32, bytes: &[u8]) -> Result<T> {
    if bytes.is_empty() {
        let problem = format_args!("rank {rank} had no value that it could encode");
        return Err(Error::invalid(MpiErrorClass::Type, operation, problem));
    }
    let mut deserializer = Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_DEPTH + 1);
    let problem = match T::deserialize(&mut deserializer) {
        Ok(value) if is_at_the_end(&mut deserializer) => return Ok(value),
        Ok(_) => "some bytes are left over".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::WrongType(format!("{operation}: rank {rank}'s message is no {}: {problem}", type_name::<T>())))
}

/// Whether not even the first byte of another value can be read.
fn is_at_the_end(deserializer: &mut Deserializer<decode::ReadRefReader<'_, [u8]>>) -> bool {
    matches!(<()>::deserialize(deserializer), Err(decode::Error::InvalidMarkerRead(_)))
}

fn decode_all<T: DeserializeOwned>(operation: &str, parts: &Parts<u8>) -> Result<Vec<T>> {
    (0..).zip(parts.iter()).map(|(rank, bytes)| decode(operation, rank, bytes)).collect()
}

/// Any serialisable value, with the `serde` feature.
///
/// Values travel as MessagePack, and serde's attributes have their usual effects: a skipped field is not sent, and an
/// untagged enum becomes the first variant that fits. Mark a long vector of numbers with [`bulk`](crate::bulk). Three
/// kinds of value, which the format would change or refuse, do not encode:
///
/// - `Some(None)`, `Some(())` and the like, which it cannot tell from `None`.
/// - One that nests more than 256 deep. Each sequence, tuple, map, struct and enum is a level, and the fields of a
///   tuple or struct variant are one more.
/// - A string, sequence or map whose length is 2^32 or more, unless it is marked.
///
/// A value that does not encode is an error on its own rank and on the ranks that were to get it, and leaves none of
/// them waiting. So is one whose encoding there is no memory for.
impl Communicator {
    /// Sends a value to the rank `dest`, which takes it with [`Self::recv_value`].
    ///
    /// Calls `MPI_Send`. Not collective.
    ///
    /// # Errors
    /// Class `Type` if the value does not encode, and those of [`Self::send`].
    #[track_caller]
    pub fn send_value<T: Serialize + ?Sized>(&self, value: &T, dest: i32, tag: i32) -> Result<()> {
        let encoded = encode("send_value", value);
        as_one_call("send_value", || self.send(&encoded.bytes, dest, tag))?;
        encoded.result
    }

    /// Waits for a value from [`Self::send_value`]. `source` and `tag` may be wildcards. The status counts bytes.
    ///
    /// Calls `MPI_Mprobe` and `MPI_Mrecv`. Not collective.
    ///
    /// # Errors
    /// [`Error::WrongType`] if the message is no `T`, and class `Type` if the sender's value did not encode. Also those
    /// of [`Self::probe`].
    #[track_caller]
    pub fn recv_value<T: DeserializeOwned>(&self, source: i32, tag: i32) -> Result<(T, Status)> {
        let (bytes, status) = as_one_call("recv_value", || self.recv_vec(source, tag))?;
        Ok((decode("recv_value", status.source, &bytes)?, status))
    }

    /// Sends `value` to `dest` and receives a value from `source` at once, so that ranks in a ring do not wait for each
    /// other. It gives `None` if `source` is [`Self::PROC_NULL`], as it is at the edge of a grid.
    ///
    /// Calls `MPI_Isend`, `MPI_Mprobe`, `MPI_Mrecv` and `MPI_Wait`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send_value`] and [`Self::recv_value`].
    #[track_caller]
    pub fn sendrecv_value<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        dest: i32,
        sendtag: i32,
        source: i32,
        recvtag: i32,
    ) -> Result<Option<(T, Status)>> {
        const NAME: &str = "sendrecv_value";
        envelope::outgoing(NAME, self, dest, sendtag)?;
        envelope::incoming(NAME, self, source, recvtag)?;
        let encoded = encode(NAME, value);
        let (bytes, status) = as_one_call(NAME, || {
            scope(|s| {
                s.start(self, SendTo::new(&encoded.bytes, dest, sendtag))?;
                self.recv_vec(source, recvtag)
            })
        })?;
        encoded.result?;
        if source == Self::PROC_NULL {
            return Ok(None);
        }
        Ok(Some((decode(NAME, status.source, &bytes)?, status)))
    }

    /// Gives each rank `r` a copy of the root's `values[r]`. The other ranks' `values` are ignored.
    ///
    /// Makes the calls of [`Self::scatterv_vec`]. Collective.
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless the root has a value for each rank. Class `Type` if a value does not encode,
    /// and [`Error::WrongType`] if it is no `T`. Also those of [`Self::scatterv_vec`].
    #[track_caller]
    pub fn scatter_values<T: Serialize + DeserializeOwned>(&self, values: &[T], root: i32) -> Result<T> {
        const NAME: &str = "scatter_values";
        let (parts, mut all_encode) = encode_all(NAME, if self.rank() == root { values } else { &[] });
        let (bytes, counts) = match joined(NAME, &parts) {
            Ok(bytes) => (bytes, Vec::from_iter(parts.into_iter().map(|part| part.len()))),
            Err(error) => {
                all_encode = Err(error);
                (Vec::new(), vec![0; parts.len()])
            }
        };
        let own = as_one_call(NAME, || self.scatterv_vec(&bytes, &counts, root));
        if self.rank() == root && values.len() != self.size_usize() {
            let problem = format_args!("there are {} values for {} ranks", values.len(), self.size());
            return Err(Error::invalid(MpiErrorClass::Count, NAME, problem));
        }
        all_encode?;
        decode(NAME, root, &own?)
    }

    /// Sends each rank `r` a copy of `values[r]`, and gives what each rank has sent to this one, in rank order.
    ///
    /// Makes the calls of [`Self::alltoallv_vec`]. Collective.
    ///
    /// # Errors
    /// Class `Count`, on every rank, unless each has a value for each rank. Class `Type` if a value does not encode, and
    /// [`Error::WrongType`] if another rank's value is no `T`. Also those of [`Self::alltoallv_vec`].
    #[track_caller]
    pub fn alltoall_values<T: Serialize + DeserializeOwned>(&self, values: &[T]) -> Result<Vec<T>> {
        const NAME: &str = "alltoall_values";
        let (parts, all_encode) = encode_all(NAME, values);
        let arrived = as_one_call(NAME, || self.alltoall_vecs(&parts))?;
        all_encode?;
        decode_all(NAME, &arrived)
    }

    /// Gives every rank a copy of the root's value. The other ranks may give `None`.
    ///
    /// Makes the calls of [`Self::broadcast_vec`]. Collective.
    ///
    /// # Errors
    /// Class `Type` if the root gives `None` or a value that does not encode, and [`Error::WrongType`] if the root's
    /// value is no `T`. Also those of [`Self::broadcast`].
    #[track_caller]
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(&self, value: Option<&T>, root: i32) -> Result<T> {
        const NAME: &str = "broadcast_value";
        let mut encoded = match value {
            Some(value) if self.rank() == root => encode(NAME, value),
            _ => Encoded { bytes: Vec::new(), result: Ok(()) },
        };
        as_one_call(NAME, || self.broadcast_vec(&mut encoded.bytes, root))?;
        encoded.result?;
        decode(NAME, root, &encoded.bytes)
    }

    /// Gives the root every rank's value, in rank order. The other ranks get an empty vector.
    ///
    /// Makes the calls of [`Self::gatherv_vec`]. Collective.
    ///
    /// # Errors
    /// Class `Type` if a value does not encode, and [`Error::WrongType`] if another rank's value is no `T`. Also those
    /// of [`Self::gatherv_vec`].
    #[track_caller]
    pub fn gather_values<T: Serialize + DeserializeOwned>(&self, value: &T, root: i32) -> Result<Vec<T>> {
        let encoded = encode("gather_values", value);
        let parts = as_one_call("gather_values", || self.gatherv_parts(&encoded.bytes, root))?;
        encoded.result?;
        decode_all("gather_values", &parts)
    }

    /// Gives every rank each rank's value, in rank order.
    ///
    /// Makes the calls of [`Self::allgatherv_vec`]. Collective.
    ///
    /// # Errors
    /// Class `Type` if a value does not encode, and [`Error::WrongType`] if another rank's value is no `T`. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn allgather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        let encoded = encode("allgather_values", value);
        let parts = as_one_call("allgather_values", || self.allgatherv_parts(&encoded.bytes))?;
        encoded.result?;
        decode_all("allgather_values", &parts)
    }
}
