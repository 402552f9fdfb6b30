//! What the operations share.

pub(super) mod checks;
pub(super) mod exchange;

/// Writes `Operation::output` for an operation whose output is its field `buffers`.
macro_rules! gives_back_its_buffers {
    () => {
        #[inline(always)]
        fn output(&mut self, _: $crate::data::Sealed) -> &mut Self::Output {
            &mut self.buffers
        }
    };
}

pub(super) use gives_back_its_buffers;
