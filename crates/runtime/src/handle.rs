//! Names for objects that C code holds. A number is never used twice, so a stale handle finds nothing.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use crate::{Error, Result};

/// Has the size of a pointer. Later handles compare greater.
#[repr(transparent)]
pub struct Handle<T>(u64, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::from_bits(0);

    pub(crate) fn fresh() -> Self {
        // Far from small integers, and aligned as the pointer that callers take it for.
        static NEXT: AtomicU64 = AtomicU64::new(0xa00_0000_0000);
        Self::from_bits(NEXT.fetch_add(16, Relaxed))
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    pub const fn bits(self) -> u64 {
        self.0
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The live objects of one kind.
pub struct Table<T> {
    objects: RwLock<HashMap<Handle<T>, Arc<T>>>,
    unknown: Error,
}

impl<T> Table<T> {
    pub(crate) fn new(unknown: Error) -> Self {
        Self { objects: RwLock::default(), unknown }
    }

    pub fn get(&self, handle: Handle<T>) -> Result<Arc<T>> {
        self.objects.read().get(&handle).cloned().ok_or(self.unknown)
    }

    pub(crate) fn find(&self, condition: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        self.objects.read().values().find(|object| condition(object)).cloned()
    }

    pub(crate) fn insert(&self, handle: Handle<T>, object: Arc<T>) -> Arc<T> {
        self.objects.write().insert(handle, object.clone());
        object
    }

    pub(crate) fn remove(&self, handle: Handle<T>) -> Result<Arc<T>> {
        self.objects.write().remove(&handle).ok_or(self.unknown)
    }

    pub(crate) fn remove_where(&self, condition: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.objects.write().extract_if(|_, object| condition(object)).map(|(_, object)| object).collect()
    }
}
