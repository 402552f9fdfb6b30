//! How the monitor gets the other ranks' snapshots.
//!
//! A rank that hangs, or is outside MPI, cannot answer through MPI. So each has a thread that connects to the leader by
//! TCP, and sends a snapshot whenever it is asked. The leader listens on the loopback address if all ranks are on its
//! host. It takes only connections that begin with a secret, which the team has got through MPI, and stops listening
//! once it has them all.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{mem, thread};

use nanoserde::{DeBin, SerBin};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::analysis::Snapshots;
use super::snapshot::Snapshot;
use crate::diagnostics::team;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How long the monitor waits for a rank's answer, or for the secret.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

/// Where the leader listens.
#[derive(SerBin, DeBin)]
pub struct Address {
    pub(super) host: String,
    port: u16,
    secret: [u64; 2],
}

#[derive(Default)]
pub(super) struct Links {
    /// It is gone once all ranks have connected.
    listener: Option<TcpListener>,
    secret: [u64; 2],
    links: Vec<Link>,
}

struct Link {
    rank: i32,
    /// It does not block.
    stream: TcpStream,
    /// The start of the answer, while the rank owes one.
    answer: Option<Vec<u8>>,
}

/// What a rank does about the monitor.
pub(super) enum Part {
    Monitors(Links),
    Answers(Address),
    /// The leader cannot listen, for this reason.
    Unlinked(String),
}

/// Collective over the team.
pub(super) fn arrange(guard: &CallGuard) -> Result<Part> {
    if team().members.len() == 1 {
        return Ok(Part::Monitors(Links::default()));
    }
    let mut links = None;
    let hosts = team().gather_hosts(guard)?;
    let (address, problem) = team().broadcast(guard, || match Links::listen(&hosts.unwrap_or_default()) {
        Ok((listening, address)) => {
            links = Some(listening);
            (Some(address), String::new())
        }
        Err(error) => (None, error.to_string()),
    })?;
    Ok(match (links, address) {
        (Some(links), _) => Part::Monitors(links),
        (None, Some(address)) => Part::Answers(address),
        (None, None) => Part::Unlinked(problem),
    })
}

impl Links {
    /// `hosts` has the name of each member's host.
    fn listen(hosts: &[String]) -> io::Result<(Self, Address)> {
        // The connections must not use up the program's own files.
        let mut files = getrlimit(Resource::Nofile);
        files.current =
            files.current.map(|current| (current + hosts.len() as u64).min(files.maximum.unwrap_or(u64::MAX)));
        let _ = setrlimit(Resource::Nofile, files);

        let (interface, host) = if hosts.iter().all(|host| *host == hosts[0]) {
            (Ipv4Addr::LOCALHOST, Ipv4Addr::LOCALHOST.to_string())
        } else {
            (Ipv4Addr::UNSPECIFIED, hosts[0].clone())
        };
        let listener = TcpListener::bind((interface, 0))?;
        listener.set_nonblocking(true)?;
        let random = RandomState::new();
        let secret = [0, 1].map(|word| random.hash_one(word));
        let address = Address { host, port: listener.local_addr()?.port(), secret };
        Ok((Self { listener: Some(listener), secret, links: Vec::new() }, address))
    }

    /// The snapshots of this rank, and of the others that answer in time. Each is taken after this is called.
    pub(super) fn ask(&mut self, is_detailed: bool) -> Snapshots {
        self.accept();
        // An answer that comes too late is thrown away.
        self.links.retain_mut(|link| link.read().is_ok());
        let (mut asked, mut rest): (Vec<_>, Vec<_>) =
            mem::take(&mut self.links).into_iter().partition(|link| link.answer.is_none());
        asked.retain_mut(|link| link.ask(is_detailed).is_ok());

        let mut snapshots = Snapshots::from([(team().rank(), Snapshot::take(is_detailed))]);
        let start = Instant::now();
        while !asked.is_empty() && start.elapsed() < TIME_TO_ANSWER {
            thread::sleep(POLL);
            for mut link in mem::take(&mut asked) {
                match link.read() {
                    Ok(Some(snapshot)) => {
                        snapshots.insert(link.rank, snapshot);
                        rest.push(link);
                    }
                    Ok(None) => asked.push(link),
                    // The rank has ended.
                    Err(_) => {}
                }
            }
        }
        self.links = rest.into_iter().chain(asked).collect();
        snapshots
    }

    fn accept(&mut self) {
        while let Some(Ok((stream, _))) = self.listener.as_ref().map(TcpListener::accept) {
            self.links.extend(Link::greeted(stream, self.secret));
            if self.links.len() + 1 == team().members.len() {
                self.listener = None;
            }
        }
    }
}

impl Link {
    fn greeted(mut stream: TcpStream, secret: [u64; 2]) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(TIME_TO_ANSWER))?;
        let mut greeting = [0_u64; 3];
        stream.read_exact(bytemuck::bytes_of_mut(&mut greeting))?;
        let [given @ .., rank] = greeting;
        if given != secret {
            return Err(ErrorKind::PermissionDenied.into());
        }
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self { rank: rank as i32, stream, answer: None })
    }

    fn ask(&mut self, is_detailed: bool) -> io::Result<()> {
        self.answer = Some(Vec::new());
        self.stream.write_all(&[is_detailed.into()])
    }

    /// Reads what has come of the answer, which is its length and then the snapshot.
    fn read(&mut self) -> io::Result<Option<Snapshot>> {
        let Some(answer) = &mut self.answer else { return Ok(None) };
        match self.stream.read_to_end(answer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
        let Some((len, bytes)) = answer.split_first_chunk() else { return Ok(None) };
        if (bytes.len() as u64) < u64::from_le_bytes(*len) {
            return Ok(None);
        }
        let snapshot = Snapshot::deserialize_bin(bytes).map_err(io::Error::other)?;
        self.answer = None;
        Ok(Some(snapshot))
    }
}

impl Address {
    pub(super) fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect((self.host.as_str(), self.port))?;
        stream.set_nodelay(true)?;
        stream.write_all(bytemuck::bytes_of(&[self.secret[0], self.secret[1], team().rank() as u64]))?;
        Ok(stream)
    }
}

/// Answers the monitor until it has gone.
pub(super) fn answer(mut stream: TcpStream) -> io::Result<()> {
    loop {
        let mut is_detailed = [0];
        stream.read_exact(&mut is_detailed)?;
        let bytes = Snapshot::take(is_detailed != [0]).serialize_bin();
        stream.write_all(&[&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat())?;
    }
}
