//! Objects of the program whose lives are tied to graphs, their executables and their launches.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Graph, Graphs};
use crate::{Error, Handle, HostFunction, Result};

type Directory = Mutex<HashMap<Handle<UserObject>, Weak<UserObject>>>;

/// Its destructor runs when the last reference of any kind goes.
pub struct UserObject {
    handle: Handle<UserObject>,
    destructor: HostFunction,
    directory: Arc<Directory>,
    /// Itself and the count, while the program holds references of its own.
    held: Mutex<Option<(Arc<UserObject>, u64)>>,
}

impl UserObject {
    pub fn retain(self: &Arc<Self>, count: u32) -> Result<()> {
        check_count(count)?;
        self.held.lock().get_or_insert_with(|| (self.clone(), 0)).1 += u64::from(count);
        Ok(())
    }

    /// As on AMD's runtime, releasing more references than there are does nothing.
    pub fn release(&self, count: u32) -> Result<()> {
        check_count(count)?;
        self.change_held(|references| references.checked_sub(count.into()).unwrap_or(references));
        Ok(())
    }

    fn change_held(&self, change: impl FnOnce(u64) -> u64) {
        self.held.lock().take_if(|(_, references)| {
            *references = change(*references);
            *references == 0
        });
    }
}

impl Drop for UserObject {
    fn drop(&mut self) {
        self.directory.lock().remove(&self.handle);
        self.destructor.call();
    }
}

fn check_count(count: u32) -> Result<()> {
    Error::InvalidValue.unless((1..=i32::MAX as u32).contains(&count))
}

#[derive(Default)]
pub struct UserObjects(Arc<Directory>);

impl UserObjects {
    pub fn create(&self, destructor: HostFunction, references: u32) -> Result<Handle<UserObject>> {
        check_count(references)?;
        let handle = Handle::fresh();
        let object = Arc::new(UserObject { handle, destructor, directory: self.0.clone(), held: Mutex::default() });
        self.0.lock().insert(handle, Arc::downgrade(&object));
        object.retain(references).map(|()| handle)
    }

    pub fn get(&self, handle: Handle<UserObject>) -> Result<Arc<UserObject>> {
        self.0.lock().get(&handle).and_then(Weak::upgrade).ok_or(Error::InvalidValue)
    }
}

impl Graphs {
    /// With `moved`, the references are the program's own, handed over as far as it has any.
    pub fn retain_object(&self, graph: Handle<Graph>, object: &Arc<UserObject>, count: u32, moved: bool) -> Result<()> {
        check_count(count)?;
        let mut store = self.0.lock();
        let objects = &mut store.graph_mut(graph)?.user_objects;
        if moved {
            object.change_held(|references| references.saturating_sub(count.into()));
        }
        match objects.iter_mut().find(|(held, _)| held.handle == object.handle) {
            Some((_, references)) => *references += u64::from(count),
            None => objects.push((object.clone(), count.into())),
        }
        Ok(())
    }

    pub fn release_object(&self, graph: Handle<Graph>, object: &Arc<UserObject>, count: u32) -> Result<()> {
        check_count(count)?;
        let mut store = self.0.lock();
        let objects = &mut store.graph_mut(graph)?.user_objects;
        if let Some((_, references)) = objects.iter_mut().find(|(held, _)| held.handle == object.handle) {
            *references = references.saturating_sub(count.into());
        }
        objects.retain(|&(_, references)| references > 0);
        Ok(())
    }
}
