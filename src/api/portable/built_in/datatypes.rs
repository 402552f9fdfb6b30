//! Datatypes, and copying between the buffers that they describe.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::arithmetic::Number;
use super::errors::{Code, Failure, failure};
use super::state::{Object, free, give, state};

#[derive(Clone)]
pub(super) struct Datatype {
    /// The bytes of data in one element.
    size: usize,
    /// Where an element begins, and how far it is to the next.
    lower_bound: isize,
    extent: isize,
    align: usize,
    /// `None` if an element is just `size` bytes, and the next follows at once.
    parts: Option<Arc<Vec<Part>>>,
}

/// `count` elements of a datatype, each `stride` bytes after the one before.
struct Part {
    start: isize,
    count: usize,
    stride: isize,
    of: Datatype,
}

pub(super) fn length(count: c_int) -> Result<usize, Failure> {
    count.try_into().map_err(|_| failure(MPI_ERR_COUNT))
}

impl Datatype {
    fn dense(size: usize, align: usize) -> Self {
        Self { size, lower_bound: 0, extent: size as isize, align, parts: None }
    }

    pub(super) fn of(handle: MPI_Datatype) -> Result<Self, Failure> {
        if let Some(number) = Number::of(handle) {
            return Ok(Self::dense(number.size(), number.align()));
        }
        match state().get(handle.bits()) {
            Some(Object::Datatype(datatype)) => Ok(datatype.clone()),
            _ => Err(failure(MPI_ERR_TYPE)),
        }
    }

    fn of_parts(mut parts: Vec<Part>) -> Self {
        parts.retain(|part| part.count > 0 && part.of.size > 0);
        let mut size = 0;
        let mut align = 1;
        let mut is_dense = true;
        let mut lower_bound = isize::MAX;
        let mut upper_bound = isize::MIN;
        for Part { start, count, stride, of } in &parts {
            is_dense &= of.parts.is_none() && *start == size as isize && (*count == 1 || *stride == of.extent);
            size += count * of.size;
            align = align.max(of.align);
            let to_last = (*count as isize - 1) * stride;
            lower_bound = lower_bound.min(start + of.lower_bound + to_last.min(0));
            upper_bound = upper_bound.max(start + of.lower_bound + of.extent + to_last.max(0));
        }
        if is_dense && size.is_multiple_of(align) {
            return Self::dense(size, align);
        }
        let extent = ((upper_bound - lower_bound) as usize).next_multiple_of(align) as isize;
        Self { size, lower_bound, extent, align, parts: Some(Arc::new(parts)) }
    }

    fn in_a_row(self, start: isize, count: usize) -> Part {
        Part { start, count, stride: self.extent, of: self }
    }

    /// Visits the runs of bytes of the element at `address`, in the order of the data, for as long as `visit` says.
    fn visit_runs(&self, address: *mut u8, visit: &mut dyn FnMut(*mut u8, usize) -> bool) -> bool {
        match &self.parts {
            None => visit(address, self.size),
            Some(parts) => parts.iter().all(|part| part.visit_runs(address, visit)),
        }
    }
}

impl Part {
    fn visit_runs(&self, address: *mut u8, visit: &mut dyn FnMut(*mut u8, usize) -> bool) -> bool {
        let first = address.wrapping_offset(self.start);
        if self.of.parts.is_none() && self.stride == self.of.extent {
            return self.count * self.of.size == 0 || visit(first, self.count * self.of.size);
        }
        (0..self.count as isize).all(|index| self.of.visit_runs(first.wrapping_offset(index * self.stride), visit))
    }
}

/// A caller's buffer.
#[derive(Clone)]
pub(super) struct Buffer {
    address: *mut u8,
    count: usize,
    datatype: Datatype,
}

impl Buffer {
    pub(super) fn new(address: *const c_void, count: c_int, datatype: MPI_Datatype) -> Result<Self, Failure> {
        Ok(Self { address: address.cast_mut().cast(), count: length(count)?, datatype: Datatype::of(datatype)? })
    }

    /// Bytes of the library's own, which must outlive the result.
    pub(super) fn of_bytes(address: *const u8, count: usize) -> Self {
        Self { address: address.cast_mut(), count, datatype: Datatype::dense(1, 1) }
    }

    /// The same, that many elements further on.
    pub(super) fn displaced(self, elements: isize) -> Self {
        Self { address: self.address.wrapping_offset(elements * self.datatype.extent), ..self }
    }

    pub(super) fn bytes(&self) -> usize {
        self.count * self.datatype.size
    }

    fn visit_runs(&self, visit: &mut dyn FnMut(*mut u8, usize) -> bool) {
        self.datatype.clone().in_a_row(0, self.count).visit_runs(self.address, visit);
    }

    /// Copies as much as fits. It is an error if that is not all.
    pub(super) unsafe fn copy_to(&self, target: &Self) -> Code {
        if self.datatype.parts.is_some() && target.datatype.parts.is_some() {
            return self.packed()?.as_buffer().copy_to(target);
        }
        // One of the two is a single run.
        let is_packing = target.datatype.parts.is_none();
        let (runs, mut next) = if is_packing { (self, target.address) } else { (target, self.address) };
        let mut left = self.bytes().min(target.bytes());
        runs.visit_runs(&mut |run, len| {
            let len = len.min(left);
            if is_packing {
                next.copy_from(run, len)
            } else {
                next.copy_to(run, len)
            }
            next = next.wrapping_add(len);
            left -= len;
            left > 0
        });
        // The target may be of another type, whose numbers lie where the source has padding. To the compiler this could
        // write any memory, as a C library could, so those bytes count as initialised.
        std::arch::asm!("/* {0} */", in(reg) target.address, options(nostack, preserves_flags));
        if self.bytes() > target.bytes() { Err(failure(MPI_ERR_TRUNCATE)) } else { Ok(()) }
    }

    pub(super) unsafe fn packed(&self) -> Result<Packed, Failure> {
        let mut memory = Vec::new();
        memory.try_reserve_exact(self.bytes()).map_err(|_| failure(MPI_ERR_NO_MEM))?;
        self.copy_to(&Self::of_bytes(memory.as_mut_ptr(), self.bytes()))?;
        Ok(Packed { memory, bytes: self.bytes() })
    }
}

/// A copy of a buffer's data. It stays in the vector's spare room, since a struct's padding is no `u8`.
pub(super) struct Packed {
    memory: Vec<u8>,
    pub(super) bytes: usize,
}

impl Packed {
    pub(super) fn as_buffer(&self) -> Buffer {
        Buffer::of_bytes(self.memory.as_ptr(), self.bytes)
    }
}

pub(super) fn size_of_element(datatype: MPI_Datatype) -> Result<usize, Failure> {
    Ok(Datatype::of(datatype)?.size)
}

exports!(
    MPI_Type_contiguous,
    MPI_Type_create_hvector,
    MPI_Type_create_struct,
    MPI_Type_commit,
    MPI_Type_size,
    MPI_Type_free
);

unsafe extern "C" fn MPI_Type_contiguous(count: c_int, old: MPI_Datatype, new: *mut MPI_Datatype) -> Code {
    MPI_Type_create_hvector(1, count, 0, old, new)
}

unsafe extern "C" fn MPI_Type_create_hvector(
    count: c_int,
    block_len: c_int,
    stride: MPI_Aint,
    old: MPI_Datatype,
    new: *mut MPI_Datatype,
) -> Code {
    let block = Datatype::of_parts(vec![Datatype::of(old)?.in_a_row(0, length(block_len)?)]);
    let blocks = Part { start: 0, count: length(count)?, stride, of: block };
    give(Object::Datatype(Datatype::of_parts(vec![blocks])), new)
}

unsafe extern "C" fn MPI_Type_create_struct(
    count: c_int,
    lens: *const c_int,
    starts: *const MPI_Aint,
    old: *const MPI_Datatype,
    new: *mut MPI_Datatype,
) -> Code {
    let mut parts = Vec::new();
    for index in 0..length(count)? {
        let member = Datatype::of(old.add(index).read())?;
        parts.push(member.in_a_row(starts.add(index).read(), length(lens.add(index).read())?));
    }
    give(Object::Datatype(Datatype::of_parts(parts)), new)
}

unsafe extern "C" fn MPI_Type_commit(datatype: *mut MPI_Datatype) -> Code {
    Datatype::of(datatype.read()).map(drop)
}

unsafe extern "C" fn MPI_Type_size(datatype: MPI_Datatype, size: *mut c_int) -> Code {
    size.write(size_of_element(datatype)?.try_into().unwrap_or(MPI_UNDEFINED));
    Ok(())
}

unsafe extern "C" fn MPI_Type_free(datatype: *mut MPI_Datatype) -> Code {
    free(datatype, MPI_ERR_TYPE)
}
