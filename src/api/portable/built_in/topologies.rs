//! Grids and graphs, in which the process can be its own neighbour.

use std::ffi::c_int;

use super::super::generated::types::*;
use super::communicators::{answer, construct, topology_of};
use super::datatypes::length;
use super::errors::{Code, Failure, failure};
use super::state::{Topology, on};

fn periods_of(comm: MPI_Comm) -> Result<Vec<c_int>, Failure> {
    if let Topology::Grid(periods) = topology_of(comm)? { Ok(periods) } else { Err(failure(MPI_ERR_TOPOLOGY)) }
}

fn edges_of(comm: MPI_Comm) -> Result<c_int, Failure> {
    if let Topology::Graph(edges) = topology_of(comm)? { Ok(edges) } else { Err(failure(MPI_ERR_TOPOLOGY)) }
}

unsafe fn numbers(count: c_int, first: *const c_int) -> Result<Vec<c_int>, Failure> {
    Ok(Vec::from_iter((0..length(count)?).map(|index| first.add(index).read())))
}

exports!(
    MPI_Topo_test,
    MPI_Cart_create,
    MPI_Cart_sub,
    MPI_Cartdim_get,
    MPI_Cart_get,
    MPI_Cart_shift,
    MPI_Dist_graph_create_adjacent,
    MPI_Dist_graph_neighbors_count,
    MPI_Dist_graph_neighbors,
);

unsafe extern "C" fn MPI_Topo_test(comm: MPI_Comm, kind: *mut c_int) -> Code {
    kind.write(match topology_of(comm)? {
        Topology::None => MPI_UNDEFINED,
        Topology::Grid(_) => MPI_CART,
        Topology::Graph(_) => MPI_DIST_GRAPH,
    });
    Ok(())
}

unsafe extern "C" fn MPI_Cart_create(
    comm: MPI_Comm,
    count: c_int,
    dims: *const c_int,
    periods: *const c_int,
    _: c_int,
    new: *mut MPI_Comm,
) -> Code {
    on(comm, &|_| {
        if numbers(count, dims)?.iter().any(|dim| *dim != 1) {
            return Err(failure(MPI_ERR_DIMS));
        }
        construct(comm, Some(Topology::Grid(numbers(count, periods)?)), new)
    })
}

unsafe extern "C" fn MPI_Cart_sub(comm: MPI_Comm, remains: *const c_int, new: *mut MPI_Comm) -> Code {
    on(comm, &|_| {
        let mut kept = Vec::new();
        for (index, period) in periods_of(comm)?.into_iter().enumerate() {
            if remains.add(index).read() != 0 {
                kept.push(period);
            }
        }
        construct(comm, Some(Topology::Grid(kept)), new)
    })
}

unsafe extern "C" fn MPI_Cartdim_get(comm: MPI_Comm, count: *mut c_int) -> Code {
    on(comm, &|_| answer(comm, periods_of(comm)?.len() as c_int, count))
}

unsafe extern "C" fn MPI_Cart_get(
    comm: MPI_Comm,
    room: c_int,
    dims: *mut c_int,
    periods: *mut c_int,
    coords: *mut c_int,
) -> Code {
    on(comm, &|_| {
        for (index, period) in (0..length(room)?).zip(periods_of(comm)?) {
            dims.add(index).write(1);
            periods.add(index).write(period);
            coords.add(index).write(0);
        }
        Ok(())
    })
}

unsafe extern "C" fn MPI_Cart_shift(
    comm: MPI_Comm,
    direction: c_int,
    steps: c_int,
    source: *mut c_int,
    dest: *mut c_int,
) -> Code {
    on(comm, &|_| {
        let period = *periods_of(comm)?.get(length(direction)?).ok_or(failure(MPI_ERR_DIMS))?;
        source.write(if period != 0 || steps == 0 { 0 } else { MPI_PROC_NULL });
        dest.write(source.read());
        Ok(())
    })
}

/// The weights are not kept.
unsafe extern "C" fn MPI_Dist_graph_create_adjacent(
    comm: MPI_Comm,
    in_degree: c_int,
    sources: *const c_int,
    _: *const c_int,
    out_degree: c_int,
    destinations: *const c_int,
    _: *const c_int,
    _: MPI_Info,
    _: c_int,
    new: *mut MPI_Comm,
) -> Code {
    on(comm, &|_| {
        let sources = numbers(in_degree, sources)?;
        if sources != numbers(out_degree, destinations)? || sources.iter().any(|rank| *rank != 0) {
            return Err(failure(MPI_ERR_TOPOLOGY));
        }
        construct(comm, Some(Topology::Graph(in_degree)), new)
    })
}

unsafe extern "C" fn MPI_Dist_graph_neighbors_count(
    comm: MPI_Comm,
    in_degree: *mut c_int,
    out_degree: *mut c_int,
    is_weighted: *mut c_int,
) -> Code {
    on(comm, &|_| {
        in_degree.write(edges_of(comm)?);
        out_degree.write(in_degree.read());
        is_weighted.write(0);
        Ok(())
    })
}

unsafe extern "C" fn MPI_Dist_graph_neighbors(
    comm: MPI_Comm,
    room_for_sources: c_int,
    sources: *mut c_int,
    _: *mut c_int,
    room_for_destinations: c_int,
    destinations: *mut c_int,
    _: *mut c_int,
) -> Code {
    on(comm, &|_| {
        sources.write_bytes(0, length(edges_of(comm)?.min(room_for_sources))?);
        destinations.write_bytes(0, length(edges_of(comm)?.min(room_for_destinations))?);
        Ok(())
    })
}
