//! Atomic read-modify-write operations, lane after lane.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use anygpu_translate::abi::{ATOMICS, Addressing, Context, IS_UNREAD, MAY_HOLD, shared};
use anygpu_translate::ir::Atomic;
use half::{bf16, f16};

use super::access::{FLAT, GLOBAL, INDEXED, Location, PRIVATE, SHARED, locate, private_byte};
use super::{Function, for_each_lane, held};

pub fn function(addressing: Addressing, bytes: u8) -> Function {
    fn sized<const ADDRESSING: u8>(bytes: u8) -> Function {
        #[cfg(target_arch = "x86_64")]
        if ADDRESSING == SHARED && bytes == 4 && anygpu_translate::Cpu::Avx2.is_available() {
            return shared_word_with_avx2;
        }
        if bytes == 8 { atomic::<ADDRESSING, true> } else { atomic::<ADDRESSING, false> }
    }
    match addressing {
        Addressing::Global | Addressing::Limited => sized::<GLOBAL>(bytes),
        Addressing::Indexed => sized::<INDEXED>(bytes),
        Addressing::Shared => sized::<SHARED>(bytes),
        Addressing::Private => sized::<PRIVATE>(bytes),
        Addressing::Flat => sized::<FLAT>(bytes),
    }
}

/// # Safety
/// As for [`atomic`], and the CPU has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe extern "C" fn shared_word_with_avx2(context: &mut Context, mask: u64, operation: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { atomic::<SHARED, false>(context, mask, operation) }
}

/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
unsafe extern "C" fn atomic<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mask: u64,
    operation: u32,
) -> u64 {
    // SAFETY: the caller's promise. The commonest operations get loops of their own.
    unsafe {
        let may_hold = matches!(ADDRESSING, GLOBAL | INDEXED) && operation & MAY_HOLD != 0;
        let mask = if may_hold && mask.count_ones() >= held::FEWEST_LANES {
            held::hold::<ADDRESSING>(context, mask)
        } else {
            mask
        };
        match ATOMICS[(operation & !(IS_UNREAD | MAY_HOLD)) as usize] {
            Atomic::Add if ADDRESSING == SHARED && operation & IS_UNREAD != 0 && is_all_allocated::<WIDE>(context) => {
                in_shared::<WIDE, false>(context, mask, |old, operand, _| old.wrapping_add(operand))
            }
            Atomic::Add => {
                each_lane::<ADDRESSING, WIDE, true>(context, mask, |old, operand, _| old.wrapping_add(operand))
            }
            Atomic::FAdd => {
                each_lane::<ADDRESSING, WIDE, false>(context, mask, |old, operand, _| float_sum::<WIDE>(old, operand))
            }
            Atomic::FAddFlushing { inputs, outputs } => {
                each_lane::<ADDRESSING, WIDE, false>(context, mask, |old, operand, _| {
                    flushing_sum(old, operand, inputs, outputs)
                })
            }
            other => each_lane::<ADDRESSING, WIDE, false>(context, mask, |old, operand, expected| {
                apply::<WIDE>(other, old, operand, expected)
            }),
        }
    }
    0
}

/// `ADDS` says that `operation` is the integer sum, which needs no retry.
#[inline(always)]
unsafe fn each_lane<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match ADDRESSING {
            SHARED if is_all_allocated::<WIDE>(context) => in_shared::<WIDE, true>(context, mask, operation),
            GLOBAL | INDEXED => in_runs::<ADDRESSING, WIDE, ADDS>(context, mask, operation),
            _ => anywhere::<ADDRESSING, WIDE, ADDS>(context, mask, operation),
        }
    }
}

/// A lane's operand (0), or the value that it expects (1).
#[inline(always)]
fn operand<const WIDE: bool>(context: &Context, lane: usize, index: usize) -> u64 {
    let word = |row: usize| u64::from(context.data[row][lane & 63]);
    if WIDE { word(2 * index) | word(2 * index + 1) << 32 } else { word(index) }
}

#[inline(always)]
fn give<const WIDE: bool>(context: &mut Context, lane: usize, old: u64) {
    context.data[0][lane & 63] = old as u32;
    if WIDE {
        context.data[1][lane & 63] = (old >> 32) as u32;
    }
}

#[inline(always)]
fn shared_addresses(context: &Context) -> &[u32; 64] {
    // SAFETY: there is room for twice as many words.
    unsafe { &*context.addresses.as_ptr().cast() }
}

/// Whether every lane, active or not, is evidently within the workgroup's shared memory.
#[inline(always)]
fn is_all_allocated<const WIDE: bool>(context: &Context) -> bool {
    let (halves, _) = shared_addresses(context).as_chunks::<32>();
    let Some(last) = context.shared_bytes.checked_sub(if WIDE { 8 } else { 4 }) else { return false };
    let fits = |half: &[u32; 32]| half.iter().fold(true, |all, &address| all & (address <= last));
    fits(&halves[0]) && (context.wave_size == 32 || fits(&halves[1]))
}

#[inline(always)]
unsafe fn in_shared<const WIDE: bool, const IS_READ: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    let origin = (context.shared + u64::from(shared::ORIGIN)) as *mut u8;
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let at = origin.wrapping_add(shared_addresses(context)[lane & 63] as usize);
            let update = |old| operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
            // SAFETY: the caller has tested the address.
            let old = unsafe { unshared::<WIDE>([at, at.wrapping_add(4)], update) };
            if IS_READ {
                give::<WIDE>(context, lane, old);
            }
        },
    );
}

/// Neighbours with the same address share one locked instruction, which leaves what they would one after another.
#[inline(always)]
unsafe fn in_runs<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    let lowest = |lanes: u64| lanes.trailing_zeros() as usize & 63;
    let place = |context: &Context, lanes: u64| match locate::<ADDRESSING>(context, lowest(lanes), 0) {
        Location::Host(at) => at,
        _ => unreachable!("the address is global"),
    };
    let step = |context: &Context, old: u64, lane: usize| {
        let new = operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
        if WIDE { new } else { new & u64::from(u32::MAX) }
    };
    let mut left = mask;
    while left != 0 {
        let (at, before) = (place(context, left), left);
        left &= left - 1;
        if left == 0 || place(context, left) != at {
            let lane = lowest(before);
            // SAFETY: the caller's promise.
            let old = unsafe { locked::<WIDE, ADDS>(at, |old| step(context, old, lane)) };
            give::<WIDE>(context, lane, old);
            continue;
        }
        while left != 0 && place(context, left) == at {
            left &= left - 1;
        }
        let all_steps = |mut value| {
            for_each_lane(before ^ left, |lane| value = step(context, value, lane));
            value
        };
        // SAFETY: the caller's promise.
        let mut value = unsafe { locked::<WIDE, ADDS>(at, all_steps) };
        for_each_lane(before ^ left, |lane| {
            let new = step(context, value, lane);
            give::<WIDE>(context, lane, std::mem::replace(&mut value, new));
        });
    }
}

#[inline(always)]
unsafe fn anywhere<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    for_each_lane(mask, |lane| {
        let update = |old| operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
        // SAFETY: the caller's promise.
        let old = unsafe {
            match locate::<ADDRESSING>(context, lane, if WIDE { 8 } else { 4 }) {
                Location::Nowhere => 0,
                Location::Host(at) if ADDRESSING == SHARED => unshared::<WIDE>([at, at.wrapping_add(4)], update),
                Location::Host(at) => locked::<WIDE, ADDS>(at, update),
                Location::Private(offset) => unshared::<WIDE>(
                    [0, 4].map(|word| private_byte(context, lane, (offset & !3).saturating_add(word))),
                    update,
                ),
            }
        };
        give::<WIDE>(context, lane, old);
    });
}

/// On memory that other threads may touch. Gives the old contents.
#[inline(always)]
unsafe fn locked<const WIDE: bool, const ADDS: bool>(at: *mut u8, update: impl Fn(u64) -> u64) -> u64 {
    let at = (at as usize & if WIDE { !7 } else { !3 }) as *mut u8;
    // SAFETY: the caller's promise.
    unsafe {
        // A bad address faults here, before anything takes it for a reference.
        at.read_volatile();
        match (WIDE, ADDS) {
            (true, true) => AtomicU64::from_ptr(at.cast()).fetch_add(update(0), SeqCst),
            (false, true) => AtomicU32::from_ptr(at.cast()).fetch_add(update(0) as u32, SeqCst).into(),
            (true, _) => AtomicU64::from_ptr(at.cast()).update(SeqCst, SeqCst, update),
            (false, _) => AtomicU32::from_ptr(at.cast()).update(SeqCst, SeqCst, |old| update(old.into()) as u32).into(),
        }
    }
}

/// On memory that only this thread touches, given as the places of its words.
#[inline(always)]
unsafe fn unshared<const WIDE: bool>(words: [*mut u8; 2], update: impl Fn(u64) -> u64) -> u64 {
    let [low, high] = words.map(|word| word.cast::<u32>());
    // SAFETY: the caller's promise.
    unsafe {
        let old = u64::from(low.read_unaligned()) | if WIDE { u64::from(high.read_unaligned()) << 32 } else { 0 };
        let new = update(old);
        low.write_unaligned(new as u32);
        if WIDE {
            high.write_unaligned((new >> 32) as u32);
        }
        old
    }
}

/// The new contents. Unless `WIDE`, values are zero-extended words and only the low word counts.
fn apply<const WIDE: bool>(operation: Atomic, old: u64, operand: u64, expected: u64) -> u64 {
    let signed = |bits: u64| if WIDE { bits as i64 } else { (bits as i32).into() };
    let float = |bits: u64| if WIDE { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    // A NaN loses to a number, and -0 is less than +0.
    let pick = |order| {
        let (x, y) = (float(operand), float(old));
        if !x.is_nan() && (y.is_nan() || x.total_cmp(&y) == order) { operand } else { old }
    };
    let quiet = if WIDE { 1 << 51 } else { 1 << 22 };
    let signalling = || [old, operand].into_iter().find(|&bits| float(bits).is_nan() && bits & quiet == 0);
    let halves = |add: fn(u16, u16) -> u16| {
        [0, 16].map(|at| u64::from(add((old >> at) as u16, (operand >> at) as u16)) << at).iter().sum()
    };
    match operation {
        Atomic::Swap => operand,
        Atomic::CompareSwap if old == expected => operand,
        Atomic::CompareSwap => old,
        Atomic::Add => old.wrapping_add(operand),
        Atomic::Sub => old.wrapping_sub(operand),
        Atomic::SubClamp => old.saturating_sub(operand),
        Atomic::SubIfEnough => old.checked_sub(operand).unwrap_or(old),
        Atomic::SMin => signed(old).min(signed(operand)) as u64,
        Atomic::SMax => signed(old).max(signed(operand)) as u64,
        Atomic::UMin => old.min(operand),
        Atomic::UMax => old.max(operand),
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::FAdd => float_sum::<WIDE>(old, operand),
        Atomic::FAddFlushing { inputs, outputs } => flushing_sum(old, operand, inputs, outputs),
        Atomic::FMinSignalling => signalling().map_or_else(|| pick(std::cmp::Ordering::Less), |nan| nan | quiet),
        Atomic::FMaxSignalling => signalling().map_or_else(|| pick(std::cmp::Ordering::Greater), |nan| nan | quiet),
        Atomic::FMin => pick(std::cmp::Ordering::Less),
        Atomic::FMax => pick(std::cmp::Ordering::Greater),
        Atomic::AddHalves => halves(|a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
        Atomic::AddBfloats => halves(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
    }
}

#[inline(always)]
fn flushing_sum(a: u64, b: u64, inputs: bool, outputs: bool) -> u64 {
    let flush = |bits: u64, flushes: bool| if flushes && bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits };
    flush(float_sum::<false>(flush(a, inputs), flush(b, inputs)), outputs)
}

#[inline(always)]
fn float_sum<const WIDE: bool>(a: u64, b: u64) -> u64 {
    match WIDE {
        true => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        false => (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into(),
    }
}
