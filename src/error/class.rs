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
                    Self::Raw(class) => match name_of_other_class(*class) {
                        Some(name) => f.write_str(&name["MPI_".len()..]),
                        None => write!(f, "ERR_CLASS({class})"),
                    },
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

/// The C name of a class of the standard's that has no variant.
pub(super) fn name_of_other_class(class: i32) -> Option<&'static str> {
    macro_rules! named {
        ($($constant:ident)*) => { [$((api::$constant, stringify!($constant))),*] };
    }
    let classes = named! {
        MPI_ERR_ABI MPI_ERR_ACCESS MPI_ERR_AMODE MPI_ERR_ASSERT MPI_ERR_BAD_FILE MPI_ERR_BASE MPI_ERR_CONVERSION
        MPI_ERR_DISP MPI_ERR_DUP_DATAREP MPI_ERR_ERRHANDLER MPI_ERR_FILE_EXISTS MPI_ERR_FILE_IN_USE MPI_ERR_INFO_KEY
        MPI_ERR_INFO_NOKEY MPI_ERR_INFO_VALUE MPI_ERR_IO MPI_ERR_KEYVAL MPI_ERR_LOCKTYPE MPI_ERR_NAME MPI_ERR_NOT_SAME
        MPI_ERR_NO_SPACE MPI_ERR_NO_SUCH_FILE MPI_ERR_PORT MPI_ERR_PROC_ABORTED MPI_ERR_QUOTA MPI_ERR_READ_ONLY
        MPI_ERR_RMA_ATTACH MPI_ERR_RMA_CONFLICT MPI_ERR_RMA_FLAVOR MPI_ERR_RMA_RANGE MPI_ERR_RMA_SHARED MPI_ERR_RMA_SYNC
        MPI_ERR_SERVICE MPI_ERR_SESSION MPI_ERR_SIZE MPI_ERR_SPAWN MPI_ERR_UNSUPPORTED_DATAREP
        MPI_ERR_UNSUPPORTED_OPERATION MPI_ERR_VALUE_TOO_LARGE
    };
    classes.into_iter().find(|(number, _)| *number == class).map(|(_, name)| name)
}
