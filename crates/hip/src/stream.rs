//! Streams and host functions.

use std::fmt::{self, Debug};
use std::sync::Arc;

use anygpu_runtime::{Error, Handle, HostFunction, Operation, Result, Runtime, Stream, StreamOptions};

use crate::call;
use crate::pointer::{In, Out};
use crate::shim::{self, Parameter, Plain};
use crate::types::*;

/// A `hipStream_t`. What null means depends on how the caller was compiled.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct StreamName(pub Handle<Stream>);

pub type HostCallback = Option<extern "C" fn(usize)>;
type StreamCallback = Option<extern "C" fn(StreamName, i32, usize)>;

impl Parameter for StreamName {}

impl Debug for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<hipStream_t> for StreamName {
    fn from(stream: hipStream_t) -> Self {
        Self(Handle::from_bits(stream as u64))
    }
}

impl StreamName {
    pub const DEFAULT: Self = Self(Handle::NULL);

    pub fn find(self, runtime: &Runtime) -> Result<Arc<Stream>> {
        let is_default = [Handle::NULL, Stream::LEGACY].contains(&self.0);
        runtime.stream(if is_default && call::is_per_thread() { Stream::PER_THREAD } else { self.0 })
    }

    /// For the calls that have their own code for a stream that is gone.
    pub fn find_or(self, runtime: &Runtime, unknown: Error) -> Result<Arc<Stream>> {
        self.find(runtime).map_err(|_| unknown)
    }
}

pub fn host_function(function: HostCallback, data: usize) -> Result<HostFunction> {
    Ok(HostFunction { function: function.ok_or(Error::InvalidValue)?, data })
}

pub fn hipStreamCreate(runtime: &Runtime, out: Out<Handle<Stream>>) -> Result<()> {
    hipStreamCreateWithPriority(runtime, out, hipStreamDefault, 0)
}

pub fn hipStreamCreateWithFlags(runtime: &Runtime, out: Out<Handle<Stream>>, flags: u32) -> Result<()> {
    hipStreamCreateWithPriority(runtime, out, flags, 0)
}

pub fn hipStreamCreateWithPriority(
    runtime: &Runtime,
    out: Out<Handle<Stream>>,
    flags: u32,
    priority: i32,
) -> Result<()> {
    Error::InvalidValue.unless(matches!(flags, hipStreamDefault | hipStreamNonBlocking))?;
    let options = StreamOptions { non_blocking: flags == hipStreamNonBlocking, priority, compute_units: Vec::new() };
    out.set_with(|| Ok(runtime.create_stream(options)))
}

pub fn hipExtStreamCreateWithCUMask(
    runtime: &Runtime,
    out: Out<Handle<Stream>>,
    words: u32,
    mask: In<u32>,
) -> Result<()> {
    Error::InvalidValue.unless(words != 0)?;
    let options = StreamOptions { compute_units: mask.list(words as usize)?, ..StreamOptions::default() };
    out.set_with(|| Ok(runtime.create_stream(options)))
}

pub fn hipExtStreamGetCUMask(runtime: &Runtime, stream: StreamName, words: u32, mask: Out<u32>) -> Result<()> {
    let stream = stream.find(runtime)?;
    let chosen = &stream.options.compute_units;
    let units = stream.device.multiprocessors();
    Error::InvalidValue.unless(words >= units.div_ceil(32))?;
    let all = (0..units.div_ceil(32)).map(|word| u32::MAX >> (32 - (units - word * 32).min(32)));
    let restricted: Vec<_> = all.clone().zip(chosen).map(|(all, chosen)| all & chosen).collect();
    // A mask that names no unit of the device is ignored.
    if restricted.iter().all(|&word| word == 0) {
        mask.fill(words as usize, all, 0)
    } else {
        mask.fill(words as usize, restricted, 0)
    }
}

pub fn hipDeviceGetStreamPriorityRange(_: &Runtime, least: Out<i32>, greatest: Out<i32>) -> Result<()> {
    least.offer(*Stream::PRIORITIES.end());
    greatest.offer(*Stream::PRIORITIES.start());
    Ok(())
}

pub fn hipStreamDestroy(runtime: &Runtime, stream: Handle<Stream>) -> Result<()> {
    runtime.destroy_stream(stream)
}

pub fn hipStreamQuery(runtime: &Runtime, stream: StreamName) -> Result<()> {
    runtime.query_stream(&*stream.find(runtime)?)
}

pub fn hipStreamSynchronize(runtime: &Runtime, stream: StreamName) -> Result<()> {
    runtime.synchronize_stream(&stream.find(runtime)?)
}

pub fn hipStreamGetFlags(runtime: &Runtime, stream: StreamName, flags: Out<u32>) -> Result<()> {
    // AMD's runtime does not answer for the null stream.
    Error::InvalidValue.unless(stream.0 != Handle::NULL || call::is_per_thread())?;
    flags.set_with(|| Ok(stream.find(runtime)?.options.non_blocking.into()))
}

pub fn hipStreamGetPriority(runtime: &Runtime, stream: StreamName, priority: Out<i32>) -> Result<()> {
    priority.set_with(|| Ok(stream.find(runtime)?.options.priority))
}

pub fn hipStreamGetId(runtime: &Runtime, stream: StreamName, id: Out<u64>) -> Result<()> {
    id.set(stream.find(runtime)?.id)
}

pub fn hipStreamGetDevice(runtime: &Runtime, stream: StreamName, ordinal: Out<i32>) -> Result<()> {
    ordinal.set_with(|| Ok(stream.find(runtime)?.device.ordinal as i32))
}

pub fn hipGetStreamDeviceId(stream: StreamName) -> Plain<i32> {
    Plain(call::runtime().and_then(|runtime| stream.find(runtime)).map_or(-1, |stream| stream.device.ordinal as i32))
}

pub fn hipLaunchHostFunc(runtime: &Runtime, stream: StreamName, function: HostCallback, data: usize) -> Result<()> {
    let stream = stream.find(runtime)?;
    runtime.is_captured(&stream)?;
    runtime.submit(&stream, Operation::Host(host_function(function, data)?))
}

pub fn hipStreamAddCallback(
    runtime: &Runtime,
    stream: StreamName,
    callback: StreamCallback,
    data: usize,
    flags: u32,
) -> Result<()> {
    let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
    runtime
        .add_callback(&stream.find(runtime)?, call::soname(), move |health| callback(stream, shim::code(health), data))
}

pub type AttributeValue = [u8; size_of::<hipLaunchAttributeValue>()];

fn known_attribute(id: hipLaunchAttributeID) -> Result<u32> {
    let known = matches!(
        id,
        hipLaunchAttributeAccessPolicyWindow..=hipLaunchAttributeSynchronizationPolicy
            | hipLaunchAttributePriority..=hipLaunchAttributeMemSyncDomain
    );
    Error::InvalidValue.unless(known).map(|()| id)
}

pub fn hipStreamSetAttribute(runtime: &Runtime, stream: StreamName, id: u32, value: In<AttributeValue>) -> Result<()> {
    let id = known_attribute(id)?;
    let value = value.get()?;
    stream.find(runtime)?.attributes(|attributes| attributes.insert(id, value));
    Ok(())
}

pub fn hipStreamGetAttribute(runtime: &Runtime, stream: StreamName, id: u32, out: Out<AttributeValue>) -> Result<()> {
    let stream = stream.find(runtime)?;
    let id = known_attribute(id)?;
    let mut default = [0; _];
    default[..4].copy_from_slice(&match id {
        hipLaunchAttributePriority => stream.options.priority.to_ne_bytes(),
        hipLaunchAttributeSynchronizationPolicy => hipSyncPolicyAuto.to_ne_bytes(),
        _ => [0; 4],
    });
    out.set(stream.attributes(|attributes| attributes.get(&id).copied()).unwrap_or(default))
}

pub fn hipStreamCopyAttributes(runtime: &Runtime, to: StreamName, from: StreamName) -> Result<()> {
    let copied = from.find(runtime)?.attributes(|attributes| attributes.clone());
    to.find(runtime).map(|to| to.attributes(|attributes| *attributes = copied))
}
