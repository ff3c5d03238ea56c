//! What each kernel has cost, for `anygpu run --profile`.
//!
//! A process's `.costs` file has a record for each kernel: the numbers of its [`Cost`], the length of its name, and the
//! name. The numbers are overwritten as they grow.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::ops::AddAssign;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;

use crate::stem::new_stem;

pub(crate) const EXTENSION: &str = "costs";
const NUMBERS: usize = 9;

/// A launch that changes tiers counts for both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Cost {
    pub launches: u64,
    pub interpreted_launches: u64,
    pub compiled_launches: u64,
    pub card_launches: u64,
    /// From each launch's start to its end, less any wait for a translation.
    pub running_nanos: u64,
    pub translating_nanos: u64,
    /// How often a thread was found in the interpreter, in generated code, and in what that code calls or returns to.
    pub interpreter_samples: u64,
    pub compiled_samples: u64,
    pub helper_samples: u64,
}

impl Cost {
    fn numbers(&mut self) -> [&mut u64; NUMBERS] {
        [
            &mut self.launches,
            &mut self.interpreted_launches,
            &mut self.compiled_launches,
            &mut self.card_launches,
            &mut self.running_nanos,
            &mut self.translating_nanos,
            &mut self.interpreter_samples,
            &mut self.compiled_samples,
            &mut self.helper_samples,
        ]
    }

    fn to_bytes(mut self) -> Vec<u8> {
        self.numbers().into_iter().flat_map(|number| number.to_le_bytes()).collect()
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, mut other: Self) {
        for (total, more) in self.numbers().into_iter().zip(other.numbers()) {
            *total = total.saturating_add(*more);
        }
    }
}

/// A process's side. A failure to write never disturbs the program.
pub struct CostFile {
    file: File,
    length: u64,
    /// By each kernel's name, where its record starts and what that holds.
    records: HashMap<String, (u64, Cost)>,
}

impl CostFile {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let file = File::create_new(new_stem(folder).with_extension(EXTENSION))?;
        Ok(Self { file, length: 0, records: HashMap::new() })
    }

    pub fn add(&mut self, kernel: &str, cost: Cost) {
        if let Some((start, total)) = self.records.get_mut(kernel) {
            *total += cost;
            let _ = self.file.write_all_at(&total.to_bytes(), *start);
            return;
        }
        let record = [&cost.to_bytes(), &(kernel.len() as u64).to_le_bytes()[..], kernel.as_bytes()].concat();
        if self.file.write_all_at(&record, self.length).is_ok() {
            self.records.insert(kernel.to_owned(), (self.length, cost));
            self.length += record.len() as u64;
        }
    }
}

/// Adds a file's records to the totals, up to any that is cut short.
pub(crate) fn add_up(mut bytes: &[u8], totals: &mut BTreeMap<String, Cost>) {
    while let Some((kernel, cost)) = take_record(&mut bytes) {
        *totals.entry(kernel).or_default() += cost;
    }
}

fn take_record(bytes: &mut &[u8]) -> Option<(String, Cost)> {
    let mut take_number = || Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
    let mut cost = Cost::default();
    for number in cost.numbers() {
        *number = take_number()?;
    }
    let length = take_number()?.try_into().ok()?;
    Some((String::from_utf8_lossy(bytes.split_off(..length)?).into_owned(), cost))
}
