//! DLPack, through which arrays cross to and from other libraries without a copy.

use std::ffi::{CStr, c_void};
use std::ptr::{NonNull, null_mut};
use std::slice;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tanjit::extend::{ArrayType, Buffer, Value};
use tanjit::{Array, DType};

use crate::array::{PyArray, strides};
use crate::error::{Fault, Result, guard};
use crate::ndarray::{bytes, from_memory};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module, from_dlpack);
    Ok(())
}

/// `DLTensor`.
#[repr(C)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    offset: u64,
}

const CPU: (i32, i32) = (1, 0);
/// CUDA's and ROCm's pinned memory, which the CPU reads as its own.
const PINNED: [i32; 2] = [3, 11];
const READ_ONLY: u64 = 1;
const COPIED: u64 = 2;

/// The protocol's codes for the floats of 8 bits, from 7 on.
const FLOAT8: [&str; 8] = [
    "f8E3M4",
    "f8E4M3",
    "f8E4M3B11FNUZ",
    "f8E4M3FN",
    "f8E4M3FNUZ",
    "f8E5M2",
    "f8E5M2FNUZ",
    "f8E8M0FNU",
];

/// The dtype with this code and width, if we have it and its elements fill whole bytes.
fn decode(code: u8, bits: u8) -> Option<DType> {
    let name = match (code, bits) {
        (0, 8..) => format!("i{bits}"),
        (1, 8..) => format!("u{bits}"),
        (2, _) => format!("f{bits}"),
        (4, _) => format!("bf{bits}"),
        (5, _) => format!("c{bits}"),
        (6, 8) => "bool".into(),
        (7.., 8) => FLOAT8.get(usize::from(code) - 7)?.to_string(),
        _ => return None,
    };
    name.parse().ok()
}

/// The two layouts of a tensor with its deleter.
trait Managed: Sized + 'static {
    const NAME: &CStr;
    /// The name that a capsule gets once its tensor has been taken.
    const USED: &CStr;

    fn new(tensor: Tensor, context: *mut Lent, flags: u64) -> Self;
    fn parts(&self) -> (&Tensor, *mut Lent, Deleter<Self>);
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut Lent,
    deleter: Deleter<Self>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut Lent,
    deleter: Deleter<Self>,
    flags: u64,
    tensor: Tensor,
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
    const USED: &CStr = c"used_dltensor";

    fn new(tensor: Tensor, context: *mut Lent, _: u64) -> Self {
        Self { tensor, context, deleter: Some(delete) }
    }

    fn parts(&self) -> (&Tensor, *mut Lent, Deleter<Self>) {
        (&self.tensor, self.context, self.deleter)
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    const USED: &CStr = c"used_dltensor_versioned";

    fn new(tensor: Tensor, context: *mut Lent, flags: u64) -> Self {
        Self { version: [1, 0], context, deleter: Some(delete), flags, tensor }
    }

    fn parts(&self) -> (&Tensor, *mut Lent, Deleter<Self>) {
        (&self.tensor, self.context, self.deleter)
    }
}

/// What an exported tensor points into.
struct Lent {
    host: Array,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `export` leaked both boxes, and the consumer calls this once.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).parts().1)) }
}

/// Frees the tensor of a capsule that nobody has taken it from.
unsafe extern "C" fn delete_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: while the capsule has its first name, it owns the `M` that it points to.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

fn refuse(why: String) -> Fault {
    PyBufferError::new_err(why).into()
}

fn export<M: Managed>(py: Python<'_>, host: Array, flags: u64) -> Result<Bound<'_, PyAny>> {
    let (dtype, bits) = (host.dtype(), 8 * host.dtype().size() as u8);
    let code = (0..16).find(|&code| decode(code, bits) == Some(dtype));
    let code = code.ok_or_else(|| refuse(format!("DLPack has no {dtype}; use `astype` first")))?;
    let signed = |extents: &[usize]| extents.iter().map(|&n| n as i64).collect();
    let (shape, strides) = (signed(host.shape()), signed(&strides(host.shape(), 1)));
    let lent = Box::new(Lent { host, shape, strides });
    let tensor = Tensor {
        data: bytes(&lent.host).as_ptr().cast_mut(),
        device: CPU.into(),
        rank: lent.shape.len() as i32,
        code,
        bits,
        lanes: 1,
        shape: lent.shape.as_ptr(),
        strides: lent.strides.as_ptr(),
        offset: 0,
    };
    let managed = Box::into_raw(Box::new(M::new(tensor, Box::into_raw(lent), flags)));
    // SAFETY: the name is static, and the call gives a new reference or null with an exception.
    unsafe {
        let capsule = ffi::PyCapsule_New(
            managed.cast::<c_void>(),
            M::NAME.as_ptr(),
            Some(delete_unused::<M>),
        );
        Ok(Bound::from_owned_ptr_or_err(py, capsule)?)
    }
}

#[pymethods]
impl PyArray {
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if stream.is_some() || dl_device.is_some_and(|device| device != CPU) {
            return Err(refuse("an array is exported on the CPU, which has no streams".into()));
        }
        let (mut host, mut flags) = (self.concrete(py, "DLPack")?, READ_ONLY);
        if copy == Some(true) {
            (host, flags) = (Array::from_bytes(host.dtype(), host.shape(), bytes(&host))?, COPIED);
        }
        match max_version {
            Some((1.., _)) => export::<Versioned>(py, host, flags),
            _ => export::<Legacy>(py, host, flags),
        }
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        CPU
    }
}

/// A tensor of another library, which is given back when this is dropped.
struct Taken<M: Managed>(NonNull<M>);

// SAFETY: the tensor is only read, and the protocol lets any thread call its deleter.
unsafe impl<M: Managed> Send for Taken<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Taken<M> {}

impl<M: Managed> Drop for Taken<M> {
    fn drop(&mut self) {
        // SAFETY: we own the tensor, and nothing uses it after this.
        unsafe {
            if let Some(deleter) = self.0.as_ref().parts().2 {
                deleter(self.0.as_ptr());
            }
        }
    }
}

impl<M: Managed> Taken<M> {
    fn from_capsule(capsule: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = capsule.as_ptr();
        // SAFETY: a capsule of this name holds an `M`, which renaming it makes ours.
        unsafe {
            (ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0).then_some(())?;
            let managed = NonNull::new(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()))?;
            ffi::PyCapsule_SetName(capsule, M::USED.as_ptr());
            Some(Self(managed.cast()))
        }
    }

    fn into_array(self, copy: Option<bool>) -> Result<Array> {
        // SAFETY: the tensor lives as long as `self`, and is not used after that has moved.
        let tensor = unsafe { self.0.as_ref() }.parts().0;
        let Tensor { device: [device, _], code, bits, lanes, .. } = *tensor;
        if device != CPU.0 && !PINNED.contains(&device) {
            return Err(refuse(
                "expected a tensor in the CPU's memory; move it there first".into(),
            ));
        }
        let dtype = decode(code, bits).filter(|_| lanes == 1).ok_or_else(|| {
            refuse(format!("no dtype has DLPack's code {code}, {bits} bits and {lanes} lanes"))
        })?;
        let per_axis = |start: *const i64| match NonNull::new(start.cast_mut()) {
            // SAFETY: the shape, and the strides if there are any, have an entry for each axis.
            Some(start) => unsafe { slice::from_raw_parts(start.as_ptr(), tensor.rank as usize) },
            None => &[],
        };
        let shape = Vec::from_iter(per_axis(tensor.shape).iter().map(|&n| n as usize));
        let (ty, steps) = (ArrayType::new(dtype, &shape), per_axis(tensor.strides));
        let start = tensor.data.wrapping_add(tensor.offset as usize);
        let mut axes = shape.iter().zip(steps).zip(strides(&shape, 1));
        if ty.size() == 0 || axes.all(|((&n, &step), dense)| n == 1 || step == dense as i64) {
            // SAFETY: the elements lie side by side, and `self` keeps them alive.
            return unsafe { from_memory(ty, start, (copy != Some(true)).then_some(self)) };
        }
        if copy == Some(false) {
            return Err(refuse("a tensor that is not in row-major order must be copied".into()));
        }
        let (mut buffer, size) = (Buffer::zeroed(ty.bytes()?)?, dtype.size());
        for (mut position, element) in buffer.bytes_mut().chunks_exact_mut(size).enumerate() {
            let mut distance = 0;
            for (&n, &step) in shape.iter().zip(steps).rev() {
                distance += (position % n) as isize * step as isize;
                position /= n;
            }
            // SAFETY: the strides lead to an element of the tensor for each index.
            element.copy_from_slice(unsafe {
                slice::from_raw_parts(start.offset(distance * size as isize), size)
            });
        }
        let gathered = Value::from_buffer(ty.clone(), buffer)?;
        let start = gathered.buffer().map_or(null_mut(), |buffer| buffer.as_ptr().cast_mut());
        // SAFETY: the value keeps its own bytes alive.
        unsafe { from_memory(ty, start, Some(gathered)) }
    }
}

/// An array on the memory of `x`, a tensor of another library. That must not be changed afterwards,
/// unless `copy` is true.
#[pyfunction]
#[pyo3(signature = (x, /, *, copy=None))]
fn from_dlpack(x: &Bound<'_, PyAny>, copy: Option<bool>) -> Result<PyArray> {
    let py = x.py();
    let options = PyDict::new(py);
    options.set_item("max_version", (1, 0))?;
    let capsule = match x.call_method("__dlpack__", (), Some(&options)) {
        // Before version 1 there was no such keyword.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => x.call_method0("__dlpack__")?,
        result => result?,
    };
    guard(py, || {
        if let Some(taken) = Taken::<Versioned>::from_capsule(&capsule) {
            // SAFETY: we own the tensor, and its version comes first in every version.
            return match unsafe { (*taken.0.as_ptr()).version[0] } {
                1 => Ok(taken.into_array(copy)?.into()),
                other => Err(refuse(format!("expected DLPack of version 1, found {other}"))),
            };
        }
        let taken = Taken::<Legacy>::from_capsule(&capsule);
        Ok(taken
            .ok_or_else(|| refuse("expected an unused DLPack capsule".into()))?
            .into_array(copy)?
            .into())
    })
}
