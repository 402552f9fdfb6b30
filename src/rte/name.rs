//! Process names, as Open MPI writes and compares them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::BitOr;
use std::str::FromStr;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, MpiErrorClass};

const WILDCARD: u32 = 0xFFFF_FFFE;
const INVALID: u32 = 0xFFFF_FFFF;

/// A process's name: its job, and its rank there.
///
/// A name prints and parses as `[[family,local],vpid]`, and can be sent like any other [`Pod`]. No method is collective
/// or makes an MPI call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct ProcessName {
    /// The job: its family in the high 16 bits, and its number there in the low.
    pub jobid: u32,
    /// The rank in the job's world.
    pub vpid: u32,
}

// SAFETY: it is two integers, for which zero is valid.
unsafe impl Zeroable for ProcessName {}
// SAFETY: it is two `u32` in C layout, so it has no padding and any bits are valid.
unsafe impl Pod for ProcessName {}

/// What [`ProcessName::compare`] looks at. Join masks with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameMask(u8);

impl NameMask {
    /// Compares the jobs.
    pub const JOBID: Self = Self(1);
    /// Compares the ranks.
    pub const VPID: Self = Self(2);
    /// Compares both the jobs and the ranks.
    pub const ALL: Self = Self(3);
    /// Lets a wildcard equal any value.
    pub const WILD: Self = Self(4);

    #[inline]
    fn has(self, part: Self) -> bool {
        self.0 & part.0 != 0
    }
}

impl BitOr for NameMask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ProcessName {
    /// The name that stands for any process. Either field can also be used alone, for any job or any rank.
    pub const WILDCARD: Self = Self { jobid: WILDCARD, vpid: WILDCARD };
    /// The name of no process. Either field can also be used alone.
    pub const INVALID: Self = Self { jobid: INVALID, vpid: INVALID };

    /// Compares the fields that `mask` names, the job first.
    #[inline]
    pub fn compare(self, other: Self, mask: NameMask) -> Ordering {
        let field = |part, own: u32, others: u32| {
            let is_wild = mask.has(NameMask::WILD) && (own == WILDCARD || others == WILDCARD);
            if mask.has(part) && !is_wild { own.cmp(&others) } else { Ordering::Equal }
        };
        field(NameMask::JOBID, self.jobid, other.jobid).then(field(NameMask::VPID, self.vpid, other.vpid))
    }

    /// The number `jobid` × 2^32 + `vpid`, which differs for every name.
    #[inline]
    pub fn hash_value(self) -> u64 {
        u64::from(self.jobid) << 32 | u64::from(self.vpid)
    }
}

impl Hash for ProcessName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash_value());
    }
}

impl fmt::Display for ProcessName {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = match self.jobid {
            WILDCARD => "WILDCARD".into(),
            INVALID => "INVALID".into(),
            jobid => format!("{},{}", jobid >> 16, jobid & 0xFFFF),
        };
        let vpid = match self.vpid {
            WILDCARD => "WILDCARD".into(),
            INVALID => "INVALID".into(),
            vpid => vpid.to_string(),
        };
        f.pad(&format!("[[{job}],{vpid}]"))
    }
}

impl FromStr for ProcessName {
    type Err = Error;

    /// Reads a name as it prints. Blanks and letter case do not matter.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`] of class `Arg` if the text is not a name.
    #[inline]
    fn from_str(text: &str) -> Result<Self, Error> {
        let problem = format_args!("\"{text:.60}\" is not like [[17435,1],0]");
        parse_name(text).ok_or_else(|| Error::invalid(MpiErrorClass::Arg, "process name", problem))
    }
}

#[inline]
fn parse_name(text: &str) -> Option<ProcessName> {
    let (job, vpid) = strip_brackets(text)?.rsplit_once(',')?;
    let job = strip_brackets(job)?;
    let jobid = match job.split_once(',') {
        Some((family, local)) => {
            let family: u16 = family.trim().parse().ok()?;
            let local: u16 = local.trim().parse().ok()?;
            u32::from(family) << 16 | u32::from(local)
        }
        None => parse_keyword(job)?,
    };
    let vpid = match vpid.trim().parse() {
        Ok(number) => number,
        Err(_) => parse_keyword(vpid)?,
    };
    Some(ProcessName { jobid, vpid })
}

#[inline]
fn strip_brackets(text: &str) -> Option<&str> {
    text.trim().strip_prefix('[')?.strip_suffix(']')
}

#[inline]
fn parse_keyword(text: &str) -> Option<u32> {
    match text.trim().to_ascii_uppercase().as_str() {
        "WILDCARD" => Some(WILDCARD),
        "INVALID" => Some(INVALID),
        _ => None,
    }
}
