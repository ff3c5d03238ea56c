//! What the compiler's constructors call before `main`. None of it starts the runtime.

use std::ffi::CStr;

use anygpu_device::printable;
use anygpu_runtime::{Address, Handle, Image};

use crate::call::{self, REGISTRY};
use crate::image::read_image;
use crate::pointer::{In, Out, Pointer, Text};
use crate::shim::Plain;

/// The path of the program or library that holds an address.
fn file_holding(address: Pointer) -> String {
    // SAFETY: `dladdr` takes any address, and fills the zeroed struct with a C string or null.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.0 as _, &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname).to_string_lossy())
    };
    printable(name.as_deref().unwrap_or("a fat binary")).into_owned()
}

pub fn __hipRegisterFatBinary(wrapper: Pointer) -> Plain<Pointer> {
    anygpu_abi::process::exit::prepare();
    // SAFETY: the image stays in place until it is unregistered, and the registry reads it only until then.
    let read = move || unsafe { read_image(wrapper) };
    Plain(Pointer(REGISTRY.add_image(call::soname(), read, move || file_holding(wrapper)).bits()))
}

pub fn __hipUnregisterFatBinary(image: Handle<Image>) -> Plain<()> {
    // A forked child that exits must not wait for its parent's streams or locks.
    if !call::is_forked() {
        REGISTRY.remove_image(image, call::started());
    }
    Plain(())
}

/// Kernels, variables, textures and surfaces are all registered with these first parameters.
pub fn register_symbol(image: Handle<Image>, host: Pointer, _: Text, name: Text) -> Plain<()> {
    if let Ok(name) = name.text() {
        REGISTRY.add_symbol(image, host.0, name);
    }
    Plain(())
}

pub fn __hipRegisterManagedVar(
    image: Handle<Image>,
    home: Out<Address>,
    initial: In<u8>,
    name: Text,
    bytes: usize,
    alignment: u32,
) -> Plain<()> {
    if let (Ok(name), Ok(initial)) = (name.text(), initial.bytes(bytes)) {
        home.offer(REGISTRY.add_managed(image, name, initial, alignment as usize).unwrap_or(0));
        if let Some(runtime) = call::started() {
            runtime.adopt_managed_variables();
        }
    }
    Plain(())
}
