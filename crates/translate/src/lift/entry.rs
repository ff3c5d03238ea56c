//! The registers that a wave starts with, as its kernel descriptor asks for them.
//!
//! The layout is that of LLVM's AMDGPU user guide, under "Initial Kernel Execution State".

use anygpu_binary::descriptor::{self, Field};

use super::Lifter;
use super::buffer::PRIVATE_DESCRIPTOR;
use crate::decode::Register;
use crate::dispatch_layout::DISPATCH_ID;
use crate::family::Family;
use crate::ir::{Input, Op, Value, Width};

impl Lifter<'_> {
    fn setting(&self, field: Field) -> usize {
        field.of(&self.kernel.descriptor) as usize
    }

    fn enables(&self, field: Field) -> bool {
        field.is_set(&self.kernel.descriptor)
    }

    pub fn has_private_descriptor(&self) -> bool {
        self.enables(descriptor::PRIVATE_SEGMENT_BUFFER)
    }

    /// The word of the launch's own memory at that distance from the dispatch packet.
    pub fn launch_word(&self, offset: u64) -> Value {
        let b = self.b;
        b.make(Op::LoadConstant, Width::B32, &[b.add(b.input(Input::DispatchPacket), offset as i64)])
    }

    pub fn enter(&mut self, block: Option<[u32; 3]>) {
        let b = self.b;
        let size =
            [0, 1, 2].map(|axis| block.map_or(b.input(Input::GroupSize(axis)), |block| b.word(block[axis as usize])));
        let threads = b.mul(b.mul(size[0], size[1]), size[2]);
        self.enter_scalars(threads);

        // The mask changes no wave's number, and tells later passes how small the ids are.
        let most_waves = b.known(threads).unwrap_or(1024).div_ceil(b.wave_size.into()).next_power_of_two();
        let wave = b.and(b.input(Input::Wave), most_waves as i64 - 1);
        let thread = b.add(b.mul(wave, i64::from(b.wave_size)), b.per_lane(|lane| lane));
        let whole_waves = b.known(threads).is_some_and(|threads| threads % u64::from(b.wave_size) == 0);
        let active = if whole_waves { b.boolean(true) } else { b.ult(thread, threads) };
        let exec = self.mask_operand(Register::EXEC);
        self.write(&exec, b.ballot(active)).unwrap_or_else(|_| unreachable!("EXEC is a register"));

        let mut ids = [b.and(thread, 1023), b.word(0), b.word(0)];
        for axis in 0..2 {
            if size[axis + 1..].iter().any(|&later| b.known(later) != Some(1)) {
                ids[axis + 1] = self.divide_small(ids[axis], size[axis]);
                let bound = b.known(size[axis]).unwrap_or(1024).next_power_of_two();
                ids[axis] = b.and(b.sub(ids[axis], b.mul(ids[axis + 1], size[axis])), bound as i64 - 1);
            }
        }
        let wanted = 1 + self.setting(descriptor::WORKITEM_ID);
        for id in ids.iter_mut().skip(wanted) {
            *id = b.word(0);
        }
        if self.family.packs_thread_ids() {
            ids = [b.or(b.or(ids[0], b.shl(ids[1], 10)), b.shl(ids[2], 20)), b.word(0), b.word(0)];
        }
        for (axis, id) in ids.into_iter().enumerate() {
            self.set(Register::V0.plus(axis), id);
        }
        self.commit();
    }

    /// Exact for numbers up to 1024, which is all that a workgroup needs.
    fn divide_small(&self, number: Value, by: Value) -> Value {
        let b = self.b;
        let inverse = b.known(by).map(|by| b.word((1u32 << 20).div_ceil(by as u32))).unwrap_or_else(|| {
            let by = b.make(Op::IntToFloat { signed: true }, Width::B32, &[by]);
            b.make(Op::FloatToInt { signed: true }, Width::B32, &[b.ceil(b.fdiv(b.like(by, 1048576.0), by))])
        });
        b.and(b.lshr(b.mul(number, inverse), 20), 1023)
    }

    /// The scalar registers that are the same for the whole launch.
    fn user_scalars(&self) -> Vec<Value> {
        let b = self.b;
        let pointer = |input| self.words_of(b.input(input));
        let all = [
            (descriptor::PRIVATE_SEGMENT_BUFFER, PRIVATE_DESCRIPTOR.map(|word| b.word(word)).to_vec()),
            (descriptor::DISPATCH_POINTER, pointer(Input::DispatchPacket)),
            (descriptor::QUEUE_POINTER, pointer(Input::Queue)),
            (descriptor::KERNARG_POINTER, pointer(Input::Kernarg)),
            (descriptor::DISPATCH_ID, vec![self.launch_word(DISPATCH_ID), self.launch_word(DISPATCH_ID + 4)]),
            // Private memory is addressed from 0 here.
            (descriptor::FLAT_SCRATCH_INIT, vec![b.word(0); 2]),
            (descriptor::PRIVATE_SEGMENT_SIZE, vec![b.input(Input::PrivateBytes)]),
        ];
        let enabled = all.into_iter().filter(|(field, _)| self.enables(*field)).flat_map(|(_, words)| words);
        let preloaded = (self.setting(descriptor::PRELOAD_OFFSET)..).take(self.setting(descriptor::PRELOAD_LENGTH));
        let argument = |word| b.make(Op::LoadConstant, Width::B32, &[b.add(b.input(Input::Kernarg), 4 * word as i64)]);
        let mut values: Vec<_> = enabled.chain(preloaded.map(argument)).collect();
        values.resize(self.setting(descriptor::USER_SGPR_COUNT), b.word(0));
        values
    }

    fn enter_scalars(&mut self, threads: Value) {
        let b = self.b;
        let [x, y, z] = [0, 1, 2].map(|axis| b.input(Input::GroupId(axis)));
        let wave = b.input(Input::Wave);
        let waves = b.lshr(b.add(threads, i64::from(b.wave_size) - 1), i64::from(b.wave_size.ilog2()));
        let wave_field = b.shl(wave, if self.family.is_gfx9() { 6 } else { 20 });
        let info = b.or(b.or(b.shl(b.one_if(b.eq(wave, 0)), 31), wave_field), waves);
        let system = [
            (descriptor::WORKGROUP_ID_X, x),
            (descriptor::WORKGROUP_ID_Y, y),
            (descriptor::WORKGROUP_ID_Z, z),
            (descriptor::WORKGROUP_INFO, info),
        ];
        let mut values = self.user_scalars();
        values.extend(system.into_iter().filter(|(field, _)| self.enables(*field)).map(|(_, value)| value));
        for (index, value) in values.into_iter().enumerate() {
            self.set(Register(0).plus(index), value);
        }
        if self.family == Family::Gfx12 {
            // A kernel that does not ask for z takes the whole register as y.
            let y_and_z = if self.enables(descriptor::WORKGROUP_ID_Z) { b.insert_field(y, 16, 16, z) } else { y };
            self.set(Register::TTMP.plus(7), y_and_z);
            self.set(Register::TTMP.plus(8), b.shl(wave, 25));
            self.set(Register::TTMP.plus(9), x);
        }
    }
}
