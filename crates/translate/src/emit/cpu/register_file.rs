//! Reads and writes the wave's registers, where a function starts or ends in the middle of a kernel.

use std::mem::offset_of;

use super::Emitter;
use crate::abi::Context;
use crate::abi::register_file::{CHUNK_LANES, chunks};
use crate::emit::writer::{Type, Val};
use crate::ir::{Register, Value};

const CHUNK_BYTES: usize = 4 * CHUNK_LANES;

impl Emitter<'_> {
    fn register_address(&mut self, register: Register) -> Val {
        let files = self.field(offset_of!(Context, registers));
        let own = self.w.define(Type::POINTER, format_args!("getelementptr ptr, {files}, i64 %wave64"));
        let file = self.w.define(Type::POINTER, format_args!("load ptr, {own}, !invariant.load !{{}}"));
        self.w.offset_by(&file, (chunks(register, self.function.wave_size).start * CHUNK_BYTES) as i64)
    }

    pub fn read_register(&mut self, register: Register) -> Val {
        let address = self.register_address(register);
        self.w.load(Type::int(32).times(if register.is_vector() { self.lanes } else { 0 }), &address, CHUNK_BYTES)
    }

    pub fn write_register(&mut self, register: Register, value: Value) {
        let contents = self.integer(value);
        let contents = self.w.splat(&contents, if register.is_vector() { self.lanes } else { CHUNK_LANES });
        let address = self.register_address(register);
        self.w.store(&contents, &address, CHUNK_BYTES);
    }
}
