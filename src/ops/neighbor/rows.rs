//! The check that both ends of a halo exchange mean the same rows. MPI notices only a block that is too long.

use std::ffi::c_int;
use std::sync::Arc;

use bytemuck::Pod;

use crate::base::digest;
use crate::base::element::tag_of;
use crate::base::opaque::{type_name, without_paths};
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::ops::support::macros::post;
use crate::request::{Mode, Posted};

const NAME: &str = "halo exchange";
const WORDS: usize = 3;

/// The columns of a row, the bytes of an element, and a code for its type.
type Row = [u64; WORDS];

fn row_of<T: Pod>(columns: usize) -> Row {
    let code = match tag_of::<T>() {
        Some(tag) => tag as u64,
        None => digest::of_text(&without_paths(type_name::<T>())),
    };
    [columns as u64, size_of::<T>() as u64, code]
}

/// Fails on every rank unless all have the same rows. Collective.
#[track_caller]
pub(super) fn compare_among_all<T: Pod>(comm: &Communicator, columns: usize) -> Result<()> {
    let digest = digest::of_numbers(row_of::<T>(columns).map(|word| word as usize));
    comm.fail_unless_alike(Ok(()), digest, || {
        let problem =
            format_args!("the ranks' rows differ; this rank's have {columns} columns of {}", type_name::<T>());
        Error::invalid(MpiErrorClass::Type, NAME, problem)
    })
}

/// An alltoallv that takes a [`Row`] along each edge that has a block.
#[derive(Debug)]
pub(super) struct RowCheck {
    to_neighbors: bool,
    send_counts: Vec<c_int>,
    send_displs: Vec<c_int>,
    recv_counts: Vec<c_int>,
    recv_displs: Vec<c_int>,
    /// The ranks that send a block.
    sources: Vec<i32>,
}

impl RowCheck {
    pub(super) fn new(comm: &Communicator, to_neighbors: bool, send_sizes: &[usize], recv_sizes: &[usize]) -> Self {
        // The spare entry gives a side with no blocks a real address.
        let counts = |sizes: &[usize]| {
            Vec::from_iter(sizes.iter().chain(&[0]).map(|size| if *size > 0 { WORDS as c_int } else { 0 }))
        };
        let graph = comm.neighbors().filter(|_| to_neighbors);
        let mut sources = Vec::new();
        let mut recv_displs = vec![0; recv_sizes.len() + 1];
        for slot in (0..recv_sizes.len()).filter(|slot| recv_sizes[*slot] > 0) {
            recv_displs[slot] = (sources.len() * WORDS) as c_int;
            sources.push(graph.map_or(slot as i32, |graph| graph.sources()[slot]));
        }
        Self {
            to_neighbors,
            send_counts: counts(send_sizes),
            send_displs: vec![0; send_sizes.len() + 1],
            recv_counts: counts(recv_sizes),
            recv_displs,
            sources,
        }
    }

    /// Adds the check to a nonblocking exchange, which then fails on a rank that has got other rows than its own.
    pub(super) fn post<T: Pod, M: Mode>(
        self: Arc<Self>,
        comm: &Communicator,
        mode: &mut M,
        columns: usize,
    ) -> Posted<M> {
        // The first is sent, and the others are received.
        let mut rows = vec![row_of::<T>(columns); 1 + self.sources.len()];
        let send = rows.as_mut_ptr();
        let recv = send.wrapping_add(1).cast();
        let send = send.cast_const().cast();
        let send_counts = self.send_counts.as_ptr();
        let send_displs = self.send_displs.as_ptr();
        let recv_counts = self.recv_counts.as_ptr();
        let recv_displs = self.recv_displs.as_ptr();
        let word = crate::api::MPI_UINT64_T;
        post!(
            mode, comm, (send, send_counts, send_displs, word, recv, recv_counts, recv_displs, word),
            [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
            if self.to_neighbors => [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init]
        )?;
        mode.verify(move || match rows[1..].iter().position(|row| *row != rows[0]) {
            Some(index) => Err(mismatch(self.sources[index], rows[1 + index], rows[0], type_name::<T>())),
            None => Ok(()),
        });
        Ok(())
    }
}

#[cold]
fn mismatch(source: i32, [columns, size, _]: Row, [own_columns, own_size, _]: Row, own_type: &str) -> Error {
    let problem = if (columns, size) == (own_columns, own_size) {
        format!("rank {source} has sent elements of another type than {own_type}")
    } else {
        format!(
            "rank {source} has sent rows with {columns} columns of {size} bytes, but this rank's have {own_columns} \
             columns of {own_size} bytes"
        )
    };
    Error::invalid(MpiErrorClass::Type, NAME, problem)
}
