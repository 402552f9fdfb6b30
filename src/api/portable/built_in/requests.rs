//! Completing requests, and statuses.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::slice;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::arithmetic::Number;
use super::datatypes::size_of_element;
use super::errors::{Code, failure};
use super::mail::{self, Outcome, Progress, Request, request};
use super::state::{Object, State, give, state};

/// Fills a status, unless that is to be ignored, and gives the outcome's code.
pub(super) unsafe fn report(outcome: Outcome, status: *mut MPI_Status) -> Code {
    if !status.is_null() {
        let Outcome { source, tag, bytes, is_cancelled, .. } = outcome;
        (*status).MPI_SOURCE = source;
        (*status).MPI_TAG = tag;
        (*status).internal = [bytes as c_int, (bytes >> 32) as c_int, is_cancelled.into(), 0, 0].map(MaybeUninit::new);
    }
    outcome.code
}

unsafe fn bytes_in(status: *const MPI_Status) -> usize {
    let [low, high, ..] = (*status).internal;
    low.assume_init() as u32 as usize | (high.assume_init() as usize) << 32
}

/// Writes the request of an operation that is already complete.
pub(super) unsafe fn give_complete(outcome: Outcome, new: *mut MPI_Request) -> Code {
    give(Object::Request(Request { transfer: None, is_persistent: false, progress: Progress::Complete(outcome) }), new)
}

/// The null request is inactive.
fn progress_of(state: &mut State, handle: MPI_Request) -> Progress {
    request(state, handle.bits()).map_or(Progress::Inactive, |request| request.progress)
}

fn is_under_way(state: &mut State, handle: MPI_Request) -> bool {
    matches!(progress_of(state, handle), Progress::UnderWay)
}

/// Ends a request that is not under way, and gives its outcome.
fn finish(state: &mut State, handle: &mut MPI_Request) -> Outcome {
    let Ok(own) = request(state, handle.bits()) else { return Outcome::EMPTY };
    let Progress::Complete(outcome) = own.progress else { return Outcome::EMPTY };
    own.progress = Progress::Inactive;
    if !own.is_persistent {
        state.remove(handle.bits());
        *handle = MPI_REQUEST_NULL;
    }
    outcome
}

/// Ends a request, and reports it as the status at `position` among several. It says whether the request has failed.
unsafe fn finish_among(
    state: &mut State,
    handle: &mut MPI_Request,
    statuses: *mut MPI_Status,
    position: usize,
) -> bool {
    let outcome = finish(state, handle);
    if !statuses.is_null() {
        let status = statuses.add(position);
        (*status).MPI_ERROR = report(outcome, status).map_or_else(|failure| failure.get(), |()| MPI_SUCCESS);
    }
    outcome.code.is_err()
}

unsafe fn all_of<'a>(count: c_int, handles: *mut MPI_Request) -> &'a mut [MPI_Request] {
    if count > 0 { slice::from_raw_parts_mut(handles, count as usize) } else { &mut [] }
}

/// Waits until one of the requests is complete, or none is under way. If that can never be, the first one fails.
fn wait_for_any(handles: &[MPI_Request]) {
    let (mut state, code) = mail::wait_until(&|state| {
        handles.iter().any(|handle| matches!(progress_of(state, *handle), Progress::Complete(_)))
            || !handles.iter().any(|handle| is_under_way(state, *handle))
    });
    if code.is_err()
        && let Some(first) = handles.iter().find(|handle| is_under_way(&mut state, **handle))
    {
        mail::withdraw(&mut state, first.bits(), Outcome { code, ..Outcome::EMPTY });
    }
}

exports!(
    MPI_Start,
    MPI_Wait,
    MPI_Test,
    MPI_Waitall,
    MPI_Testall,
    MPI_Waitsome,
    MPI_Testsome,
    MPI_Request_get_status,
    MPI_Cancel,
    MPI_Request_free,
    MPI_Test_cancelled,
    MPI_Get_count,
    MPI_Get_elements_x,
);

unsafe extern "C" fn MPI_Start(handle: *mut MPI_Request) -> Code {
    mail::start(&mut state(), handle.read().bits())
}

pub(super) unsafe extern "C" fn MPI_Wait(handle: *mut MPI_Request, status: *mut MPI_Status) -> Code {
    wait_for_any(&[handle.read()]);
    report(finish(&mut state(), &mut *handle), status)
}

unsafe extern "C" fn MPI_Test(handle: *mut MPI_Request, flag: *mut c_int, status: *mut MPI_Status) -> Code {
    let mut state = state();
    let is_complete = !is_under_way(&mut state, handle.read());
    flag.write(is_complete.into());
    if is_complete { report(finish(&mut state, &mut *handle), status) } else { Ok(()) }
}

unsafe extern "C" fn MPI_Waitall(count: c_int, handles: *mut MPI_Request, statuses: *mut MPI_Status) -> Code {
    all_of(count, handles).chunks(1).for_each(wait_for_any);
    MPI_Testall(count, handles, &mut 0, statuses)
}

unsafe extern "C" fn MPI_Testall(
    count: c_int,
    handles: *mut MPI_Request,
    flag: *mut c_int,
    statuses: *mut MPI_Status,
) -> Code {
    let mut state = state();
    let handles = all_of(count, handles);
    let are_complete = !handles.iter().any(|handle| is_under_way(&mut state, *handle));
    flag.write(are_complete.into());
    let mut has_failed = false;
    if are_complete {
        for (position, handle) in handles.iter_mut().enumerate() {
            has_failed |= finish_among(&mut state, handle, statuses, position);
        }
    }
    if has_failed { Err(failure(MPI_ERR_IN_STATUS)) } else { Ok(()) }
}

unsafe extern "C" fn MPI_Waitsome(
    count: c_int,
    handles: *mut MPI_Request,
    finished: *mut c_int,
    indices: *mut c_int,
    statuses: *mut MPI_Status,
) -> Code {
    wait_for_any(all_of(count, handles));
    MPI_Testsome(count, handles, finished, indices, statuses)
}

unsafe extern "C" fn MPI_Testsome(
    count: c_int,
    handles: *mut MPI_Request,
    finished: *mut c_int,
    indices: *mut c_int,
    statuses: *mut MPI_Status,
) -> Code {
    let mut state = state();
    let mut position = 0;
    let mut has_active = false;
    let mut has_failed = false;
    for (index, handle) in (0..).zip(all_of(count, handles)) {
        let progress = progress_of(&mut state, *handle);
        has_active |= !matches!(progress, Progress::Inactive);
        if let Progress::Complete(_) = progress {
            indices.add(position).write(index);
            has_failed |= finish_among(&mut state, handle, statuses, position);
            position += 1;
        }
    }
    finished.write(if has_active { position as c_int } else { MPI_UNDEFINED });
    if has_failed { Err(failure(MPI_ERR_IN_STATUS)) } else { Ok(()) }
}

unsafe extern "C" fn MPI_Request_get_status(handle: MPI_Request, flag: *mut c_int, status: *mut MPI_Status) -> Code {
    let progress = progress_of(&mut state(), handle);
    flag.write((!matches!(progress, Progress::UnderWay)).into());
    report(if let Progress::Complete(outcome) = progress { outcome } else { Outcome::EMPTY }, status)
}

unsafe extern "C" fn MPI_Cancel(handle: *mut MPI_Request) -> Code {
    mail::withdraw(&mut state(), handle.read().bits(), Outcome { is_cancelled: true, ..Outcome::EMPTY });
    Ok(())
}

unsafe extern "C" fn MPI_Request_free(handle: *mut MPI_Request) -> Code {
    let mut state = state();
    let bits = handle.replace(MPI_REQUEST_NULL).bits();
    match &mut request(&mut state, bits)?.progress {
        progress @ Progress::UnderWay => *progress = Progress::Abandoned,
        _ => drop(state.remove(bits)),
    }
    Ok(())
}

unsafe extern "C" fn MPI_Test_cancelled(status: *const MPI_Status, flag: *mut c_int) -> Code {
    let [_, _, is_cancelled, ..] = (*status).internal;
    flag.write(is_cancelled.assume_init());
    Ok(())
}

unsafe extern "C" fn MPI_Get_count(status: *const MPI_Status, datatype: MPI_Datatype, count: *mut c_int) -> Code {
    let size = size_of_element(datatype)?.max(1);
    let whole = bytes_in(status).is_multiple_of(size).then(|| bytes_in(status) / size);
    count.write(whole.and_then(|whole| whole.try_into().ok()).unwrap_or(MPI_UNDEFINED));
    Ok(())
}

/// A derived datatype does not keep its elements' types, so this takes only the predefined ones.
unsafe extern "C" fn MPI_Get_elements_x(
    status: *const MPI_Status,
    datatype: MPI_Datatype,
    count: *mut MPI_Count,
) -> Code {
    let number = Number::of(datatype).ok_or(failure(MPI_ERR_TYPE))?;
    count.write((bytes_in(status) / number.size()) as MPI_Count);
    Ok(())
}
