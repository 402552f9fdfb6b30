//! The rows of serialised values, against a plain message of as many bytes. A call takes one there and back.

use std::ffi::c_int;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::timing::{Buffers, Contender, Result, State, contender};
use crate::api;
use crate::comm::Communicator;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Particle {
    id: u64,
    position: [f64; 3],
    mass: f32,
    kind: u32,
}

#[derive(Serialize, Deserialize)]
struct Marked {
    #[serde(with = "crate::ops::dynamic::bulk")]
    values: Vec<f64>,
}

pub(super) const CASES: &[Case] = &[
    Case::new("value_of_floats", &[plain_message], |comm, len| {
        Ok(there_and_back(comm, Vec::from_iter((0..len).map(|index| (index as f64).sqrt()))))
    }),
    Case::new("value_of_bytes", &[plain_message], |comm, len| {
        Ok(there_and_back(comm, Vec::from_iter((0..len * size_of::<f64>()).map(|index| index as u8))))
    }),
    Case::new("value_of_structs", &[plain_message], |comm, len| {
        let particle = |index| {
            let place = (index as f64).sqrt();
            Particle { id: index as u64, position: [place, -place, 0.1], mass: 0.3, kind: 2 }
        };
        let count = (len * size_of::<f64>()).div_ceil(size_of::<Particle>());
        Ok(there_and_back(comm, Vec::from_iter((0..count).map(particle))))
    }),
    Case::new("value_in_bulk", &[plain_message], |comm, len| {
        Ok(there_and_back(comm, Marked { values: vec![0.1; len] }))
    }),
];

/// Each call replaces it with what has arrived, so it needs no input written.
struct Message<T>(T);

impl<T> State for Message<T> {
    fn input(&mut self) -> &mut [f64] {
        &mut []
    }

    fn output(&mut self) -> &[f64] {
        &[]
    }
}

/// The ranks make pairs, and an odd one out does nothing.
fn peer(comm: &Communicator) -> Option<i32> {
    Some(comm.rank() ^ 1).filter(|peer| *peer < comm.size())
}

fn there_and_back<T: Serialize + DeserializeOwned + 'static>(comm: &Communicator, value: T) -> Box<dyn Contender> {
    let comm = comm.clone();
    contender(Message(value), move |Message(value), _| {
        let Some(peer) = peer(&comm) else { return Ok(()) };
        for is_sender in [comm.rank() < peer, comm.rank() > peer] {
            if is_sender {
                comm.send_value(value, peer, 0)?;
            } else {
                (*value, _) = comm.recv_value(peer, 0)?;
            }
        }
        Ok(())
    })
}

fn plain_message(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let comm = comm.clone();
    Ok(contender(Message(Buffers::new(len, 0)), move |Message(buffers), _| {
        let Some(peer) = peer(&comm) else { return Ok(()) };
        let data = buffers.send.as_mut_ptr().cast();
        for is_sender in [comm.rank() < peer, comm.rank() > peer] {
            // SAFETY: MPI is running on this thread, and the buffer has that many doubles.
            unsafe {
                if is_sender {
                    api::MPI_Send(data, len as c_int, api::MPI_DOUBLE, peer, 0, comm.as_raw())?;
                } else {
                    api::MPI_Recv(data, len as c_int, api::MPI_DOUBLE, peer, 0, comm.as_raw(), api::MPI_STATUS_IGNORE)?;
                }
            }
        }
        Ok(())
    }))
}
