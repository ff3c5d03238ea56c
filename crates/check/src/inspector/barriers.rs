//! Finds the lanes that are off while their wave passes one barrier, and on at a later one.

use anygpu_translate::abi::MOST_WAVES;

use crate::lanes;

#[derive(Clone, Copy, Default)]
pub struct Absence {
    pub lanes: u64,
    /// The barrier's address.
    pub origin: u32,
}

#[derive(Default)]
pub struct Barriers {
    /// For each wave, at the barrier that it waits at and at the one before.
    now: [Absence; MOST_WAVES],
    before: [Absence; MOST_WAVES],
    /// A bit for each wave that has ever had lanes off.
    suspects: u32,
}

impl Barriers {
    pub fn note(&mut self, wave: u32, absence: Absence) {
        self.now[wave as usize] = absence;
        self.suspects |= 1 << wave;
    }

    pub fn has_suspects(&self) -> bool {
        self.suspects != 0
    }

    /// Gives each wave that has lanes back. The waves that have not `arrived` have ended.
    pub fn release(&mut self, arrived: u32) -> Vec<(u32, Absence)> {
        let mut returns = Vec::new();
        for wave in lanes(self.suspects.into()) {
            let now = std::mem::take(&mut self.now[wave]);
            let before = std::mem::replace(&mut self.before[wave], now);
            let lanes = before.lanes & !now.lanes;
            if arrived >> wave & 1 == 0 {
                self.before[wave] = Absence::default();
            } else if lanes != 0 {
                returns.push((wave as u32, Absence { lanes, ..before }));
            }
        }
        self.suspects &= arrived;
        returns
    }
}
