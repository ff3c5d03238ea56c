//! Turns an address in one of AMD's spaces into the card's, and keeps it within shared and private memory.

use std::mem::offset_of;

use super::abi::Parameters;
use super::{ADDRESS, Emitter, PREDICATE, WORD};
use crate::emit::writer::Val;
use crate::ir::{Access, PRIVATE_APERTURE, SHARED_APERTURE, Space, Stop, StopKind, Value};

const SHARED_IN_GENERIC: &str = "ptrtoint (ptr addrspacecast (ptr addrspace(3) @anygpu_shared to ptr) to i64)";

/// Where one half of a wave reads or writes.
pub struct Place {
    pub space: Space,
    /// Whether this thread takes part.
    pub on: Val,
    /// The card's address, in that space.
    pub address: Val,
}

impl Emitter<'_> {
    /// Outside shared memory, lanes read 0 and write nothing. Outside private memory, they stop the kernel.
    pub fn place(&mut self, access: Access, on: Val, address: Value, half: usize) -> Place {
        let (space, own) = (access.space, self.get(address, half));
        let highest = self.highest[address.index()];
        let is_within = |size: u32| highest.saturating_add(access.bytes.into()) <= size.into();
        let (on, address) = match space {
            Space::Global => (on, own),
            Space::Shared => {
                let start = WORD.named("%shared");
                let mut on = on;
                if !self.is_within_shared(access, address) {
                    let within = self.within_shared(&own, access.bytes);
                    on = self.both(&on, &within);
                }
                (on, self.w.binary("add", &own, &start))
            }
            Space::Private => {
                if !is_within(self.variant.private_bytes) {
                    self.confine_to_private(&on, &own, access.bytes);
                }
                let start = self.private_start("ptr addrspace(5) %local", half);
                let offset = self.w.resize(&own, 64);
                (on, self.w.binary("add", &start, &offset))
            }
            Space::Flat => self.flat_place(&on, &own, access.bytes, half),
        };
        Place { space, on, address }
    }

    /// Whether every lane's access is, active or not.
    pub fn is_within_shared(&self, access: Access, address: Value) -> bool {
        let size = self.variant.least_shared_bytes(self.kernel);
        access.space == Space::Shared
            && self.highest[address.index()].saturating_add(access.bytes.into()) <= size.into()
    }

    fn flat_place(&mut self, on: &Val, address: &Val, bytes: u8, half: usize) -> (Val, Val) {
        let words = self.words(address);
        let [is_shared, is_private] =
            [SHARED_APERTURE, PRIVATE_APERTURE].map(|high| self.w.compare_to("icmp eq", &words[1], high as i64));
        let privately = self.both(on, &is_private);
        self.confine_to_private(&privately, &words[0], bytes);
        let within = self.within_shared(&words[0], bytes);
        let allowed = self.w.select(&is_shared, &within, &PREDICATE.constant(1));

        let private = self.private_start("ptr %private", half);
        let start = self.w.select(&is_shared, &ADDRESS.named(SHARED_IN_GENERIC), &private);
        let offset = self.w.resize(&words[0], 64);
        let (moved, moves) = (self.w.binary("add", &start, &offset), self.w.binary("or", &is_shared, &is_private));
        (self.both(on, &allowed), self.w.select(&moves, &moved, address))
    }

    /// A thread's local memory holds the private memory of each of its lanes in turn.
    fn private_start(&mut self, local: &str, half: usize) -> Val {
        let start = self.w.define(ADDRESS, format_args!("ptrtoint {local} to i64"));
        self.w.with_constant("add", &start, half as i64 * i64::from(self.variant.private_bytes))
    }

    fn within_shared(&mut self, offset: &Val, bytes: u8) -> Val {
        if let Some(size) = self.variant.shared_bytes {
            return self.w.compare_to("icmp ult", offset, size.saturating_sub(u32::from(bytes) - 1).into());
        }
        let size = self.parameter(offset_of!(Parameters, shared_bytes), WORD);
        let limit = self.w.intrinsic("usub.sat", &[&size, &WORD.constant(i64::from(bytes) - 1)]);
        self.w.compare("icmp ult", offset, &limit)
    }

    fn confine_to_private(&mut self, on: &Val, offset: &Val, bytes: u8) {
        let size = self.variant.private_bytes;
        let past = self.w.compare_to("icmp uge", offset, size.saturating_sub(u32::from(bytes) - 1).into());
        let message = format!("went past its {size} bytes of private memory; if it recurses, raise hipLimitStackSize");
        let (strays, stop) =
            (self.both(on, &past), self.stop_number(Stop { kind: StopKind::Trap, message, origin: None }));
        self.stop_if(&strays, stop);
    }

    pub fn pointer_to(&mut self, place: &Place) -> String {
        let space = match place.space {
            Space::Flat => 0,
            Space::Global => 1,
            Space::Shared => 3,
            Space::Private => 5,
        };
        self.pointer(&place.address, space)
    }
}
