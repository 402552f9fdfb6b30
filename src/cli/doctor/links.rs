//! A short ping-pong from rank 0, within its host and to the next.

use std::time::{Duration, Instant};

use super::super::error::Result;
use super::hosts::Host;
use crate::base::{json, wire};
use crate::comm::Communicator;

/// The bytes in a message that measures latency.
const SHORT: usize = 8;
/// The bytes in a message that measures bandwidth.
const LONG: usize = 4 << 20;
/// How long the messages of each length go back and forth.
const TIME_PER_LENGTH: Duration = Duration::from_millis(150);
/// The tag of a round trip that another follows.
const MORE: i32 = 0;
/// The tag of the last round trip.
const LAST: i32 = 1;

pub(super) struct Link {
    pub(super) peer: i32,
    pub(super) same_host: bool,
    pub(super) latency_seconds: f64,
    pub(super) bytes_per_second: f64,
}

wire::for_struct!(Link { peer, same_host, latency_seconds, bytes_per_second });
json::for_struct!(Link { peer, same_host, latency_seconds, bytes_per_second });

/// Collective. Only rank 0 gets the links.
pub(super) fn measure(world: &Communicator, hosts: &[Host]) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    if let Some(neighbor) = hosts[0].ranks.get(1) {
        links.extend(ping_pong(world, neighbor.rank, &hosts[0])?);
    }
    if let Some(next_host) = hosts.get(1) {
        links.extend(ping_pong(world, next_host.ranks[0].rank, &hosts[0])?);
    }
    world.barrier()?;
    Ok(links)
}

/// Measures the link from rank 0, which is on `first_host`, to `peer`. Only rank 0 gets the link.
fn ping_pong(world: &Communicator, peer: i32, first_host: &Host) -> Result<Option<Link>> {
    if world.rank() == 0 {
        let same_host = first_host.ranks.iter().any(|rank| rank.rank == peer);
        let latency_seconds = one_way_seconds(world, peer, SHORT)?;
        let bytes_per_second = LONG as f64 / one_way_seconds(world, peer, LONG)?;
        return Ok(Some(Link { peer, same_host, latency_seconds, bytes_per_second }));
    }
    if world.rank() == peer {
        echo(world, SHORT)?;
        echo(world, LONG)?;
    }
    Ok(None)
}

/// Half the median round trip, in seconds.
fn one_way_seconds(world: &Communicator, peer: i32, bytes: usize) -> Result<f64> {
    let sent: Vec<u8> = (0..bytes).map(|index| (index % 251) as u8 + 1).collect();
    let mut back = vec![0; bytes];
    let start = Instant::now();
    let mut times = Vec::new();
    let mut tag = MORE;
    while tag == MORE {
        let round = Instant::now();
        tag = if round - start > TIME_PER_LENGTH && times.len() > 1 { LAST } else { MORE };
        world.send(&sent, peer, tag)?;
        world.recv(&mut back, peer, tag)?;
        times.push(round.elapsed());
    }
    if back != sent {
        return Err(format!("{bytes} bytes came back changed from rank {peer}").into());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() / 2.0)
}

/// Sends each message of rank 0 back, up to the last one.
fn echo(world: &Communicator, bytes: usize) -> Result<()> {
    let mut data = vec![0_u8; bytes];
    let mut tag = MORE;
    while tag == MORE {
        (_, tag, _) = world.recv(&mut data, 0, Communicator::ANY_TAG)?;
        world.send(&data, 0, tag)?;
    }
    Ok(())
}
