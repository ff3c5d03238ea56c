//! Expected values are those of data/sample.hip, and of `llvm-readelf --notes`.

use crate::files::CODE_OBJECT;
use anygpu_binary::{CodeObject, SymbolKind};

fn sample() -> CodeObject {
    CodeObject::parse(CODE_OBJECT.to_vec()).unwrap()
}

#[test]
fn kernels_have_their_arguments_and_code() {
    let object = sample();
    assert_eq!((object.processor(), object.version()), ("gfx942", 4));
    let kernel = &object.kernels()[object.kernel_index("bump").unwrap()];
    let explicit = kernel.arguments.iter().filter(|argument| !argument.is_hidden());
    let explicit: Vec<_> = explicit.map(|argument| (argument.offset, argument.size, &*argument.kind)).collect();
    assert_eq!(explicit, [(0, 8, "global_buffer"), (8, 1, "by_value")]);
    assert_eq!((kernel.wave_size, kernel.shared_bytes, kernel.max_block_threads), (64, 256, 1024));
    let function = object.symbol("bump").unwrap();
    assert_eq!((function.address, function.kind), (kernel.entry, SymbolKind::Function));
    assert!(object.is_executable(kernel.entry) && !object.is_executable(kernel.descriptor_address));
    assert_eq!(object.symbols().iter().filter(|symbol| symbol.name == "bump").count(), 1);
}

#[test]
fn the_image_holds_variables_and_relocated_pointers() {
    let (object, base) = (sample(), 0x7000_0000_0000);
    let image = object.image(base).unwrap();
    let value = |name| {
        let symbol = object.symbol(name).unwrap();
        &image[symbol.address as usize..][..symbol.size as usize]
    };
    assert_eq!(value("counter"), 5_i32.to_le_bytes());
    assert_eq!(value("where"), (base + object.symbol("counter").unwrap().address).to_le_bytes());
    assert_eq!(value("zeros"), [0; 4096]);
}

#[test]
fn what_cannot_be_loaded_is_named() {
    let refusal = |at: usize, new: &[u8]| {
        let mut bytes = CODE_OBJECT.to_vec();
        bytes[at..][..new.len()].copy_from_slice(new);
        CodeObject::parse(bytes).unwrap_err().to_string()
    };
    // Byte 7 of an ELF file names its OS ABI, and 65 is PAL's.
    assert!(refusal(7, &[65]).contains("not for amdhsa"));
    let object = sample();
    // A relocation starts with its place and its type, here R_AMDGPU_RELATIVE64.
    let record = [object.relocations()[0].at, 13].map(u64::to_le_bytes);
    let place = memchr::memmem::find(CODE_OBJECT, record.as_flattened()).unwrap();
    assert!(refusal(place, &object.kernels()[0].entry.to_le_bytes()).contains("relocation within code"));
}

#[test]
fn every_truncation_is_an_error() {
    for length in 0..CODE_OBJECT.len() {
        assert!(CodeObject::parse(CODE_OBJECT[..length].to_vec()).is_err(), "{length} bytes");
    }
}
