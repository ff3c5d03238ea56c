//! A queue's memory, which the program and its kernels use directly: AMD's `amd_queue_t`, and the packets.

use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use anygpu_runtime::Runtime;
use anygpu_runtime::direct::{Admitted, QUEUE_APERTURES};

use crate::call::Handle;
use crate::types::*;

/// A packet's bytes, as words. The first word holds its header.
pub type Words = [u64; 8];

const EMPTY: u64 = HSA_PACKET_TYPE_INVALID as u64;

#[repr(C, align(64))]
struct Slot([AtomicU64; 8]);

pub struct Ring {
    _admitted: [Admitted; 2],
    descriptor: Box<UnsafeCell<amd_queue_t>>,
    /// As it was made. The program may not change it.
    public_part: hsa_queue_t,
    slots: Box<[Slot]>,
}

// SAFETY: the pointers are to the ring's own slots, and the descriptor's indices are used only as atomics.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    pub fn new(runtime: &Runtime, size: u32, kind: u32, features: u32, doorbell: Handle) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let slots: Box<[_]> = (0..size).map(|_| Slot([EMPTY, 0, 0, 0, 0, 0, 0, 0].map(AtomicU64::new))).collect();
        let public_part = hsa_queue_t {
            type_: kind,
            features,
            base_address: slots.as_ptr().cast_mut().cast(),
            doorbell_signal: hsa_signal_t { handle: doorbell.0 },
            size,
            reserved1: 0,
            id: NEXT_ID.fetch_add(1, Relaxed),
        };
        let [group_segment_aperture_base_hi, private_segment_aperture_base_hi] = QUEUE_APERTURES;
        let descriptor = Box::new(UnsafeCell::new(amd_queue_t {
            hsa_queue: public_part,
            group_segment_aperture_base_hi,
            private_segment_aperture_base_hi,
            read_dispatch_id_field_base_byte_offset: offset_of!(amd_queue_t, read_dispatch_id) as u32,
            queue_properties: AMD_QUEUE_PROPERTIES_IS_PTR64 as u32,
            ..Default::default()
        }));
        let admit = |start: u64, bytes: usize| runtime.admit(start..start + bytes as u64);
        let _admitted = [
            admit(descriptor.get() as u64, size_of::<amd_queue_t>()),
            admit(slots.as_ptr() as u64, size_of_val(&*slots)),
        ];
        Self { _admitted, descriptor, public_part, slots }
    }

    pub fn handle(&self) -> Handle {
        Handle(self.descriptor.get() as u64)
    }

    pub fn id(&self) -> u64 {
        self.public_part.id
    }

    pub fn is_cooperative(&self) -> bool {
        self.public_part.type_ == HSA_QUEUE_TYPE_COOPERATIVE
    }

    pub fn public_bytes(&self) -> [u8; size_of::<hsa_queue_t>()] {
        // SAFETY: the struct has no padding.
        unsafe { ptr::from_ref(&self.public_part).cast::<[u8; _]>().read() }
    }

    pub fn read_index(&self) -> &AtomicU64 {
        // SAFETY: the field is aligned, lives as long as `self`, and is only used as an atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.descriptor.get()).read_dispatch_id) }
    }

    pub fn write_index(&self) -> &AtomicU64 {
        // SAFETY: as for the read index.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.descriptor.get()).write_dispatch_id) }
    }

    /// The indices of the packets that are written, of those that the ring can hold now.
    pub fn written(&self, indices: RangeInclusive<u64>) -> impl Iterator<Item = u64> {
        let size = self.slots.len() as u64;
        let end = self.read_index().load(SeqCst).saturating_add(size);
        let is_written = move |index: &u64| self.slots[(index % size) as usize].0[0].load(SeqCst) & 0xff != EMPTY;
        indices.take_while(move |&index| index < end).filter(is_written)
    }

    /// Takes the packet at an index and frees its slot, unless its header is yet to be written.
    pub fn take(&self, index: u64) -> Option<Words> {
        let Slot(slot) = &self.slots[index as usize % self.slots.len()];
        if slot[0].load(SeqCst) & 0xff == EMPTY {
            return None;
        }
        let words = slot.each_ref().map(|word| word.load(Relaxed));
        slot[0].store(words[0] & !0xffff | EMPTY, Relaxed);
        self.read_index().store(index + 1, SeqCst);
        Some(words)
    }
}
