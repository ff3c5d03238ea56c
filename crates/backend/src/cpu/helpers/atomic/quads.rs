//! Atomic operations on consecutive words, as on a row of a matrix. On x86, four share one locked instruction.

use std::arch::x86_64::__m128i;

use anygpu_translate::abi::Context;

use crate::cpu::helpers::access::{INDEXED, global_place, narrow_addresses};

/// The first lane of each four.
const FIRSTS: u64 = 0x1111_1111_1111_1111;

/// Whether the active lanes come in fours, each with the words of 16 aligned bytes.
#[inline(always)]
pub fn is_in_quads<const ADDRESSING: u8>(context: &Context, mask: u64) -> bool {
    let is_quad = |first: usize| {
        let place = |word: usize| global_place::<ADDRESSING>(context, first + word).addr();
        let is_consecutive = if ADDRESSING == INDEXED {
            let indices = narrow_addresses(context).as_chunks::<4>().0[first / 4 % 16];
            context.index_scale == 4
                && indices[0] < indices[3]
                && indices == [0, 1, 2, 3].map(|word| indices[0].wrapping_add(word))
        } else {
            (1..4).all(|word| place(word) == place(0).wrapping_add(4 * word))
        };
        is_consecutive && place(0).is_multiple_of(16)
    };
    let mut firsts = mask & FIRSTS;
    if firsts * 0b1111 != mask {
        return false;
    }
    while firsts != 0 && is_quad(firsts.trailing_zeros() as usize) {
        firsts &= firsts - 1;
    }
    firsts == 0
}

/// `operation` takes the old word, the operand and the expected word.
///
/// # Safety
/// [`is_in_quads`] holds. Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
pub unsafe fn in_quads<const ADDRESSING: u8>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    // A locked instruction waits for all before it, so the new words are worked out ahead.
    let (mut old, mut new) = ([[0u32; 4]; 16], [[0u32; 4]; 16]);
    let place = |context: &Context, quad: usize| global_place::<ADDRESSING>(context, 4 * quad).cast::<[u32; 4]>();
    let update = |context: &Context, quad: usize, old: [u32; 4]| {
        let [operands, expected] = [0, 1].map(|row| context.data[row].as_chunks::<4>().0[quad]);
        std::array::from_fn(|word| operation(old[word].into(), operands[word].into(), expected[word].into()) as u32)
    };
    for_each_quad(mask, |quad| {
        // SAFETY: the caller's promise. A torn read only costs a retry.
        old[quad] =
            unsafe { std::mem::transmute::<__m128i, [u32; 4]>(place(context, quad).cast::<__m128i>().read_volatile()) };
        new[quad] = update(context, quad, old[quad]);
    });
    for_each_quad(mask, |quad| {
        // SAFETY: the caller's promise.
        while let Err(now) = unsafe { swap_if(place(context, quad), old[quad], new[quad]) } {
            std::hint::cold_path();
            (old[quad], new[quad]) = (now, update(context, quad, now));
        }
    });
    context.data[0].copy_from_slice(old.as_flattened());
}

#[inline(always)]
fn for_each_quad(mask: u64, mut visit: impl FnMut(usize)) {
    let mut firsts = mask & FIRSTS;
    while firsts != 0 {
        visit(firsts.trailing_zeros() as usize / 4 % 16);
        firsts &= firsts - 1;
    }
}

/// The error is what was there instead of `expected`.
#[inline(always)]
unsafe fn swap_if(at: *mut [u32; 4], expected: [u32; 4], new: [u32; 4]) -> Result<(), [u32; 4]> {
    // SAFETY: the caller's promise, and every CPU with AVX2 has the instruction. The compiler keeps rbx to itself.
    unsafe {
        let [expected, new]: [[u64; 2]; 2] = std::mem::transmute([expected, new]);
        let mut found = expected;
        std::arch::asm!(
            "xchg rsi, rbx",
            "lock cmpxchg16b [rdi]",
            "mov rbx, rsi",
            in("rdi") at,
            inout("rax") found[0],
            inout("rdx") found[1],
            inout("rsi") new[0] => _,
            in("rcx") new[1],
            options(nostack),
        );
        if found[0] == expected[0] && found[1] == expected[1] {
            Ok(())
        } else {
            Err(std::mem::transmute::<[u64; 2], [u32; 4]>(found))
        }
    }
}
