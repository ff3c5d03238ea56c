//! Modules and libraries, which are the same thing here, and the variables in them.

use std::{fs, slice};

use anygpu_binary::Bundle;
use anygpu_runtime::{Address, Error, Function, Handle, Module, Result, Runtime};

use crate::call;
use crate::pointer::{Out, Pointer, Text};

/// What the compiler wraps a bundle in starts with one of these and a version, and then points to it.
const WRAPPER: &[u8] = &0x4849_5046_u32.to_le_bytes();
const KPACK_WRAPPER: &[u8] = b"HIPK";

/// How far the process can read from an address. An image comes without a length, and a damaged one may claim any.
fn readable_bytes(start: Address) -> usize {
    let Ok(maps) = fs::read("/proc/self/maps") else { return isize::MAX as usize };
    let readable = |line: &str| {
        let (from, to) = line.split_once(' ').filter(|(_, rights)| rights.starts_with('r'))?.0.split_once('-')?;
        Some(Address::from_str_radix(from, 16).ok()?..Address::from_str_radix(to, 16).ok()?)
    };
    let extend = |end, range: std::ops::Range<Address>| if range.contains(&end) { range.end } else { end };
    (String::from_utf8_lossy(&maps).lines().filter_map(readable).fold(start, extend) - start) as usize
}

/// Reads a bundle or code object, or the compiler's wrapper of one.
///
/// # Safety
/// The image is not changed or unmapped during `'a`.
pub unsafe fn read_image<'a>(image: Pointer) -> std::result::Result<Bundle<'a>, anygpu_binary::Error> {
    let reader = |start: Address| {
        let most = if start == 0 { 0 } else { readable_bytes(start) };
        move |bytes: usize| {
            // SAFETY: the bytes are readable, and the caller keeps them so.
            if most == 0 { &[][..] } else { unsafe { slice::from_raw_parts(start as *const u8, bytes.min(most)) } }
        }
    };
    let first = reader(image.0);
    match (first(4), first(16).get(8..).and_then(<[u8]>::first_chunk)) {
        (WRAPPER, Some(&bundle)) => Bundle::parse_unsized(reader(Address::from_ne_bytes(bundle))),
        (KPACK_WRAPPER, _) => Err(anygpu_binary::Error::Unsupported("code in a kpack archive".into())),
        _ => Bundle::parse_unsized(first),
    }
}

/// Also serves the calls that add compiler options, of which machine code needs none.
pub fn hipModuleLoadData(runtime: &Runtime, out: Out<Handle<Module>>, image: Pointer) -> Result<()> {
    Error::InvalidValue.unless(image.0 != 0)?;
    let owner = format!("the image given to {}", call::name());
    // SAFETY: the caller keeps the image for the length of the call, and the runtime copies what it needs.
    out.set_with(|| runtime.load_module(&owner, unsafe { read_image(image) }, call::soname()))
}

pub fn hipModuleLoad(runtime: &Runtime, out: Out<Handle<Module>>, path: Text) -> Result<()> {
    out.set_with(|| runtime.load_module_file(path.path()?, call::soname()))
}

pub fn hipModuleUnload(runtime: &Runtime, module: Handle<Module>) -> Result<()> {
    runtime.unload_module(module)
}

pub fn hipModuleGetFunction(
    runtime: &Runtime,
    out: Out<Handle<Function>>,
    module: Handle<Module>,
    name: Text,
) -> Result<()> {
    let name = name.text()?;
    Error::InvalidValue.unless(!name.is_empty())?;
    out.set_with(|| Ok(runtime.function(&*runtime.modules.get(module)?, name)?.handle))
}

pub fn hipModuleGetFunctionCount(runtime: &Runtime, count: Out<u32>, module: Handle<Module>) -> Result<()> {
    count.set_with(|| Ok(runtime.modules.get(module)?.kernel_names().len() as u32))
}

pub fn hipLibraryEnumerateKernels(
    runtime: &Runtime,
    out: Out<Handle<Function>>,
    most: u32,
    module: Handle<Module>,
) -> Result<()> {
    let module = runtime.modules.get(module)?;
    let mut names = module.kernel_names().take(most as usize).enumerate();
    names.try_for_each(|(index, name)| out.set_nth(index, runtime.function(&module, name)?.handle))
}

pub fn hipModuleGetGlobal(
    runtime: &Runtime,
    address: Out<Address>,
    bytes: Out<u64>,
    module: Handle<Module>,
    name: Text,
) -> Result<()> {
    let name = name.text()?;
    Error::InvalidValue.unless(!(name.is_empty() || address.is_null() && bytes.is_null()))?;
    let (found, size) = runtime.modules.get(module)?.variable(name)?;
    address.offer(found);
    bytes.offer(size);
    Ok(())
}

pub fn hipGetSymbolAddress(runtime: &Runtime, address: Out<Address>, symbol: Pointer) -> Result<()> {
    address.set_with(|| Ok(runtime.variable_for(symbol.0)?.0))
}

pub fn hipGetSymbolSize(runtime: &Runtime, bytes: Out<u64>, symbol: Pointer) -> Result<()> {
    bytes.set_with(|| Ok(runtime.variable_for(symbol.0)?.1))
}
