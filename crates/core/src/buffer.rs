//! The memory behind an array.

use std::any::Any;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use crate::recycle::Block;
use crate::{ArrayType, Backend, Result, error};

/// Bytes in host memory, either our own or borrowed from a foreign owner.
pub struct Buffer {
    start: NonNull<u8>,
    len: usize,
    owner: Owner,
}

enum Owner {
    /// Empty only while the buffer is dropped.
    Allocator(Option<Block>),
    Foreign {
        _keep_alive: Box<dyn Any + Send + Sync>,
    },
}

// SAFETY: the bytes are written only through `&mut self`, and a foreign owner is `Send + Sync`.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// The alignment of memory that is not foreign: a cache line, and the widest vector.
    pub const ALIGNMENT: usize = 64;

    /// `len` zero bytes, or an error if memory is short.
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::allocate(len, true)
    }

    /// `len` bytes with no value yet, or an error if memory is short.
    ///
    /// # Safety
    /// Every byte must be written through [`as_mut_ptr`](Self::as_mut_ptr) before the buffer is
    /// viewed as a slice, here or by the value that it becomes part of.
    #[inline]
    pub unsafe fn uninitialized(len: usize) -> Result<Self> {
        Self::allocate(len, false)
    }

    /// A copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        // SAFETY: the new block is as long as `bytes` and apart from it, and the copy fills it.
        unsafe {
            let buffer = Self::uninitialized(bytes.len())?;
            buffer.start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(buffer)
        }
    }

    /// Memory that `owner` keeps alive. It is never written, and so never donated.
    ///
    /// # Safety
    /// The `len` bytes at `start` must be initialized, and stay valid and unchanged for as long as
    /// `owner` lives. If they become an array, they must be aligned for its dtype.
    pub unsafe fn foreign(start: NonNull<u8>, len: usize, owner: impl Any + Send + Sync) -> Self {
        Self { start, len, owner: Owner::Foreign { _keep_alive: Box::new(owner) } }
    }

    /// Pads a plain allocation, which is several times faster than asking for an aligned one.
    #[inline]
    fn allocate(len: usize, zeroed: bool) -> Result<Self> {
        let block = len.checked_add(Self::ALIGNMENT).and_then(|padded| Block::new(padded, zeroed));
        let block = block.ok_or_else(|| error!(OutOfMemory, "cannot allocate {len} bytes"))?;
        // SAFETY: the step is shorter than the padding.
        let start =
            unsafe { block.start.add(block.start.addr().get().wrapping_neg() % Self::ALIGNMENT) };
        Ok(Self { start, len, owner: Owner::Allocator(Some(block)) })
    }

    /// Whether the memory belongs to someone else.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        matches!(self.owner, Owner::Foreign { .. })
    }

    /// The number of bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first byte.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.start.as_ptr()
    }

    /// The address of the first byte, for writing. Panics if the memory is foreign.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        assert!(!self.is_foreign(), "foreign memory is read-only");
        self.start.as_ptr()
    }

    /// The bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: each constructor initializes the bytes, or makes its caller promise to.
        unsafe { slice::from_raw_parts(self.as_ptr(), self.len) }
    }

    /// The bytes, for writing. Panics if the memory is foreign.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; the memory is our own and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.as_mut_ptr(), self.len) }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Owner::Allocator(block) = &mut self.owner
            && let Some(block) = block.take()
        {
            block.recycle();
        }
    }
}

/// An array's storage on a device. The backend that made it gets it back by downcasting.
pub trait DeviceBuffer: Any + Send + Sync {
    /// Copies the elements to the host, in row-major order.
    fn to_host(&self, ty: &ArrayType) -> Result<Buffer>;

    /// The backend that runs programs on this array, unless another is chosen.
    fn backend(&self) -> &Arc<dyn Backend>;

    /// Waits until the elements have been computed, and reports a failure to compute them.
    fn wait(&self) -> Result<()>;
}
