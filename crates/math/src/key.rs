//! Equality and hashing behind `dyn`.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};

/// A value that can be part of a cache key whatever its Rust type. Everything that is `Debug`,
/// `Eq`, `Hash`, `Send` and `Sync` has it.
pub trait Key: Any + Debug + Send + Sync {
    /// Whether `other` has the same Rust type and is equal.
    fn equals(&self, other: &dyn Any) -> bool;

    /// Hashes the Rust type and the value.
    fn hash_into(&self, state: &mut dyn Hasher);
}

impl<T: Any + Debug + Eq + Hash + Send + Sync> Key for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn hash_into(&self, mut state: &mut dyn Hasher) {
        (self.type_id(), self).hash(&mut state);
    }
}

/// Implements `Eq` and `Hash` for the trait object of a subtrait of [`Key`].
#[doc(hidden)]
#[macro_export]
macro_rules! impl_key_traits {
    ($object:ty) => {
        impl PartialEq for $object {
            fn eq(&self, other: &Self) -> bool {
                self.equals(other)
            }
        }

        impl Eq for $object {}

        impl std::hash::Hash for $object {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.hash_into(state);
            }
        }
    };
}

impl_key_traits!(dyn Key);
