//! An element type, for code that is not generic.

use crate::base::element::{DatatypeTag, tag_of};
use crate::base::opaque::{type_name, without_paths};
use crate::base::plain::Plain;

pub(crate) struct Element {
    pub(crate) size: usize,
    pub(crate) align: usize,
    // Neither can be worked out in a constant.
    name: fn() -> &'static str,
    tag: fn() -> Option<DatatypeTag>,
}

impl Element {
    #[inline]
    pub(crate) const fn of<T: Plain>() -> &'static Self {
        const {
            assert!(size_of::<T>() > 0, "MPI cannot move a zero-sized type");
            &Self { size: size_of::<T>(), align: align_of::<T>(), name: type_name::<T>, tag: tag_of::<T> }
        }
    }

    /// The name that the user knows it by, with its path.
    pub(crate) fn name(&self) -> &'static str {
        (self.name)()
    }

    /// `None` unless it is a primitive.
    #[inline]
    pub(crate) fn tag(&self) -> Option<DatatypeTag> {
        (self.tag)()
    }

    /// Its name as all programs have it.
    pub(crate) fn common_name(&self) -> String {
        match self.tag() {
            Some(tag) => tag.name(),
            None => format!("{} of {} bytes", without_paths(self.name()), self.size),
        }
    }
}
