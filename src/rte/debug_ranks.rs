//! Which ranks `COBRE_MPI_DEBUG_RANK` names.

use std::env;
use std::ops::RangeInclusive;

use super::gather::from_all_ranks;
use super::range_list;
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};

const VARIABLE: &str = "COBRE_MPI_DEBUG_RANK";

/// The variable's value. It is parsed only when it is used, so that a mistake in it harms no other service.
pub(super) struct DebugRanks(String);

impl DebugRanks {
    /// The value on the first rank that has one, since launchers do not always pass a variable to every node.
    /// Collective.
    #[inline]
    pub(super) fn agreed(comm: &Communicator) -> Result<Self> {
        let own = env::var_os(VARIABLE).unwrap_or_default();
        let settings = from_all_ranks(comm, &own.to_string_lossy().trim().to_owned())?;
        Ok(Self(settings.into_iter().find(|setting| !setting.is_empty()).unwrap_or_default()))
    }

    /// The ranks that are named, in a world of `size` ranks.
    #[inline]
    pub(super) fn parse(&self, size: u32) -> Result<Vec<RangeInclusive<u32>>> {
        let Self(setting) = self;
        match setting.to_lowercase().as_str() {
            "" => Ok(Vec::new()),
            "all" => Ok(vec![0..=size - 1; 1]),
            list => range_list::parse(list, size).ok_or_else(|| {
                let problem =
                    format_args!("it is \"{setting:.60}\", but must be `all` or ranks below {size}, like 0,2-3");
                Error::invalid(MpiErrorClass::Arg, VARIABLE, problem)
            }),
        }
    }
}
