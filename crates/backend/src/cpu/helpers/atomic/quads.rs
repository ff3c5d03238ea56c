//! Atomic operations on consecutive words, as on a row of a matrix. On x86, four share one locked instruction.

use anygpu_translate::abi::Context;

use crate::cpu::helpers::access::global_place;

/// The first lane of each four.
const FIRSTS: u64 = 0x1111_1111_1111_1111;

/// Whether the active lanes come in fours, each with the words of 16 aligned bytes.
#[inline(always)]
pub fn is_in_quads<const ADDRESSING: u8>(context: &Context, mask: u64) -> bool {
    let is_quad = |first: usize| {
        let place = |word: usize| global_place::<ADDRESSING>(context, first + word).addr();
        (1..4).all(|word| place(word) == place(0).wrapping_add(4 * word)) && place(0).is_multiple_of(16)
    };
    (mask & FIRSTS) * 0b1111 == mask && firsts(mask).all(is_quad)
}

#[inline(always)]
fn firsts(mask: u64) -> impl Iterator<Item = usize> {
    (0..u64::BITS - mask.leading_zeros())
        .step_by(4)
        .filter(move |first| mask >> first & 1 == 1)
        .map(|first| first as usize)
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
    for first in firsts(mask) {
        let at = global_place::<ADDRESSING>(context, first).cast::<[u64; 2]>();
        let new_word = |old: u32, lane: usize| {
            u64::from(operation(old.into(), context.data[0][lane].into(), context.data[1][lane].into()) as u32)
        };
        let new_pair =
            |old: u64, lane: usize| new_word(old as u32, lane) | new_word((old >> 32) as u32, lane + 1) << 32;
        // SAFETY: the caller's promise. A torn read only costs a retry.
        let mut old = unsafe { at.read_volatile() };
        // SAFETY: the caller's promise.
        while !unsafe { swap_if(at, [new_pair(old[0], first), new_pair(old[1], first + 2)], &mut old) } {}
        context.data[0][first..first + 4]
            .copy_from_slice(&[old[0], old[0] >> 32, old[1], old[1] >> 32].map(|word| word as u32));
    }
}

/// Says whether `expected` was there, and if not, makes it what was.
#[inline(always)]
unsafe fn swap_if(at: *mut [u64; 2], new: [u64; 2], expected: &mut [u64; 2]) -> bool {
    let [low, high] = *expected;
    // SAFETY: the caller's promise, and every CPU with AVX2 has the instruction. The compiler keeps rbx to itself.
    unsafe {
        std::arch::asm!(
            "xchg rsi, rbx",
            "lock cmpxchg16b [rdi]",
            "mov rbx, rsi",
            in("rdi") at,
            inout("rax") expected[0],
            inout("rdx") expected[1],
            inout("rsi") new[0] => _,
            in("rcx") new[1],
            options(nostack),
        );
    }
    expected[0] == low && expected[1] == high
}
