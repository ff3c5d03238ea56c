//! Executables: code objects loaded on agents.

pub mod loader;
pub mod reader;
pub mod symbol;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use anygpu_abi::pointer::{Out, Text};
use anygpu_binary::{Bundle, CodeObject};
use anygpu_runtime::direct::Loaded;
use anygpu_runtime::{Device, diagnostics};
use parking_lot::Mutex;

use reader::{DESERIALISED, READERS};
use symbol::Symbols;

use crate::agent::Agent;
use crate::call::{self, Answer, Handle};
use crate::objects::{Objects, fresh_handle};
use crate::status::{Result, Status};
use crate::system;
use crate::types::*;

static EXECUTABLES: Objects<Executable> = Objects::new(Status::INVALID_EXECUTABLE);
/// By the address at which each is loaded.
static CODE: Objects<Code> = Objects::new(Status::INVALID_CODE_OBJECT);

const ELF_MAGIC: &[u8] = b"\x7fELF";

struct Executable {
    profile: u32,
    rounding_mode: u32,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    is_frozen: bool,
    code: Vec<Arc<Code>>,
    symbols: Symbols,
}

/// A code object of an executable, on one agent.
pub struct Code {
    pub loaded: Loaded,
    executable: Handle,
    device: &'static Device,
    /// Each kernel's index, by its descriptor's address in the code object.
    kernels: HashMap<u64, usize>,
    /// ROCr copies code to the card only when its executable is frozen.
    can_run: AtomicBool,
}

impl Code {
    fn handle(&self) -> Handle {
        Handle(self.loaded.addresses().start)
    }

    fn holding(address: u64) -> Option<Arc<Self>> {
        CODE.at_or_below(address).filter(|code| code.loaded.addresses().contains(&address))
    }
}

/// The code and the index of the kernel whose descriptor is at an address, if the device can run it.
pub fn kernel_at(address: u64, device: &Device) -> Option<(Arc<Code>, usize)> {
    let code =
        Code::holding(address).filter(|code| code.device.ordinal == device.ordinal && code.can_run.load(SeqCst))?;
    let index = *code.kernels.get(&(address - code.loaded.addresses().start))?;
    Some((code, index))
}

pub fn hsa_executable_create_alt(profile: u32, rounding_mode: u32, _options: Text, out: Out<Handle>) -> Result {
    system::runtime()?;
    let is_known = profile <= HSA_PROFILE_FULL && rounding_mode <= HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
    Status::INVALID_ARGUMENT.unless(is_known && !out.is_null())?;
    Ok(out.set(EXECUTABLES.insert(fresh_handle(), Executable { profile, rounding_mode, contents: Mutex::default() }))?)
}

pub fn hsa_executable_create(profile: u32, state: u32, options: Text, out: Out<Handle>) -> Result {
    Status::INVALID_ARGUMENT.unless(state <= HSA_EXECUTABLE_STATE_FROZEN)?;
    hsa_executable_create_alt(profile, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, options, out)?;
    if state == HSA_EXECUTABLE_STATE_FROZEN { hsa_executable_freeze(out.get()?) } else { Ok(()) }
}

pub fn hsa_executable_destroy(executable: Handle) -> Result {
    let contents = std::mem::take(&mut *EXECUTABLES.remove(executable)?.contents.lock());
    contents.code.iter().try_for_each(|code| CODE.remove(code.handle()).map(drop))
}

pub fn destroy_all() {
    EXECUTABLES.take_all();
    CODE.take_all();
    READERS.take_all();
    DESERIALISED.take_all();
}

/// HSA takes only a bare code object, never a bundle.
fn parse(bytes: &[u8], device: &Device) -> Result<CodeObject> {
    let unreadable = |error| {
        if let anygpu_binary::Error::Unsupported(what) = error {
            call::refusal(what);
        } else {
            diagnostics::say(format_args!("cannot load a code object: {error}"));
        }
        Status::INVALID_CODE_OBJECT
    };
    Status::INVALID_CODE_OBJECT.unless(bytes.starts_with(ELF_MAGIC))?;
    let bundle = Bundle::parse(bytes).map_err(unreadable)?;
    let Some(entry) = bundle.select(&device.target) else {
        let carried: Vec<_> = bundle.entries().iter().map(|entry| entry.code.to_string()).collect();
        diagnostics::say(format_args!("a code object for {} does not fit {}", carried.join(", "), device.target));
        return Err(Status::INCOMPATIBLE_ARGUMENTS);
    };
    bundle.code_object(entry).map_err(unreadable)
}

fn load(executable: Handle, agent: Handle, bytes: &[u8]) -> Result<Handle> {
    let target = EXECUTABLES.get(executable)?;
    let device = Agent::gpu(agent)?;
    let mut contents = target.contents.lock();
    Status::FROZEN_EXECUTABLE.unless(!contents.is_frozen)?;
    let object = parse(bytes, device)?.into();
    let loaded = system::runtime()?.load_directly(device, object).or(Err(Status::INVALID_CODE_OBJECT))?;
    let kernels = loaded.code.kernels().iter().map(|kernel| kernel.descriptor_address).zip(0..).collect();
    let code = Arc::new(Code { loaded, executable, device, kernels, can_run: false.into() });
    contents.symbols.add(&code)?;
    contents.code.push(code.clone());
    Ok(CODE.insert(code.handle(), code))
}

pub fn hsa_executable_load_agent_code_object(
    executable: Handle,
    agent: Handle,
    reader: Handle,
    _options: Text,
    out: Out<Handle>,
) -> Result {
    EXECUTABLES.get(executable)?;
    out.offer(load(executable, agent, &READERS.get(reader)?)?);
    Ok(())
}

/// In this older call, a code object's handle is the address of its bytes, and some programs pass their own.
pub fn hsa_executable_load_code_object(executable: Handle, agent: Handle, code: Handle) -> Result {
    if let Ok(bytes) = DESERIALISED.get(code) {
        return load(executable, agent, &bytes).map(drop);
    }
    // SAFETY: the parser asks only for bytes that what it has read so far says are there.
    let first = |count| unsafe { std::slice::from_raw_parts(code.0 as *const u8, count) };
    Status::INVALID_CODE_OBJECT.unless(code.0 != 0 && first(ELF_MAGIC.len()) == ELF_MAGIC)?;
    let bundle = Bundle::parse_unsized(first).or(Err(Status::INVALID_CODE_OBJECT))?;
    load(executable, agent, bundle.bytes()).map(drop)
}

pub fn hsa_executable_freeze(executable: Handle) -> Result {
    let executable = EXECUTABLES.get(executable)?;
    let mut contents = executable.contents.lock();
    Status::FROZEN_EXECUTABLE.unless(!contents.is_frozen)?;
    contents.is_frozen = true;
    for code in &contents.code {
        code.can_run.store(true, SeqCst);
    }
    Ok(())
}

pub fn hsa_executable_get_info(executable: Handle, attribute: u32, out: Answer) -> Result {
    let executable = EXECUTABLES.get(executable)?;
    match attribute {
        HSA_EXECUTABLE_INFO_PROFILE => out.u32(executable.profile),
        HSA_EXECUTABLE_INFO_STATE => out.u32(executable.contents.lock().is_frozen.into()),
        HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE => out.u32(executable.rounding_mode),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

/// Loading has refused whatever would not be valid.
pub fn hsa_executable_validate(executable: Handle, out: Out<u32>) -> Result {
    EXECUTABLES.get(executable)?;
    Ok(out.set(0)?)
}

pub fn hsa_executable_validate_alt(executable: Handle, _options: Text, out: Out<u32>) -> Result {
    hsa_executable_validate(executable, out)
}
