//! A send and a receive at once.

use super::description::Description;
use super::routes::{self, Conditions, Route};
use super::start::request_for;
use super::submit::{self, Wanted};
use crate::api::{self, MPI_Status};
use crate::comm::Communicator;
use crate::comm::checked::Mode;
use crate::comm::inbox::Header;
use crate::diagnostics::Call;
use crate::error::{Error, Result};
use crate::lifecycle::current;
use crate::request::{Kind, Label};

const NAME: &str = "sendrecv";

/// It is `MPI_Sendrecv` if each half by itself would be the named call. It gives the message that it has received.
///
/// # Safety
/// The two are a send and a receive on `comm`, and the caller leaves their buffers alone until this returns.
#[track_caller]
pub(crate) unsafe fn sendrecv(
    comm: &Communicator,
    send: &Description<'_>,
    receive: &Description<'_>,
) -> Result<Option<Header>> {
    let guard = Call::to_begin(NAME)?;
    current::note_operation(&"recv", receive.subject(comm));
    let conditions = Conditions::now(Mode::Blocking);
    let is_direct = |half| matches!(routes::choose(comm, half, conditions), Route::Direct | Route::NoCall);
    if guard.is_recorded() || conditions.is_polling || !is_direct(send) || !is_direct(receive) {
        // SAFETY: the caller makes the same promise.
        return unsafe { one_after_the_other(&guard, comm, send, receive) };
    }
    // The null peer's half may be of any length, which an `int` need not hold.
    let to_call = |half: &Description<'_>| {
        let count = if half.envelope().has_null_peer() { 0 } else { half.count };
        Description { count, ..*half }.to_call(comm)
    };
    let out = to_call(send);
    let into = to_call(receive);
    let mut status = MPI_Status::default();
    // SAFETY: the arguments are checked, and the call fills the status.
    unsafe {
        api::MPI_Sendrecv(
            out.send,
            out.count as _,
            out.datatype,
            out.peer,
            out.tag,
            into.recv,
            into.count as _,
            into.datatype,
            into.peer,
            into.tag,
            into.comm,
            &mut status,
        )
        .map_err(|error| Error::from_api(NAME, error))?;
        Ok((!receive.envelope().has_null_peer()).then(|| Header::of(&guard, &status)))
    }
}

/// # Safety
/// As for [`sendrecv`].
#[track_caller]
unsafe fn one_after_the_other(
    guard: &Call,
    comm: &Communicator,
    send: &Description<'_>,
    receive: &Description<'_>,
) -> Result<Option<Header>> {
    const SEND: &Label = &Label { name: "send", kind: Kind::Send, element_size: None };
    const RECEIVE: &Label = &Label { name: "recv", kind: Kind::Recv, element_size: None };
    let wanted = Wanted::Nonblocking { has_many: false };
    // SAFETY: the send is complete before this returns.
    unsafe {
        let mut sending = request_for(comm, SEND, Ok(send), wanted)?;
        let received = submit::run(comm, RECEIVE, Ok(receive));
        sending.wait(guard);
        sending.result().and(received)
    }
}
