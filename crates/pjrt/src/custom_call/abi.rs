//! The structures of `xla/ffi/api/c_api.h`, from version 0.1 to 0.5.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use tanjit_core::{Result, error};
use tanjit_math::{DType, FloatFormat};

/// An error that one side made with `Error_Create` and the other must destroy, or null.
pub type Status = *mut c_void;
pub type Handler = unsafe extern "C" fn(*mut CallFrame) -> Status;
pub type Deleter = unsafe extern "C" fn(*mut c_void);

pub const INSTANTIATE: c_int = 0;
pub const PREPARE: c_int = 1;
pub const INITIALIZE: c_int = 2;
pub const EXECUTE: c_int = 3;

pub const ARRAY: c_int = 1;
pub const DICTIONARY: c_int = 2;
pub const SCALAR: c_int = 3;
pub const STRING: c_int = 4;

/// The only kind of argument and of result.
pub const BUFFER: c_int = 1;
/// The element type of a token.
pub const TOKEN: c_int = 17;
/// The only kind of extension of a call frame.
pub const METADATA: c_int = 1;

/// The number of `dtype` in `XLA_FFI_DataType`.
pub fn element_type(dtype: DType) -> Result<c_int> {
    use {DType as D, FloatFormat as F};
    #[rustfmt::skip]
    const TYPES: [(DType, c_int); 23] = [
        (D::BOOL, 1), (D::I8, 2), (D::I16, 3), (D::I32, 4), (D::I64, 5),
        (D::U8, 6), (D::U16, 7), (D::U32, 8), (D::U64, 9),
        (D::F16, 10), (D::F32, 11), (D::F64, 12), (D::C64, 15), (D::BF16, 16), (D::C128, 18),
        (D::Float(F::F8E5M2), 19), (D::Float(F::F8E4M3FN), 20), (D::Float(F::F8E4M3B11FNUZ), 23),
        (D::Float(F::F8E5M2FNUZ), 24), (D::Float(F::F8E4M3FNUZ), 25), (D::Float(F::F8E4M3), 28),
        (D::Float(F::F8E3M4), 29), (D::Float(F::F8E8M0FNU), 33),
    ];
    // XLA packs the types that are narrower than a byte, and tanjit does not.
    let found = TYPES.iter().find(|entry| entry.0 == dtype).map(|entry| entry.1);
    found.ok_or_else(|| {
        error!(Unsupported, "{dtype} cannot be passed to a custom call; convert to a wider type")
    })
}

/// What most structures begin with.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    pub size: usize,
    pub extension: *mut c_void,
}

impl Header {
    pub const fn of<T>() -> Self {
        Self { size: size_of::<T>(), extension: ptr::null_mut() }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Version {
    pub header: Header,
    pub major: c_int,
    pub minor: c_int,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Buffer {
    pub header: Header,
    pub dtype: c_int,
    pub data: *mut u8,
    pub rank: i64,
    pub dims: *const i64,
}

/// The arguments or the results of a call.
#[repr(C)]
pub struct Buffers {
    pub header: Header,
    pub len: i64,
    pub kinds: *const c_int,
    pub items: *const *mut Buffer,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ByteSpan {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scalar {
    pub dtype: c_int,
    pub value: *const u8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Array {
    pub dtype: c_int,
    pub len: usize,
    pub data: *const u8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attributes {
    pub header: Header,
    pub len: i64,
    pub kinds: *const c_int,
    pub names: *const *const ByteSpan,
    pub values: *const *const c_void,
}

impl Attributes {
    pub const EMPTY: Self = Self {
        header: Header::of::<Self>(),
        len: 0,
        kinds: ptr::null(),
        names: ptr::null(),
        values: ptr::null(),
    };
}

#[repr(C)]
pub struct CallFrame {
    /// Handlers insist on the exact size, which ends before `future`.
    pub header: Header,
    pub api: *const Api,
    pub context: *const c_void,
    pub stage: c_int,
    pub arguments: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
    pub future: *const c_void,
}

/// Asks a handler to describe itself instead of running.
#[repr(C)]
pub struct MetadataExtension {
    pub size: usize,
    pub kind: c_int,
    pub next: *mut c_void,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    pub size: usize,
    pub version: Version,
    pub traits: u32,
    pub state_type: i64,
}

#[repr(C)]
pub struct TypeInfo {
    pub header: Header,
    pub deleter: Option<Deleter>,
}

#[repr(C)]
pub struct ErrorCreate {
    pub header: Header,
    pub message: *const c_char,
    pub code: c_int,
}

#[repr(C)]
pub struct ErrorDetails {
    pub header: Header,
    pub error: Status,
    pub message: *const c_char,
    /// Absent in version 0.3.
    pub code: c_int,
}

#[repr(C)]
pub struct ErrorDestroy {
    pub header: Header,
    pub error: Status,
}

#[repr(C)]
pub struct FutureArgs {
    pub header: Header,
    pub future: *const c_void,
}

#[repr(C)]
pub struct FutureError {
    pub header: Header,
    pub future: *const c_void,
    pub error: Status,
}

/// The arguments of a function that needs the context of the call.
#[repr(C)]
pub struct InContext<T> {
    pub header: Header,
    pub context: *const c_void,
    pub fields: T,
}

#[repr(C)]
pub struct StateArgs {
    pub stage: c_int,
    pub type_id: *const i64,
    pub state: *mut c_void,
}

/// [`StateArgs`] before version 0.3. In 0.1 the setter's are followed by a deleter.
#[repr(C)]
pub struct UnstagedStateArgs {
    pub type_id: *const i64,
    pub state: *mut c_void,
}

#[repr(C)]
pub struct Allocate {
    pub size: usize,
    pub alignment: usize,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct Free {
    pub size: usize,
    pub data: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: *mut c_void,
}

#[repr(C)]
pub struct FindExtension {
    pub kind: i64,
    pub extension: *const c_void,
}

pub type Function<T> = unsafe extern "C" fn(*mut T) -> Status;

#[repr(C)]
pub struct Api {
    pub header: Header,
    pub version: Version,
    pub internal: *const c_void,
    pub error_create: Function<ErrorCreate>,
    pub error_details: unsafe extern "C" fn(*mut ErrorDetails),
    pub error_destroy: unsafe extern "C" fn(*mut ErrorDestroy),
    pub handler_register: Function<Header>,
    pub stream: Function<Header>,
    pub type_register: Function<Header>,
    pub user_data: Function<Header>,
    pub state_set: Function<InContext<StateArgs>>,
    pub state_get: Function<InContext<StateArgs>>,
    pub allocate: Function<InContext<Allocate>>,
    pub free: Function<InContext<Free>>,
    pub schedule: Function<InContext<Task>>,
    pub thread_count: Function<InContext<*mut i64>>,
    pub future_create: Function<FutureArgs>,
    pub future_set_available: Function<FutureArgs>,
    pub future_set_error: Function<FutureError>,
    pub run_id: Function<InContext<i64>>,
    pub device_ordinal: Function<InContext<i32>>,
    pub find_extension: Function<InContext<FindExtension>>,
    pub custom_options: Function<InContext<*const Attributes>>,
    /// Later versions append functions. A handler that calls one gets an error.
    pub spare: [Function<Header>; 32],
}
