//! The code that a library has registered under the name of a custom call.

use std::ffi::{c_int, c_void};
use std::mem::{offset_of, transmute};
use std::ptr::{self, NonNull};

use tanjit_core::{Result, ensure};

use super::abi::{self, CallFrame, Deleter, Handler, Header, Version};
use super::api::API;
use super::{outcome, untyped};

/// The address of a target's `XLA_FFI_Handler` for each stage that it has.
#[derive(Clone, Copy, Debug)]
pub struct Handlers {
    /// Runs once for each call site.
    pub instantiate: Option<NonNull<c_void>>,
    /// Runs first in each call.
    pub prepare: Option<NonNull<c_void>>,
    /// Runs second in each call.
    pub initialize: Option<NonNull<c_void>>,
    /// Computes the results.
    pub execute: NonNull<c_void>,
}

/// A type of state that a library has registered.
#[derive(Clone, Copy, Debug)]
pub struct StateType {
    pub(super) id: i64,
    pub(super) deleter: Deleter,
}

impl StateType {
    /// The type, if its objects have a deleter.
    ///
    /// # Safety
    /// These point to an `XLA_FFI_TypeId` that has been assigned, and to its `XLA_FFI_TypeInfo`.
    pub unsafe fn new(id: NonNull<c_void>, info: NonNull<c_void>) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (id, info) = unsafe { (id.cast().read(), info.cast::<abi::TypeInfo>().read()) };
        Some(Self { id, deleter: info.deleter? })
    }
}

/// The code behind the name of a custom call.
#[derive(Clone, Debug)]
pub struct Target(pub(super) Code);

#[derive(Clone, Debug)]
pub(super) enum Code {
    Ffi {
        /// Indexed by stage.
        handlers: [Option<Handler>; 4],
        /// The minor version of the API that they were compiled for.
        version: c_int,
        types: Vec<StateType>,
    },
    Untyped(untyped::Function),
}

impl Target {
    /// A target of the FFI, whose states are of some of the `types`. This checks its version.
    ///
    /// # Safety
    /// The handlers keep to the FFI's contract without XLA's internal API, and stay loaded.
    pub unsafe fn ffi(handlers: Handlers, types: Vec<StateType>) -> Result<Self> {
        let Handlers { instantiate, prepare, initialize, execute } = handlers;
        // SAFETY: the caller's promise.
        let function = |address| unsafe { transmute::<NonNull<c_void>, Handler>(address) };
        // SAFETY: the caller's promise.
        let Version { major, minor, .. } = unsafe { version(function(execute)) }?;
        // A later minor version only appends to structures and to the table of functions.
        ensure!(
            major == 0 && minor >= 1,
            Unsupported,
            "expected a handler for XLA's FFI 0.1 or a later 0.x, found one for {major}.{minor}; \
             build its library against the headers of the installed jaxlib"
        );
        let handlers = [instantiate, prepare, initialize, Some(execute)].map(|x| x.map(function));
        Ok(Self(Code::Ffi { handlers, version: minor, types }))
    }

    /// A target from before the FFI, which gets bare addresses.
    ///
    /// # Safety
    /// The function stays loaded. It cannot check its operands, so only programs that were written
    /// for it may name it.
    pub unsafe fn untyped(function: NonNull<c_void>) -> Self {
        // SAFETY: the caller's promise.
        Self(Code::Untyped(unsafe { transmute::<NonNull<c_void>, untyped::Function>(function) }))
    }

    /// Whether it is called through the FFI.
    pub fn is_ffi(&self) -> bool {
        matches!(self.0, Code::Ffi { .. })
    }

    pub(super) fn addresses(&self) -> [usize; 4] {
        match self.0 {
            Code::Ffi { handlers, .. } => handlers.map(|x| x.map_or(0, |x| x as usize)),
            Code::Untyped(function) => [0, 0, 0, function as usize],
        }
    }
}

/// A frame with no context, buffers or attributes.
pub(super) fn empty_frame(stage: c_int) -> CallFrame {
    let header = Header::of::<abi::Buffers>();
    let none = || abi::Buffers { header, len: 0, kinds: ptr::null(), items: ptr::null() };
    CallFrame {
        header: Header { size: offset_of!(CallFrame, future), extension: ptr::null_mut() },
        api: API,
        context: ptr::null(),
        stage,
        arguments: none(),
        results: none(),
        attributes: abi::Attributes::EMPTY,
        future: ptr::null(),
    }
}

/// # Safety
/// `handler` keeps to the FFI's contract.
unsafe fn version(handler: Handler) -> Result<Version> {
    let version = Version { header: Header::of::<Version>(), major: 0, minor: 0 };
    let mut metadata =
        abi::Metadata { size: size_of::<abi::Metadata>(), version, traits: 0, state_type: 0 };
    let mut extension = abi::MetadataExtension {
        size: size_of::<abi::MetadataExtension>(),
        kind: abi::METADATA,
        next: ptr::null_mut(),
        metadata: &raw mut metadata,
    };
    let mut frame = empty_frame(abi::EXECUTE);
    frame.header.extension = (&raw mut extension).cast();
    // SAFETY: with this extension a handler only fills in the metadata.
    unsafe { outcome::take(handler(&raw mut frame)) }?;
    Ok(metadata.version)
}
