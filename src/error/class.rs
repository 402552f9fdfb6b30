//! MPI's error classes, whose numbers differ between libraries.

use std::fmt;

use crate::api;

macro_rules! classes {
    ($($variant:ident = $constant:ident,)*) => {
        /// The kind of an MPI error. Libraries number their classes differently, but this is the same on all of them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum MpiErrorClass {
            $(#[doc = concat!("`", stringify!($constant), "`")] $variant,)*
            /// Any other class, by the library's own number.
            Raw(i32),
        }

        impl MpiErrorClass {
            /// The class that the library of this build numbers `class`. It makes no MPI call.
            pub fn from_raw(class: i32) -> Self {
                match class {
                    $(api::$constant => Self::$variant,)*
                    other => Self::Raw(other),
                }
            }

            pub(crate) fn to_raw(self) -> i32 {
                match self {
                    $(Self::$variant => api::$constant,)*
                    Self::Raw(class) => class,
                }
            }
        }

        impl fmt::Display for MpiErrorClass {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str(&stringify!($constant)["MPI_".len()..]),)*
                    Self::Raw(class) => write!(f, "ERR_CLASS({class})"),
                }
            }
        }
    };
}

classes! {
    Success = MPI_SUCCESS,
    Buffer = MPI_ERR_BUFFER,
    Count = MPI_ERR_COUNT,
    Type = MPI_ERR_TYPE,
    Tag = MPI_ERR_TAG,
    Comm = MPI_ERR_COMM,
    Rank = MPI_ERR_RANK,
    Request = MPI_ERR_REQUEST,
    Root = MPI_ERR_ROOT,
    Group = MPI_ERR_GROUP,
    Op = MPI_ERR_OP,
    Topology = MPI_ERR_TOPOLOGY,
    Dims = MPI_ERR_DIMS,
    Arg = MPI_ERR_ARG,
    Unknown = MPI_ERR_UNKNOWN,
    Truncate = MPI_ERR_TRUNCATE,
    Other = MPI_ERR_OTHER,
    Intern = MPI_ERR_INTERN,
    InStatus = MPI_ERR_IN_STATUS,
    Pending = MPI_ERR_PENDING,
    Win = MPI_ERR_WIN,
    Info = MPI_ERR_INFO,
    File = MPI_ERR_FILE,
    NoMem = MPI_ERR_NO_MEM,
}
