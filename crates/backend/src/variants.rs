//! The translations of one kernel that this process has used, each for the launches that it serves.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;

/// After this many, a kernel's further block sizes share the variant that serves any.
const MOST: usize = 8;

pub struct Variants<Key, Kernel>(Mutex<Vec<(Key, Arc<Kernel>)>>);

impl<Key: Copy + PartialEq, Kernel> Variants<Key, Kernel> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The variant `wanted`, or `general` if there are too many. Threads that need a new one wait for one `make`.
    pub fn get(&self, wanted: Key, general: Key, make: impl FnOnce(Key) -> Result<Kernel>) -> Result<Arc<Kernel>> {
        let mut known = self.0.lock();
        let find = |key| known.iter().find(|variant| variant.0 == key);
        let key = if known.len() < MOST || find(wanted).is_some() { wanted } else { general };
        if let Some((_, kernel)) = find(key) {
            return Ok(kernel.clone());
        }
        let kernel = Arc::new(make(key)?);
        known.push((key, kernel.clone()));
        Ok(kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_sizes_share_one_variant_and_earlier_ones_keep_theirs() {
        let (variants, mut made) = (Variants::new(), Vec::new());
        for size in (0..MOST + 2).chain(0..MOST + 2) {
            let kernel = variants.get(Some(size), None, |key| {
                made.push(key);
                Ok(key)
            });
            assert_eq!(*kernel.unwrap(), (size < MOST).then_some(size));
        }
        assert_eq!(made.len(), MOST + 1);
    }
}
