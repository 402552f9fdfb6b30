//! The two pieces of code that every operation repeats.

/// Posts a collective, given the arguments before the communicator and its three C procedures: blocking, nonblocking
/// and persistent. A condition may choose three other procedures, such as the large-count ones. Writing a count `as _`
/// then gives it the width that the procedure takes.
macro_rules! post {
    ($mode:ident, $comm:ident, $arguments:tt, $usual:tt, if $condition:expr => $other:tt) => {
        if $condition { post!($mode, $comm, $arguments, $other) } else { post!($mode, $comm, $arguments, $usual) }
    };
    ($mode:ident, $comm:ident, ($($argument:expr),*), [$blocking:ident, $nonblocking:ident, $persistent:ident]) => {{
        use $crate::api;
        // SAFETY: the operation has checked its arguments, and the caller of its `post` keeps them alive.
        $mode.post($comm, unsafe {
            $crate::request::Calls {
                collective: Some(stringify!($persistent)),
                blocking: $crate::request::inlined!(move |_: &_, comm| api::$blocking($($argument,)* comm)),
                nonblocking: $crate::request::inlined!(move |comm, request| api::$nonblocking($($argument,)* comm, request)),
                persistent: move |comm, hints, request| api::$persistent($($argument,)* comm, hints, request),
            }
        })
    }};
}

/// Writes `Operation::output` for an operation whose output is its field `buffers`.
macro_rules! gives_back_its_buffers {
    () => {
        #[inline(always)]
        fn output(&mut self, _: $crate::data::Sealed) -> &mut Self::Output {
            &mut self.buffers
        }
    };
}

pub(crate) use {gives_back_its_buffers, post};
