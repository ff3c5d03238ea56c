//! Objects of the program whose lives are tied to graphs.

use anygpu_runtime::{Error, Graph, Handle, Result, Runtime, UserObject};

use crate::pointer::Out;
use crate::stream::{HostCallback, host_function};
use crate::types::*;

pub fn hipUserObjectCreate(
    runtime: &Runtime,
    out: Out<Handle<UserObject>>,
    data: usize,
    destructor: HostCallback,
    references: u32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags == hipUserObjectNoDestructorSync)?;
    out.set_with(|| runtime.user_objects.create(host_function(destructor, data)?, references))
}

pub fn hipUserObjectRetain(runtime: &Runtime, object: Handle<UserObject>, count: u32) -> Result<()> {
    runtime.user_objects.get(object)?.retain(count)
}

pub fn hipUserObjectRelease(runtime: &Runtime, object: Handle<UserObject>, count: u32) -> Result<()> {
    runtime.user_objects.get(object)?.release(count)
}

pub fn hipGraphRetainUserObject(
    runtime: &Runtime,
    graph: Handle<Graph>,
    object: Handle<UserObject>,
    count: u32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipGraphUserObjectMove)?;
    runtime.graphs.retain_object(graph, &runtime.user_objects.get(object)?, count, flags == hipGraphUserObjectMove)
}

pub fn hipGraphReleaseUserObject(
    runtime: &Runtime,
    graph: Handle<Graph>,
    object: Handle<UserObject>,
    count: u32,
) -> Result<()> {
    runtime.graphs.release_object(graph, &runtime.user_objects.get(object)?, count)
}
