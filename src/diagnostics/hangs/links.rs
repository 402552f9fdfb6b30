//! How the monitor gets the other ranks' snapshots.
//!
//! A rank that hangs, or is outside MPI, cannot answer through MPI. So each has a thread that connects to the leader by
//! TCP, and sends a snapshot whenever it is asked. The leader listens on the loopback address if all ranks are on its
//! host, and otherwise on every interface. It takes only connections that begin with a secret, which the team has got through MPI, and stops listening
//! once it has them all.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{mem, thread};

use rustix::process::{Resource, getrlimit, setrlimit};

use super::snapshot::{Snapshot, Snapshots};
use crate::base::wire;
use crate::diagnostics::team::team;
use crate::error::Result;
use crate::lifecycle::CallGuard;

/// How long the monitor waits for a rank's answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);
/// A connection that has not given the secret by then is closed.
const TIME_TO_GREET: Duration = Duration::from_secs(10);
/// Beyond this many such connections, the oldest is closed.
const MOST_STRANGERS: usize = 256;
/// In bytes. A rank whose snapshot would be longer gives a brief one, and a link on which more comes is closed.
const LONGEST_SNAPSHOT: usize = 4 << 20;

/// Where the leader listens.
pub(super) struct Address {
    pub(super) host: String,
    port: u16,
    secret: (u64, u64),
}

wire::for_struct!(Address { host, port, secret });

#[derive(Default)]
pub(super) struct Links {
    /// It is gone once all ranks have connected.
    listener: Option<TcpListener>,
    secret: (u64, u64),
    strangers: VecDeque<Stranger>,
    links: Vec<Link>,
}

/// A connection whose greeting has not all come. It does not block.
struct Stranger {
    stream: TcpStream,
    greeting: Vec<u8>,
    since: Instant,
}

struct Link {
    rank: i32,
    /// It does not block.
    stream: TcpStream,
    /// The start of the answer, while the rank owes one.
    answer: Option<Vec<u8>>,
    /// Whether the monitor is waiting for that answer.
    is_awaited: bool,
}

/// What a rank does about the monitor.
pub(super) enum Duty {
    Monitors(Links),
    Answers(Address),
    /// The leader cannot listen, for this reason.
    Unlinked(String),
}

/// Collective over the team.
pub(super) fn arrange(guard: &CallGuard) -> Result<Duty> {
    if team().members.len() == 1 {
        return Ok(Duty::Monitors(Links::default()));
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
        (Some(links), _) => Duty::Monitors(links),
        (None, Some(address)) => Duty::Answers(address),
        (None, None) => Duty::Unlinked(problem),
    })
}

impl Links {
    /// `hosts` has the name of each member's host.
    fn listen(hosts: &[String]) -> io::Result<(Self, Address)> {
        // The connections must not use up the program's own files.
        let mut files = getrlimit(Resource::Nofile);
        files.current = files
            .current
            .map(|current| (current + (hosts.len() + MOST_STRANGERS) as u64).min(files.maximum.unwrap_or(u64::MAX)));
        let _ = setrlimit(Resource::Nofile, files);

        let (interface, host) = if hosts.iter().all(|host| *host == hosts[0]) {
            (Ipv4Addr::LOCALHOST, Ipv4Addr::LOCALHOST.to_string())
        } else {
            (Ipv4Addr::UNSPECIFIED, hosts[0].clone())
        };
        let listener = TcpListener::bind((interface, 0))?;
        listener.set_nonblocking(true)?;
        let random = RandomState::new();
        let secret = (random.hash_one(0), random.hash_one(1));
        let address = Address { host, port: listener.local_addr()?.port(), secret };
        Ok((Self { listener: Some(listener), secret, ..Self::default() }, address))
    }

    /// The snapshots of this rank, and of the others that answer in time. Each is taken after this is called.
    pub(super) fn ask(&mut self, is_detailed: bool) -> Snapshots {
        self.accept();
        self.links.retain_mut(|link| link.ask(is_detailed).is_ok());

        let mut snapshots = Snapshots::new();
        snapshots.insert(team().rank(), Snapshot::take(is_detailed));
        let start = Instant::now();
        while self.links.iter().any(|link| link.is_awaited) && start.elapsed() < TIME_TO_ANSWER {
            thread::sleep(POLL);
            // A link fails once its rank has ended.
            self.links.retain_mut(|link| link.take_answer(&mut snapshots).is_ok());
        }
        snapshots
    }

    /// It never waits.
    fn accept(&mut self) {
        for stranger in mem::take(&mut self.strangers) {
            self.greet(stranger);
        }
        // With the limit, a stream of connections cannot keep the monitor from its work.
        for _ in 0..team().members.len() + MOST_STRANGERS {
            let Some(Ok((stream, _))) = self.listener.as_ref().map(TcpListener::accept) else { break };
            if stream.set_nonblocking(true).and(stream.set_nodelay(true)).is_ok() {
                self.greet(Stranger { stream, greeting: Vec::new(), since: Instant::now() });
            }
        }
        if self.links.len() + 1 == team().members.len() {
            self.listener = None;
            self.strangers.clear();
        }
    }

    /// Reads what has come of a greeting, and makes a link of the connection once that has the secret.
    fn greet(&mut self, mut stranger: Stranger) {
        let len = wire::len_of(&(self.secret, 0_i32));
        let is_open = read_available(&stranger.stream, &mut stranger.greeting, len);
        let greeting: Option<((u64, u64), i32)> = wire::decode(&stranger.greeting);
        match greeting {
            Some((secret, rank)) if secret == self.secret && team().index_of(rank).is_some() => {
                self.links.push(Link { rank, stream: stranger.stream, answer: None, is_awaited: false });
            }
            None if is_open && stranger.since.elapsed() < TIME_TO_GREET => {
                if self.strangers.len() == MOST_STRANGERS {
                    self.strangers.pop_front();
                }
                self.strangers.push_back(stranger);
            }
            _ => {}
        }
    }
}

/// Adds what has come to `bytes`, up to `limit` in all. It says whether more may come, and there is room for it.
fn read_available(stream: &TcpStream, bytes: &mut Vec<u8>, limit: usize) -> bool {
    let room = limit.saturating_sub(bytes.len()) as u64;
    stream.take(room).read_to_end(bytes).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

impl Link {
    /// An answer that has come too late is thrown away. A rank that still owes one is not asked again.
    fn ask(&mut self, is_detailed: bool) -> io::Result<()> {
        self.read()?;
        self.is_awaited = self.answer.is_none();
        if self.is_awaited {
            self.answer = Some(Vec::new());
            self.stream.write_all(&[is_detailed.into()])?;
        }
        Ok(())
    }

    fn take_answer(&mut self, snapshots: &mut Snapshots) -> io::Result<()> {
        if self.is_awaited
            && let Some(snapshot) = self.read()?
        {
            self.is_awaited = false;
            snapshots.insert(self.rank, snapshot);
        }
        Ok(())
    }

    /// Reads what has come of the answer, which is the snapshot's bytes as a list, so that its length comes first.
    fn read(&mut self) -> io::Result<Option<Snapshot>> {
        let Some(answer) = &mut self.answer else { return Ok(None) };
        // The length takes a few bytes more.
        if !read_available(&self.stream, answer, LONGEST_SNAPSHOT + 64) {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        let Some(bytes) = wire::decode::<Vec<u8>>(answer) else { return Ok(None) };
        let snapshot = wire::decode(&bytes).ok_or(ErrorKind::InvalidData)?;
        self.answer = None;
        Ok(Some(snapshot))
    }
}

impl Address {
    pub(super) fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect((self.host.as_str(), self.port))?;
        stream.set_nodelay(true)?;
        stream.write_all(&wire::encode(&(self.secret, team().rank())))?;
        Ok(stream)
    }
}

/// Answers the monitor until it has gone.
pub(super) fn answer(mut stream: TcpStream) -> io::Result<()> {
    loop {
        let mut is_detailed = [0];
        stream.read_exact(&mut is_detailed)?;
        let mut snapshot = wire::encode(&Snapshot::take(is_detailed != [0]));
        if snapshot.len() > LONGEST_SNAPSHOT {
            snapshot = wire::encode(&Snapshot::take(false));
        }
        stream.write_all(&wire::encode(&snapshot))?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connected() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let theirs = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (ours, _) = listener.accept().unwrap();
        ours.set_nonblocking(true).unwrap();
        (ours, theirs)
    }

    #[test]
    fn a_silent_connection_is_put_aside_and_in_the_end_closed() {
        let mut links = Links::default();
        let mut their_ends = Vec::new();
        for since in [Instant::now(), Instant::now() - TIME_TO_GREET] {
            let (stream, theirs) = connected();
            links.greet(Stranger { stream, greeting: Vec::new(), since });
            their_ends.push(theirs);
        }
        assert_eq!((links.strangers.len(), links.links.len()), (1, 0));
        assert_eq!(their_ends[1].read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn an_answer_that_never_ends_closes_its_link() {
        let (stream, mut theirs) = connected();
        let mut link = Link { rank: 1, stream, answer: Some(Vec::new()), is_awaited: true };
        let writer = thread::spawn(move || while theirs.write_all(&[0x7f; 1 << 16]).is_ok() {});
        while link.read().is_ok() {}
        assert_eq!(link.answer.take().unwrap().len(), LONGEST_SNAPSHOT + 64);
        drop(link);
        writer.join().unwrap();
    }
}
