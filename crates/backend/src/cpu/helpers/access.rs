//! Loads and stores with an address for each lane.

use anygpu_translate::abi::{Addressing, Context, shared};
use anygpu_translate::ir::{PRIVATE_APERTURE, SHARED_APERTURE};

use super::for_each_lane;

/// Where an access past a thread's private memory is sent, to fault recognisably.
pub const PRIVATE_OVERFLOW: u64 = 0xffff_ffff_ffff_e000;

pub const GLOBAL: u8 = Addressing::Global as u8;
pub const LIMITED: u8 = Addressing::Limited as u8;
pub const INDEXED: u8 = Addressing::Indexed as u8;
pub const SHARED: u8 = Addressing::Shared as u8;
pub const PRIVATE: u8 = Addressing::Private as u8;
pub const FLAT: u8 = Addressing::Flat as u8;

pub enum Location {
    Host(*mut u8),
    /// An offset into the lane's private memory, whose words are not next to each other.
    Private(u32),
    /// Outside the workgroup's shared memory, where a write is dropped.
    Nowhere,
}

/// `written` is the bytes that the lane writes there, or 0.
#[inline(always)]
pub fn locate<const ADDRESSING: u8>(context: &Context, lane: usize, written: usize) -> Location {
    let in_shared = |address: u32| {
        let in_window = address.wrapping_add(shared::ORIGIN);
        match written {
            0 => Location::Host((context.shared + u64::from(in_window.min(shared::LOAD_LIMIT))) as _),
            _ if address as usize + written > context.shared_bytes as usize => Location::Nowhere,
            _ => Location::Host((context.shared + u64::from(in_window)) as _),
        }
    };
    let narrow = || narrow_addresses(context)[lane & 63];
    match (ADDRESSING, context.addresses[lane]) {
        (INDEXED, _) => Location::Host(context.index_base.wrapping_add(u64::from(narrow()) * context.index_scale) as _),
        (SHARED, _) => in_shared(narrow()),
        (PRIVATE, _) => Location::Private(narrow()),
        (FLAT, address) if address >> 32 == SHARED_APERTURE => in_shared(address as u32),
        (FLAT, address) if address >> 32 == PRIVATE_APERTURE => Location::Private(address as u32),
        (_, address) => Location::Host(address as _),
    }
}

/// For addresses of 32 bits, and indices.
#[inline(always)]
pub fn narrow_addresses(context: &Context) -> &[u32; 64] {
    // SAFETY: there is room for twice as many words.
    unsafe { &*context.addresses.as_ptr().cast() }
}

/// For global or indexed addressing.
#[inline(always)]
pub fn global_place<const ADDRESSING: u8>(context: &Context, lane: usize) -> *mut u8 {
    match locate::<ADDRESSING>(context, lane & 63, 0) {
        Location::Host(at) => at,
        _ => unreachable!("the address is global"),
    }
}

/// Where one byte of a lane's private memory is.
#[inline(always)]
pub fn private_byte(context: &Context, lane: usize, offset: u32) -> *mut u8 {
    if offset >= context.private_bytes {
        return PRIVATE_OVERFLOW as _;
    }
    let row = u64::from(context.wave) * u64::from(context.private_bytes) + u64::from(offset & !3);
    (context.private + row * u64::from(context.wave_size) + 4 * lane as u64 + u64::from(offset & 3)) as _
}

/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(never)]
pub unsafe extern "C" fn by_lanes<const STORE: bool, const ADDRESSING: u8, const BYTES: usize>(
    context: &mut Context,
    mask: u64,
    _is_coherent: u32,
) -> u64 {
    let count = BYTES.div_ceil(4);
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let mut words = [0u32; 4];
            if STORE {
                (0..count).for_each(|word| words[word] = context.data[word][lane]);
            }
            let own = words.as_mut_ptr().cast::<u8>();
            // SAFETY: `words` has 16 bytes, and the other side is the guest's to choose.
            unsafe {
                match locate::<ADDRESSING>(context, lane, if STORE { BYTES } else { 0 }) {
                    Location::Nowhere => {}
                    Location::Host(at) if ADDRESSING == LIMITED && (context.room[lane] as usize) < count => {
                        (0..context.room[lane] as usize)
                            .for_each(|word| transfer::<STORE, 4>(own.add(4 * word), at.wrapping_add(4 * word)));
                    }
                    #[cfg(target_arch = "aarch64")]
                    Location::Host(at)
                        if BYTES == 16
                            && ADDRESSING != SHARED
                            && at.addr().is_multiple_of(16)
                            && (STORE || _is_coherent != 0) =>
                    {
                        super::quads::transfer::<STORE>(own, at)
                    }
                    Location::Host(at) => transfer::<STORE, BYTES>(own, at),
                    Location::Private(offset) if BYTES >= 4 && offset % 4 == 0 => (0..count).for_each(|word| {
                        transfer::<STORE, 4>(
                            own.add(4 * word),
                            private_byte(context, lane, offset.saturating_add(4 * word as u32)),
                        )
                    }),
                    Location::Private(offset) => (0..BYTES).for_each(|byte| {
                        transfer::<STORE, 1>(
                            own.add(byte),
                            private_byte(context, lane, offset.saturating_add(byte as u32)),
                        )
                    }),
                }
            }
            if !STORE {
                (0..count).for_each(|word| context.data[word][lane] = words[word]);
            }
        },
    );
    0
}

/// As [`by_lanes`], for private memory. The usual access is to whole words that are all within it.
pub unsafe extern "C" fn private_words<const STORE: bool, const BYTES: usize>(
    context: &mut Context,
    mask: u64,
    _: u32,
) -> u64 {
    let (addresses, mut any_bits, mut highest) = (*narrow_addresses(context), 0, 0);
    for_each_lane(mask, |lane| (any_bits, highest) = (any_bits | addresses[lane], addresses[lane].max(highest)));
    if any_bits % 4 != 0 || highest as usize + BYTES > context.private_bytes as usize {
        // SAFETY: the caller's promise.
        return unsafe { by_lanes::<STORE, PRIVATE, BYTES>(context, mask, 0) };
    }
    let (first, lanes) = (private_byte(context, 0, 0).cast::<u32>(), context.wave_size as usize);
    for (word, row) in context.data[..BYTES / 4].iter_mut().enumerate() {
        for_each_lane(mask, |lane| {
            // SAFETY: it is within the lane's private memory.
            let place = unsafe { &mut *first.add((addresses[lane] as usize / 4 + word) * lanes + lane) };
            if STORE { *place = row[lane] } else { row[lane] = *place }
        });
    }
    0
}

/// Moves the bytes in one instruction where there is one, since the guest's atomic loads and stores come here too.
#[inline(always)]
pub unsafe fn transfer<const STORE: bool, const BYTES: usize>(own: *mut u8, guest: *mut u8) {
    #[cfg(target_arch = "aarch64")]
    use std::arch::aarch64::uint32x4_t as Quad;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::__m128i as Quad;

    #[repr(C, packed)]
    struct Unaligned<T>(T);

    /// Volatile accesses may go to any address, null included. An aligned one is never split, as on a card.
    #[inline(always)]
    unsafe fn by<const STORE: bool, T>(own: *mut u8, guest: *mut u8) {
        let (own, whole, unaligned) = (own.cast::<T>(), guest.cast::<T>(), guest.cast::<Unaligned<T>>());
        // SAFETY: the caller's promise.
        unsafe {
            match (STORE, size_of::<T>() > 4 && (guest as usize).is_multiple_of(size_of::<T>())) {
                (true, true) => whole.write_volatile(own.read_unaligned()),
                (false, true) => own.write_unaligned(whole.read_volatile()),
                // The compiler may do these in pieces, if they are longer than a word.
                (true, false) => unaligned.write_volatile(Unaligned(own.read_unaligned())),
                (false, false) => own.cast::<Unaligned<T>>().write(unaligned.read_volatile()),
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match BYTES {
            1 => by::<STORE, u8>(own, guest),
            2 | 3 => by::<STORE, u16>(own, guest),
            4 => by::<STORE, u32>(own, guest),
            16 => by::<STORE, Quad>(own, guest),
            _ => by::<STORE, u64>(own, guest),
        }
        if BYTES == 3 {
            by::<STORE, u8>(own.add(2), guest.wrapping_add(2));
        }
        if BYTES == 12 {
            by::<STORE, u32>(own.add(8), guest.wrapping_add(8));
        }
    }
}
