//! The rows of a stencil's exchange: all six faces of a cube with one layer of ghosts, to the ranks before and after
//! this one. The size is that of the six faces together.

use std::ffi::c_int;
use std::ops::Range;

use super::case::{Case, Make, SIZES};
use super::timing::{Buffers, Contender, Result, State, contender};
use crate::api::{self, MPI_DOUBLE as DOUBLE, MPI_Datatype, MPI_Request};
use crate::comm::Communicator;
use crate::data::Layout;
use crate::ops::p2p::array_exchange::ArrayExchange;
use crate::ops::p2p::transfers::Transfer;

const FACES: usize = 6;

pub(super) const CASES: &[Case] = &[
    case("array_exchange", |comm, len| in_rust(comm, len, Communicator::array_exchange)),
    case("collective_array_exchange", |comm, len| in_rust(comm, len, Communicator::collective_array_exchange)),
];

const fn case(name: &'static str, in_rust: Make) -> Case {
    // The cube of the longest would take gigabytes.
    Case { sizes: SIZES.split_at(SIZES.len() - 1).0, ..Case::new(name, &[packed_in_c, with_datatypes_in_c], in_rust) }
}

type MakeExchange = fn(&Communicator, Vec<f64>, Vec<Transfer<f64>>) -> crate::error::Result<ArrayExchange<f64>>;

fn in_rust(comm: &Communicator, len: usize, make: MakeExchange) -> Result<Box<dyn Contender>> {
    let side = side(len);
    let mut transfers = Vec::new();
    for (tag, face) in (0..).zip(faces(comm, side)) {
        transfers.push(Transfer::send(Layout::subarray(&[side; 3], &face.edge)?, face.destination, tag));
        transfers.push(Transfer::recv(Layout::subarray(&[side; 3], &face.ghosts)?, face.source, tag));
    }
    Ok(contender(make(comm, vec![0.0; side.pow(3)], transfers)?, |exchange, _| {
        exchange.start()?;
        Ok(exchange.wait().map(drop)?)
    }))
}

impl State for ArrayExchange<f64> {
    fn input(&mut self) -> &mut [f64] {
        self.array().expect("no round is under way")
    }

    fn output(&mut self) -> &[f64] {
        self.input()
    }
}

type Part = [Range<usize>; 3];

/// What goes in one direction.
struct Face {
    edge: Part,
    destination: c_int,
    ghosts: Part,
    source: c_int,
}

/// With the ghosts.
fn side(len: usize) -> usize {
    (len / FACES).isqrt().max(1) + 2
}

fn faces(comm: &Communicator, side: usize) -> Vec<Face> {
    let before = (comm.rank() + comm.size() - 1) % comm.size();
    let after = (comm.rank() + 1) % comm.size();
    let mut faces = Vec::new();
    for axis in 0..3 {
        let layer = |index: usize| [0, 1, 2].map(|each| if each == axis { index..index + 1 } else { 1..side - 1 });
        faces.push(Face { edge: layer(1), destination: before, ghosts: layer(side - 1), source: after });
        faces.push(Face { edge: layer(side - 2), destination: after, ghosts: layer(0), source: before });
    }
    faces
}

/// Visits each element of a layer with its place in a packed face, in loops that a compiler can make the most of.
#[inline(always)]
fn for_each_element([xs, ys, zs]: &Part, side: usize, mut visit: impl FnMut(usize, usize)) {
    let mut packed = 0;
    for x in xs.clone() {
        if zs.len() == 1 {
            for y in ys.clone() {
                visit((x * side + y) * side + zs.start, packed + y - ys.start);
            }
            packed += ys.len();
            continue;
        }
        for y in ys.clone() {
            for z in zs.clone() {
                visit((x * side + y) * side + z, packed + z - zs.start);
            }
            packed += zs.len();
        }
    }
}

fn packed_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let side = side(len);
    let faces = faces(comm, side);
    let area = (side - 2).pow(2);
    let mut outgoing = vec![vec![0.0; area]; FACES];
    let mut incoming = outgoing.clone();
    let comm = comm.as_raw();
    Ok(contender(Buffers::new(side.pow(3), 0), move |Buffers { send: cube, .. }, _| {
        let mut requests = [api::MPI_REQUEST_NULL; 2 * FACES];
        let cube = cube.as_mut_ptr();
        // SAFETY: MPI is running on this thread, a layer lies in the cube and has `area` elements, and the requests are
        // complete before the buffers are used again.
        unsafe {
            for (tag, face) in faces.iter().enumerate() {
                let room = incoming[tag].as_mut_ptr().cast();
                api::MPI_Irecv(room, area as c_int, DOUBLE, face.source, tag as c_int, comm, &mut requests[tag])?;
            }
            for (tag, face) in faces.iter().enumerate() {
                let packed = outgoing[tag].as_mut_ptr();
                for_each_element(&face.edge, side, |from, to| *packed.add(to) = *cube.add(from));
                let request = &mut requests[FACES + tag];
                api::MPI_Isend(packed.cast(), area as c_int, DOUBLE, face.destination, tag as c_int, comm, request)?;
            }
            wait_for_all(&mut requests)?;
            for (face, packed) in faces.iter().zip(&incoming) {
                for_each_element(&face.ghosts, side, |to, from| *cube.add(to) = *packed.as_ptr().add(from));
            }
        }
        Ok(())
    }))
}

struct Subarray(MPI_Datatype);

impl Drop for Subarray {
    fn drop(&mut self) {
        // SAFETY: MPI is running on this thread, and the datatype is this value's.
        let _ = unsafe { api::MPI_Type_free(&mut self.0) };
    }
}

fn with_datatypes_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let side = side(len);
    let datatype_of = |part: &Part| -> Result<_> {
        let dims = [side as c_int; 3];
        let lengths = part.each_ref().map(|range| range.len() as c_int);
        let starts = part.each_ref().map(|range| range.start as c_int);
        let order = api::MPI_ORDER_C;
        let mut new = api::MPI_DATATYPE_NULL;
        // SAFETY: MPI is running on this thread, and the arrays have three entries.
        unsafe {
            api::MPI_Type_create_subarray(
                3,
                dims.as_ptr(),
                lengths.as_ptr(),
                starts.as_ptr(),
                order,
                DOUBLE,
                &mut new,
            )?;
            api::MPI_Type_commit(&mut new)?;
        }
        Ok(Subarray(new))
    };
    let faces = faces(comm, side);
    let edges = faces.iter().map(|face| datatype_of(&face.edge)).collect::<Result<Vec<_>>>()?;
    let ghosts = faces.iter().map(|face| datatype_of(&face.ghosts)).collect::<Result<Vec<_>>>()?;
    let comm = comm.as_raw();
    Ok(contender(Buffers::new(side.pow(3), 0), move |Buffers { send: cube, .. }, _| {
        let mut requests = [api::MPI_REQUEST_NULL; 2 * FACES];
        let cube = cube.as_mut_ptr().cast();
        // SAFETY: MPI is running on this thread, the datatypes lie in the cube, and no ghost is in another layer.
        unsafe {
            for (tag, face) in faces.iter().enumerate() {
                api::MPI_Irecv(cube, 1, ghosts[tag].0, face.source, tag as c_int, comm, &mut requests[tag])?;
            }
            for (tag, face) in faces.iter().enumerate() {
                api::MPI_Isend(
                    cube,
                    1,
                    edges[tag].0,
                    face.destination,
                    tag as c_int,
                    comm,
                    &mut requests[FACES + tag],
                )?;
            }
            wait_for_all(&mut requests)
        }
    }))
}

/// # Safety
/// MPI is running on this thread, and the requests are live.
unsafe fn wait_for_all(requests: &mut [MPI_Request]) -> Result<()> {
    // SAFETY: the caller vouches for them.
    Ok(unsafe { api::MPI_Waitall(requests.len() as c_int, requests.as_mut_ptr(), api::MPI_STATUSES_IGNORE) }?)
}
