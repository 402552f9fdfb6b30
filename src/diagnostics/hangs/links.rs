//! How the monitor gets the other ranks' snapshots.
//!
//! A rank that hangs, or is outside MPI, cannot answer through MPI. So each has a thread that connects to the leader by
//! TCP, and sends a snapshot whenever it is asked. The leader listens on the loopback address if all ranks are on its
//! host. It takes only connections that begin with a secret, which the team has got through MPI, and stops listening
//! once it has them all.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit, setrlimit};

use super::snapshot::{Snapshot, Snapshots};
use crate::base::wire;
use crate::diagnostics::team::team;
use crate::error::Result;
use crate::lifecycle::CallGuard;
use crate::lifecycle::watchdog::{self, Watchdog};

/// How long the monitor waits for a rank's answer, or for the secret.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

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
    links: Vec<Link>,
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
        let secret = (random.hash_one(0), random.hash_one(1));
        let address = Address { host, port: listener.local_addr()?.port(), secret };
        Ok((Self { listener: Some(listener), secret, links: Vec::new() }, address))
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
    fn greeted(mut stream: TcpStream, secret: (u64, u64)) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(TIME_TO_ANSWER))?;
        let mut greeting = vec![0; wire::len_of(&(secret, 0_i32))];
        stream.read_exact(&mut greeting)?;
        let (given, rank): ((u64, u64), i32) = wire::decode(&greeting).ok_or(ErrorKind::InvalidData)?;
        if given != secret {
            return Err(ErrorKind::PermissionDenied.into());
        }
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self { rank, stream, answer: None, is_awaited: false })
    }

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
        match self.stream.read_to_end(answer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return Err(ErrorKind::ConnectionAborted.into()),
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
pub(super) fn answer(mut stream: TcpStream, watchdog: &Watchdog) -> io::Result<()> {
    stream.set_read_timeout(Some(watchdog::PAUSE))?;
    loop {
        watchdog.look();
        let mut is_detailed = [0];
        match stream.read_exact(&mut is_detailed) {
            Ok(()) => stream.write_all(&wire::encode(&wire::encode(&Snapshot::take(is_detailed != [0]))))?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
}
