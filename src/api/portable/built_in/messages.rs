//! Sends, receives and probes. A blocking one is its request, and a wait.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::datatypes::Buffer;
use super::errors::{Code, Failure, failure};
use super::mail::{self, Action, Outcome, Progress, Request, Transfer};
use super::requests::{MPI_Wait, give_complete, report};
use super::state::{Object, is, on, state};

fn check_envelope(action: Action, peer: c_int, tag: c_int) -> Code {
    let takes_wildcards = action == Action::Receive;
    if !(peer == 0 || peer == MPI_PROC_NULL || takes_wildcards && peer == MPI_ANY_SOURCE) {
        return Err(failure(MPI_ERR_RANK));
    }
    if tag >= 0 || takes_wildcards && tag == MPI_ANY_TAG { Ok(()) } else { Err(failure(MPI_ERR_TAG)) }
}

/// Makes a request, and starts it unless it is persistent.
unsafe fn request_for(transfer: Transfer, is_persistent: bool) -> Result<MPI_Request, Failure> {
    check_envelope(transfer.action, transfer.peer, transfer.tag)?;
    let mut state = state();
    let request = Request { transfer: Some(transfer), is_persistent, progress: Progress::Inactive };
    let handle = state.insert(Object::Request(request));
    if !is_persistent {
        mail::start(&mut state, handle)?;
    }
    Ok(MPI_Request::from_bits(handle))
}

/// Defines the nonblocking and the persistent procedure of each action.
macro_rules! with_request {
    ($($name:ident: $action:ident, is_persistent: $is_persistent:literal;)*) => {$(
        unsafe extern "C" fn $name(
            data: *const c_void,
            count: c_int,
            datatype: MPI_Datatype,
            peer: c_int,
            tag: c_int,
            comm: MPI_Comm,
            new: *mut MPI_Request,
        ) -> Code {
            on(comm, &|context| {
                let buffer = Buffer::new(data, count, datatype)?;
                new.write(request_for(Transfer { action: Action::$action, context, buffer, peer, tag }, $is_persistent)?);
                Ok(())
            })
        }
    )*};
}

with_request! {
    MPI_Isend: Send, is_persistent: false;
    MPI_Issend: SynchronousSend, is_persistent: false;
    MPI_Irecv: Receive, is_persistent: false;
    MPI_Send_init: Send, is_persistent: true;
    MPI_Ssend_init: SynchronousSend, is_persistent: true;
    MPI_Recv_init: Receive, is_persistent: true;
}

exports!(
    MPI_Send,
    MPI_Isend,
    MPI_Send_init,
    MPI_Ssend,
    MPI_Issend,
    MPI_Ssend_init,
    MPI_Recv,
    MPI_Irecv,
    MPI_Recv_init,
    MPI_Sendrecv,
    MPI_Probe,
    MPI_Iprobe,
    MPI_Mprobe,
    MPI_Improbe,
    MPI_Mrecv,
    MPI_Imrecv,
);

unsafe fn wait(comm: MPI_Comm, request: *mut MPI_Request, status: *mut MPI_Status) -> Code {
    on(comm, &|_| MPI_Wait(request, status))
}

unsafe extern "C" fn MPI_Send(
    data: *const c_void,
    count: c_int,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    comm: MPI_Comm,
) -> Code {
    let mut request = MPI_REQUEST_NULL;
    MPI_Isend(data, count, datatype, peer, tag, comm, &mut request)?;
    wait(comm, &mut request, MPI_STATUS_IGNORE)
}

unsafe extern "C" fn MPI_Ssend(
    data: *const c_void,
    count: c_int,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    comm: MPI_Comm,
) -> Code {
    let mut request = MPI_REQUEST_NULL;
    MPI_Issend(data, count, datatype, peer, tag, comm, &mut request)?;
    wait(comm, &mut request, MPI_STATUS_IGNORE)
}

unsafe extern "C" fn MPI_Recv(
    room: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    peer: c_int,
    tag: c_int,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Code {
    let mut request = MPI_REQUEST_NULL;
    MPI_Irecv(room, count, datatype, peer, tag, comm, &mut request)?;
    wait(comm, &mut request, status)
}

unsafe extern "C" fn MPI_Sendrecv(
    data: *const c_void,
    send_count: c_int,
    send_type: MPI_Datatype,
    dest: c_int,
    send_tag: c_int,
    room: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Code {
    // With the receive first, the message is copied only once.
    on(comm, &|_| check_envelope(Action::Send, dest, send_tag))?;
    let mut request = MPI_REQUEST_NULL;
    MPI_Irecv(room, count, datatype, source, tag, comm, &mut request)?;
    let sent = MPI_Send(data, send_count, send_type, dest, send_tag, comm);
    if sent.is_err() {
        mail::withdraw(&mut state(), request.bits(), Outcome::EMPTY);
    }
    sent.and(wait(comm, &mut request, status))
}

/// It waits if `flag` is null, and matches the message unless `matched` is null.
unsafe fn probe(
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    flag: *mut c_int,
    matched: *mut MPI_Message,
    status: *mut MPI_Status,
) -> Code {
    on(comm, &|context| {
        check_envelope(Action::Receive, source, tag)?;
        let is_null = source == MPI_PROC_NULL;
        let (mut state, code) =
            mail::wait_until(&|state| is_null || !flag.is_null() || mail::peek(state, context, tag).is_some());
        code?;
        let own = mail::peek(&state, context, tag).map(|message| Outcome::of_message(message.tag, message.data.bytes));
        let found = if is_null { Some(Outcome::OF_NULL_PEER) } else { own };
        if let Some(flag) = flag.as_mut() {
            *flag = found.is_some().into();
        }
        let Some(outcome) = found else { return Ok(()) };
        if !matched.is_null() {
            matched.write(MPI_MESSAGE_NO_PROC);
            if !is_null && let Some(message) = mail::take(&mut state, context, tag) {
                matched.write(MPI_Message::from_bits(state.insert(Object::Message(message))));
            }
        }
        report(outcome, status)
    })
}

unsafe extern "C" fn MPI_Probe(source: c_int, tag: c_int, comm: MPI_Comm, status: *mut MPI_Status) -> Code {
    probe(source, tag, comm, null_mut(), null_mut(), status)
}

unsafe extern "C" fn MPI_Iprobe(
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    flag: *mut c_int,
    status: *mut MPI_Status,
) -> Code {
    probe(source, tag, comm, flag, null_mut(), status)
}

unsafe extern "C" fn MPI_Mprobe(
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    matched: *mut MPI_Message,
    status: *mut MPI_Status,
) -> Code {
    probe(source, tag, comm, null_mut(), matched, status)
}

unsafe extern "C" fn MPI_Improbe(
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    flag: *mut c_int,
    matched: *mut MPI_Message,
    status: *mut MPI_Status,
) -> Code {
    probe(source, tag, comm, flag, matched, status)
}

unsafe fn receive_matched(room: &Buffer, matched: *mut MPI_Message) -> Result<Outcome, Failure> {
    let handle = matched.replace(MPI_MESSAGE_NULL);
    if is(handle, MPI_MESSAGE_NO_PROC) {
        return Ok(Outcome::OF_NULL_PEER);
    }
    let Some(Object::Message(message)) = state().remove(handle.bits()) else { return Err(failure(MPI_ERR_ARG)) };
    Ok(mail::deliver(message.tag, &message.data.as_buffer(), room))
}

unsafe extern "C" fn MPI_Mrecv(
    room: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    matched: *mut MPI_Message,
    status: *mut MPI_Status,
) -> Code {
    report(receive_matched(&Buffer::new(room, count, datatype)?, matched)?, status)
}

unsafe extern "C" fn MPI_Imrecv(
    room: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    matched: *mut MPI_Message,
    new: *mut MPI_Request,
) -> Code {
    give_complete(receive_matched(&Buffer::new(room, count, datatype)?, matched)?, new)
}
