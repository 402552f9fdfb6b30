//! Which collectives are accelerated, and the variable that says so.

use std::sync::OnceLock;
use std::{env, fmt};

use crate::base::settings::parse_switch;
use crate::error::{Error, MpiErrorClass, Result};

pub(crate) const VARIABLE: &str = "COBRE_MPI_ACCELERATE";

macro_rules! collectives {
    ($($variant:ident: $name:literal,)*) => {
        /// The collectives that can be accelerated.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Collective {
            $($variant,)*
        }

        impl Collective {
            pub(crate) const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub(crate) const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

collectives! {
    Allreduce: "allreduce",
    Reduce: "reduce",
    Broadcast: "broadcast",
    Allgather: "allgather",
    Allgatherv: "allgatherv",
    Alltoall: "alltoall",
    Barrier: "barrier",
    Gather: "gather",
    Gatherv: "gatherv",
    Scatter: "scatter",
    Scatterv: "scatterv",
    Alltoallv: "alltoallv",
    Scan: "scan",
    Exscan: "exscan",
    ReduceScatter: "reduce_scatter",
    ReduceScatterBlock: "reduce_scatter_block",
    NeighborAllgather: "neighbor_allgather",
    NeighborAllgatherv: "neighbor_allgatherv",
    NeighborAlltoall: "neighbor_alltoall",
    NeighborAlltoallv: "neighbor_alltoallv",
}

impl Collective {
    /// It takes our name or that of the C procedure, in any letter case.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        match name.trim_start_matches("mpi_") {
            "bcast" => Some(Self::Broadcast),
            name => Self::ALL.into_iter().find(|collective| collective.name() == name),
        }
    }
}

/// A set of them, with a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Collectives(pub(crate) u32);

impl Collectives {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self((1 << Collective::ALL.len()) - 1);

    #[inline]
    pub(crate) fn contains(self, collective: Collective) -> bool {
        self.0 & 1 << collective as u8 != 0
    }
}

impl FromIterator<Collective> for Collectives {
    fn from_iter<I: IntoIterator<Item = Collective>>(collectives: I) -> Self {
        Self(collectives.into_iter().fold(0, |bits, collective| bits | 1 << collective as u8))
    }
}

/// The variable's value that stands for the set.
impl fmt::Display for Collectives {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NONE => f.write_str("0"),
            Self::ALL => f.write_str("1"),
            _ => {
                let chosen = Collective::ALL.into_iter().filter(|collective| self.contains(*collective));
                f.write_str(&Vec::from_iter(chosen.map(Collective::name)).join(","))
            }
        }
    }
}

static SETTING: OnceLock<Option<Collectives>> = OnceLock::new();

/// What the variable asks for on this rank, if it is set.
pub(crate) fn setting() -> Option<Collectives> {
    *SETTING.get()?
}

/// It is for before MPI is initialised.
pub(crate) fn read_setting() -> Result<()> {
    let setting = parse_setting(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())?;
    SETTING.get_or_init(|| setting);
    Ok(())
}

pub(crate) fn parse_setting(text: &str) -> Result<Option<Collectives>> {
    let names = Vec::from_iter(text.split([',', ' ', '\t']).filter(|name| !name.trim().is_empty()));
    if names.is_empty() {
        return Ok(None);
    }
    if let Some(is_on) = parse_switch(text) {
        return Ok(Some(if is_on { Collectives::ALL } else { Collectives::NONE }));
    }
    let named = |name: &str| {
        Collective::from_name(name).ok_or_else(|| {
            let known = Collective::ALL.map(Collective::name).join(", ");
            let problem = format_args!("it has \"{name:.60}\", but must be 1, 0, or some of {known}");
            Error::invalid(MpiErrorClass::Arg, VARIABLE, problem)
        })
    };
    names.into_iter().map(named).collect::<Result<_>>().map(Some)
}

#[test]
fn the_variable_is_read_as_people_type_it() {
    let read = |text| parse_setting(text).map(|setting| setting.map(|set| set.to_string()));
    assert_eq!(read(" ").unwrap(), None);
    assert_eq!(read(" On\n").unwrap().unwrap(), "1");
    assert_eq!(read("0").unwrap().unwrap(), "0");
    assert_eq!(read("Barrier, MPI_Bcast  allreduce,").unwrap().unwrap(), "allreduce,broadcast,barrier");
    assert!(read("allreduce,send").unwrap_err().to_string().contains("it has \"send\""));
}
