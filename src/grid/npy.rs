//! Checkpoints in NumPy's `.npy` format.

use std::io::{self, ErrorKind};
use std::path::Path;

use bytemuck::Pod;
use ndarray_npy::npy::header::{Header, Layout, ReadHeaderError};

use super::array::Array;
use super::handle::Shared;
use super::plan::{offset, strides};
use crate::base::element::tag_of;
use crate::base::opaque::type_name;
use crate::data::{Copying, Level};
use crate::error::{Error, Result};
use crate::io::{Block, File};

const LOAD: &str = "load";
const NPY_MAGIC: &[u8] = b"\x93NUMPY";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// NumPy itself reads no longer header.
const LONGEST_HEADER: usize = 10_012;
const OWN_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// NumPy's letter for `T`. Any type that it does not know is a string of bytes.
fn kind_of<T: Pod>() -> char {
    #[cfg(feature = "num-complex")]
    {
        use crate::base::opaque::is;
        if is::<T, num_complex::Complex<f32>>() || is::<T, num_complex::Complex<f64>>() {
            return 'c';
        }
    }
    tag_of::<T>().and_then(|tag| tag.name().chars().next()).unwrap_or('V')
}

/// The bytes of each number in a `T`, which the byte order is about.
fn number_size<T: Pod>() -> usize {
    match kind_of::<T>() {
        'V' => 1,
        'c' => size_of::<T>() / 2,
        _ => size_of::<T>(),
    }
}

/// Such as `<f8`.
fn type_code<T: Pod>() -> String {
    let order = if number_size::<T>() == 1 { '|' } else { OWN_ORDER };
    format!("{order}{}{}", kind_of::<T>(), size_of::<T>())
}

/// How a file holds the cells.
#[derive(Default)]
struct Contents {
    start: usize,
    is_in_fortran_order: bool,
    has_other_byte_order: bool,
}

/// `head` is how the file begins, and it has `file_size` bytes. The error says why it does not hold such an array.
fn examine<T: Pod>(head: &[u8], file_size: u64, shape: &[usize]) -> io::Result<Contents> {
    let invalid = |problem: String| Err(io::Error::new(ErrorKind::InvalidData, problem));
    let element = type_name::<T>();
    if head.starts_with(ZIP_MAGIC) && head.windows(4).any(|word| word == b".npy") {
        return invalid("it is an .npz archive. Unzip it, or write the one array with numpy.save".into());
    }
    if !head.starts_with(NPY_MAGIC) {
        let raw_size = shape.iter().product::<usize>() as u128 * size_of::<T>() as u128;
        if u128::from(file_size) == raw_size {
            return Ok(Contents::default());
        }
        return invalid(format!(
            "it is no .npy file, and has {file_size} bytes, where a raw array of {shape:?} {element} has {raw_size}"
        ));
    }
    let mut rest = head;
    let header = match Header::from_reader(&mut rest) {
        Ok(header) => header,
        Err(ReadHeaderError::Io(_)) if head.len() as u64 == file_size => {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the file is too short, and ends within its header"));
        }
        Err(ReadHeaderError::Io(_)) => return invalid(format!("its header is longer than {LONGEST_HEADER} bytes")),
        Err(error) => return invalid(error.to_string()),
    };
    if header.shape != shape {
        return invalid(format!("its array has the shape {:?}, but this one has {shape:?}", header.shape));
    }
    let own = type_code::<T>();
    match header.type_descriptor.as_string().and_then(|code| code.strip_suffix(&own[1..])) {
        Some(order @ ("<" | ">" | "|" | "=" | "")) => Ok(Contents {
            start: head.len() - rest.len(),
            is_in_fortran_order: header.layout.is_fortran(),
            has_other_byte_order: matches!(order, "<" | ">") && !order.starts_with(OWN_ORDER),
        }),
        _ => {
            invalid(format!("its elements are {}, but this array's are {element}, or '{own}'", header.type_descriptor))
        }
    }
}

impl<T: Pod, const N: usize> Array<T, N> {
    fn block(&self) -> Block {
        let Shared { split, dims, .. } = &*self.grid.0;
        Block::new(&split.shape, &self.grid.own_box()).within(dims, &split.ghosts)
    }

    /// Writes the whole array, without ghosts, as a `.npy` file that `numpy.load` opens. However the job ends, `path` has
    /// its old file or the new one, whole.
    ///
    /// Numbers and, with the feature `num-complex`, complex numbers get NumPy's own types. Any other element is a string
    /// of bytes, such as `V24`, which NumPy can `view` as its fields. It makes the calls of
    /// [`File::replace_with`] and [`File::write_array`]. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let comm = &self.grid.0.comm;
        let header = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let type_descriptor = format!("'{}'", type_code::<T>()).parse()?;
            Ok(Header { type_descriptor, layout: Layout::Standard, shape: self.grid.shape().into() }.to_bytes()?)
        };
        let header = header().map_err(|cause| Error::io("save", path, io::Error::other(cause)))?;
        File::replace_with(comm, path, |file| {
            file.write_ordered(if comm.rank() == 0 { &header[..] } else { &[] })?;
            file.write_array(&self.block(), &self.cells)
        })
    }

    /// Fills the whole array from a `.npy` file, which any number of ranks or NumPy may have written. It may be in Fortran
    /// order, or in the other byte order. The ghosts stay as they are.
    ///
    /// It also reads a file that has only the cells, in C order, if that has exactly their size. It makes the calls of
    /// [`File::open`] and [`File::read_array`]. Collective.
    ///
    /// # Errors
    /// The [errors of files](crate::io#errors-of-files), on all ranks. The kind is `InvalidData` if the file has another
    /// shape, element type or format, and `UnexpectedEof` if it is cut short. The array is then unchanged.
    #[track_caller]
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let grid = self.grid.clone();
        let comm = &grid.0.comm;
        let mut file = File::open(comm, path)?;
        let file_size = file.size()?;
        let mut head = vec![0_u8; if comm.rank() == 0 { LONGEST_HEADER } else { 0 }];
        let len = file.read_at_all(0, &mut head)?;
        head.truncate(len);
        comm.broadcast_vec(&mut head, 0)?;
        let contents = examine::<T>(&head, file_size, &grid.shape()).map_err(|cause| Error::io(LOAD, path, cause));
        let contents = comm.fail_together(contents)?;
        file.seek(contents.start as u64)?;
        if contents.is_in_fortran_order {
            self.read_transposed(&mut file)?;
        } else {
            file.read_array(&self.block(), &mut self.cells)?;
        }
        if contents.has_other_byte_order {
            let own = grid.0.own;
            for row in own.rows() {
                let row = &mut self.cells[offset(row, strides(grid.0.dims))..][..own.lens[N - 1]];
                bytemuck::cast_slice_mut::<T, u8>(row).chunks_exact_mut(number_size::<T>()).for_each(<[u8]>::reverse);
            }
        }
        Ok(())
    }

    /// Reads an array whose first index runs fastest. That takes a copy of the rank's box. Collective.
    #[track_caller]
    fn read_transposed(&mut self, file: &mut File) -> Result<()> {
        let Shared { split, dims, own, .. } = &*self.grid.0;
        let mut shape = split.shape;
        let mut ranges = self.grid.own_box();
        shape.reverse();
        ranges.reverse();
        let mut transposed = bytemuck::zeroed_vec::<T>(own.cells());
        file.read_array(&Block::new(&shape, &ranges), &mut transposed)?;
        if transposed.is_empty() {
            return Ok(());
        }
        let strides = strides(*dims);
        let levels =
            (0..N).map(|axis| Level { count: own.lens[axis], stride: (strides[axis] * size_of::<T>()) as isize });
        let unpacking = Copying::packing(size_of::<T>(), levels).reversed();
        // SAFETY: the loops are over the rank's own cells, of which `transposed` has as many.
        unsafe {
            unpacking.copy(transposed.as_ptr().cast(), self.cells.as_mut_ptr().add(offset(own.start, strides)).cast())
        };
        Ok(())
    }
}
