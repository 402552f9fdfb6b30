//! All that the library knows, under one lock, and the table in which handles find their objects.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::datatypes::Datatype;
use super::errors::{Code, Failure, failure, text_of};
use super::mail::{Mail, Message, Request};
use crate::base::stderr::say;

/// The handle of the first object in the table. Predefined handles are below it.
const FIRST_HANDLE: usize = 2048;

#[derive(Clone)]
pub(super) enum Topology {
    None,
    /// Whether each dimension is periodic.
    Grid(Vec<c_int>),
    /// The number of edges, each of which leads from the process to itself.
    Graph(c_int),
}

pub(super) struct Communicator {
    /// It keeps its messages apart from those of the others, and never repeats.
    pub(super) context: u64,
    pub(super) errors_are_fatal: bool,
    pub(super) topology: Topology,
    /// Each key with its value, in the order in which they were set.
    pub(super) attributes: Vec<(c_int, *mut c_void)>,
}

impl Communicator {
    pub(super) const fn new(context: u64, errors_are_fatal: bool, topology: Topology) -> Self {
        Self { context, errors_are_fatal, topology, attributes: Vec::new() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) copy: MPI_Comm_copy_attr_function,
    pub(super) delete: MPI_Comm_delete_attr_function,
    pub(super) extra: *mut c_void,
}

#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) base: *mut u8,
    pub(super) bytes: usize,
    pub(super) unit: c_int,
    /// Whether the library has mapped the memory.
    pub(super) is_mapped: bool,
}

pub(super) enum Object {
    Communicator(Communicator),
    Datatype(Datatype),
    Info(Vec<(Vec<u8>, Vec<u8>)>),
    Key(Key),
    Message(Message),
    Op(MPI_User_function),
    Request(Request),
    Window(Window),
}

pub(super) struct State {
    world: Communicator,
    comm_self: Communicator,
    objects: Vec<Option<Object>>,
    free: Vec<usize>,
    pub(super) last_context: u64,
    pub(super) mail: Mail,
}

// SAFETY: its pointers are the callers' buffers and values, which the standard lets any thread reach through MPI.
unsafe impl Send for State {}

pub(super) fn state() -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State {
        world: Communicator::new(0, true, Topology::None),
        comm_self: Communicator::new(1, true, Topology::None),
        objects: Vec::new(),
        free: Vec::new(),
        last_context: 1,
        mail: Mail::new(),
    });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// Gives the object's handle.
    pub(super) fn insert(&mut self, object: Object) -> usize {
        let index = self.free.pop().unwrap_or(self.objects.len());
        if index == self.objects.len() {
            self.objects.push(None);
        }
        self.objects[index] = Some(object);
        FIRST_HANDLE + index
    }

    pub(super) fn get(&mut self, handle: usize) -> Option<&mut Object> {
        self.objects.get_mut(handle.checked_sub(FIRST_HANDLE)?)?.as_mut()
    }

    pub(super) fn remove(&mut self, handle: usize) -> Option<Object> {
        let index = handle.checked_sub(FIRST_HANDLE)?;
        let object = self.objects.get_mut(index)?.take()?;
        self.free.push(index);
        Some(object)
    }

    pub(super) fn communicator(&mut self, comm: MPI_Comm) -> Result<&mut Communicator, Failure> {
        if is(comm, MPI_COMM_WORLD) {
            return Ok(&mut self.world);
        }
        if is(comm, MPI_COMM_SELF) {
            return Ok(&mut self.comm_self);
        }
        match self.get(comm.bits()) {
            Some(Object::Communicator(communicator)) => Ok(communicator),
            _ => Err(failure(MPI_ERR_COMM)),
        }
    }
}

/// Handles are not translated here, so this needs less than `==` does.
pub(super) fn is<H: Handle>(one: H, other: H) -> bool {
    one.bits() == other.bits()
}

/// Writes the handle of a new object.
pub(super) unsafe fn give<H: Handle>(object: Object, handle: *mut H) -> Code {
    handle.write(H::from_bits(state().insert(object)));
    Ok(())
}

/// Frees an object, and makes its handle the null one. `class` is the error for a handle that has none.
pub(super) unsafe fn free<H: Handle>(handle: *mut H, class: c_int) -> Code {
    state().remove(handle.read().bits()).ok_or(failure(class))?;
    handle.write(H::PREDEFINED[0]);
    Ok(())
}

/// Runs a procedure on a communicator, without the lock, and gives its error to that communicator's handler. `body`
/// takes the context. The procedures that have no communicator always return their errors.
pub(super) fn on(comm: MPI_Comm, body: &dyn Fn(u64) -> Code) -> Code {
    let &mut Communicator { context, errors_are_fatal, .. } = state().communicator(comm)?;
    let code = body(context);
    if let Err(failure) = code
        && errors_are_fatal
    {
        say(format_args!("a fatal MPI error: {}", text_of(failure.get())));
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(1) };
    }
    code
}
