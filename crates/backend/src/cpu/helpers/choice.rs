//! Chooses the load or store helper that is made for a size, a kind of address and this CPU.

use anygpu_translate::abi::Addressing;

use super::Function;
use super::access::{FLAT, GLOBAL, INDEXED, LIMITED, PRIVATE, SHARED, by_lanes, private_words};

pub fn access<const STORE: bool>(addressing: Addressing, bytes: u8) -> Function {
    fn sized<const STORE: bool, const ADDRESSING: u8>(bytes: u8) -> Function {
        match bytes {
            1 => fastest::<STORE, ADDRESSING, 1>(),
            2 => fastest::<STORE, ADDRESSING, 2>(),
            3 => fastest::<STORE, ADDRESSING, 3>(),
            4 => fastest::<STORE, ADDRESSING, 4>(),
            8 => fastest::<STORE, ADDRESSING, 8>(),
            12 => fastest::<STORE, ADDRESSING, 12>(),
            _ => fastest::<STORE, ADDRESSING, 16>(),
        }
    }
    match addressing {
        Addressing::Global => sized::<STORE, GLOBAL>(bytes),
        Addressing::Limited => sized::<STORE, LIMITED>(bytes),
        Addressing::Indexed => sized::<STORE, INDEXED>(bytes),
        Addressing::Shared => sized::<STORE, SHARED>(bytes),
        Addressing::Private => sized::<STORE, PRIVATE>(bytes),
        Addressing::Flat => sized::<STORE, FLAT>(bytes),
    }
}

fn fastest<const STORE: bool, const ADDRESSING: u8, const BYTES: usize>() -> Function {
    if ADDRESSING == PRIVATE && BYTES >= 4 {
        return private_words::<STORE, BYTES>;
    }
    #[cfg(target_arch = "x86_64")]
    if ADDRESSING != PRIVATE && anygpu_translate::Cpu::Avx2.is_available() {
        return super::eights::access::<STORE, ADDRESSING, BYTES>;
    }
    by_lanes::<STORE, ADDRESSING, BYTES>
}
