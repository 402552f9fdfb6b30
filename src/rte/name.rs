//! Process names, as Open MPI writes and compares them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::BitOr;
use std::str::FromStr;

use bytemuck::{Pod, Zeroable};

use crate::{Error, MpiErrorClass};

const WILDCARD: u32 = 0xFFFF_FFFE;
const INVALID: u32 = 0xFFFF_FFFF;
const SPECIAL: [(u32, &str); 2] = [(WILDCARD, "WILDCARD"), (INVALID, "INVALID")];

/// A process's name. It prints and parses as `[[family,local],vpid]`, and can be sent as any [`Pod`] can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct ProcessName {
    /// The job: its family in the high 16 bits, and its number there in the low.
    pub jobid: u32,
    /// The rank in the job's world.
    pub vpid: u32,
}

// SAFETY: two integers and no padding.
unsafe impl Zeroable for ProcessName {}
// SAFETY: as above.
unsafe impl Pod for ProcessName {}

/// What [`ProcessName::compare`] looks at. Join masks with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameMask(u8);

impl NameMask {
    /// The job.
    pub const JOBID: Self = Self(1);
    /// The rank.
    pub const VPID: Self = Self(2);
    /// Both.
    pub const ALL: Self = Self(3);
    /// Lets a wildcard equal any value.
    pub const WILD: Self = Self(4);

    fn has(self, part: Self) -> bool {
        self.0 & part.0 != 0
    }
}

impl BitOr for NameMask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ProcessName {
    /// Any process. Either field also serves alone.
    pub const WILDCARD: Self = Self { jobid: WILDCARD, vpid: WILDCARD };
    /// No process. Either field also serves alone.
    pub const INVALID: Self = Self { jobid: INVALID, vpid: INVALID };

    /// Compares the fields that `mask` names, the job first.
    pub fn compare(self, other: Self, mask: NameMask) -> Ordering {
        let field = |part, own: u32, others: u32| {
            let is_wild = mask.has(NameMask::WILD) && [own, others].contains(&WILDCARD);
            if mask.has(part) && !is_wild { own.cmp(&others) } else { Ordering::Equal }
        };
        field(NameMask::JOBID, self.jobid, other.jobid).then(field(NameMask::VPID, self.vpid, other.vpid))
    }

    /// `jobid` × 2^32 + `vpid`, which no other name has.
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
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |value| SPECIAL.iter().find(|special| special.0 == value).map(|special| special.1.to_owned());
        let job = word(self.jobid).unwrap_or_else(|| format!("{},{}", self.jobid >> 16, self.jobid & 0xFFFF));
        f.pad(&format!("[[{job}],{}]", word(self.vpid).unwrap_or_else(|| self.vpid.to_string())))
    }
}

impl FromStr for ProcessName {
    type Err = Error;

    /// Blanks and letter case do not matter.
    fn from_str(text: &str) -> Result<Self, Error> {
        fn within(text: &str) -> Option<&str> {
            text.trim().strip_prefix('[')?.strip_suffix(']')
        }
        let word = |text: &str| {
            SPECIAL.iter().find(|special| special.1.eq_ignore_ascii_case(text.trim())).map(|special| special.0)
        };
        let half = |text: &str| text.trim().parse::<u16>().ok().map(u32::from);
        let parse = || {
            let (job, vpid) = within(text)?.rsplit_once(',')?;
            let job = within(job)?;
            let jobid =
                job.split_once(',').map_or(word(job), |(family, local)| Some(half(family)? << 16 | half(local)?))?;
            Some(Self { jobid, vpid: word(vpid).or(vpid.trim().parse().ok())? })
        };
        let problem = format_args!("\"{text:.60}\" is not like [[17435,1],0]");
        parse().ok_or_else(|| Error::invalid(MpiErrorClass::Arg, "process name", problem))
    }
}
