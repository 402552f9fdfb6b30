//! A short ping-pong from rank 0, within its host and to the next.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Result;
use super::survey::Host;
use crate::Communicator;

const SHORT: usize = 8;
const LONG: usize = 4 << 20;
/// For each length.
const TIME: Duration = Duration::from_millis(150);
/// The tags of a round trip and of the last one.
const MORE: i32 = 0;
const LAST: i32 = 1;

#[derive(Deserialize, Serialize)]
pub(super) struct Link {
    pub(super) peer: i32,
    pub(super) same_host: bool,
    pub(super) latency_seconds: f64,
    pub(super) bytes_per_second: f64,
}

/// Collective. Only rank 0 gets the links.
pub(super) fn measure(world: &Communicator, hosts: &[Host]) -> Result<Vec<Link>> {
    let peers = [(hosts[0].ranks.get(1), true), (hosts.get(1).map(|host| &host.ranks[0]), false)];
    let mut links = Vec::new();
    for (peer, same_host) in peers.into_iter().filter_map(|(peer, same_host)| Some((peer?.rank, same_host))) {
        if world.rank() == 0 {
            let latency_seconds = one_way(world, peer, SHORT)?;
            let long = one_way(world, peer, LONG)?;
            links.push(Link { peer, same_host, latency_seconds, bytes_per_second: LONG as f64 / long });
        } else if world.rank() == peer {
            echo(world, SHORT)?;
            echo(world, LONG)?;
        }
    }
    world.barrier()?;
    Ok(links)
}

/// Half the median round trip, in seconds.
fn one_way(world: &Communicator, peer: i32, bytes: usize) -> Result<f64> {
    let sent = Vec::from_iter((0..bytes).map(|index| (index % 251) as u8 + 1));
    let mut back = vec![0; bytes];
    let start = Instant::now();
    let mut times = Vec::new();
    let mut tag = MORE;
    while tag == MORE {
        let round = Instant::now();
        tag = if round - start > TIME && times.len() > 1 { LAST } else { MORE };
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

fn echo(world: &Communicator, bytes: usize) -> Result<()> {
    let mut data = vec![0_u8; bytes];
    let mut tag = MORE;
    while tag == MORE {
        (_, tag, _) = world.recv(&mut data, 0, Communicator::ANY_TAG)?;
        world.send(&data, 0, tag)?;
    }
    Ok(())
}
