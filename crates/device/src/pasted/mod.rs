//! Makes a machine of what people paste into bug reports: the output of `rocminfo`, `amd-smi static` or PyTorch.
//!
//! The text may be cut short, indented, quoted or fenced, with other text around it. What it says of a GPU wins, and
//! the catalogue supplies the rest.

mod amd_smi;
mod rocminfo;
mod torch;

use crate::catalogue::all_cards;
use crate::device::parse_uuid;
use crate::properties::Properties;
use crate::{Device, Error, Machine, Result};

/// None if the text shows no GPU. A report may hold the output of several tools: the fullest is taken.
pub(crate) fn read(text: &str) -> Result<Option<Machine>> {
    let lines = plain_lines(text);
    let mut machine = Machine::default();
    let (mut gpus, host_memory) = rocminfo::read(&lines);
    let has_only_names = gpus.iter().all(|gpu| gpu.compute_units.is_none() && gpu.memory.is_none());
    if has_only_names {
        let others = [amd_smi::read(&lines), torch::read(&lines)];
        gpus = others.into_iter().find(|found| !found.is_empty()).unwrap_or(gpus);
    }
    machine.host.memory_bytes = host_memory;
    for gpu in &gpus {
        machine.add_devices(&complete(gpu, &gpus)?)?;
    }
    Ok((!gpus.is_empty()).then_some(machine))
}

/// Each line without its colours, indentation and marks of quotation.
fn plain_lines(text: &str) -> Vec<String> {
    let plain = |line: &str| {
        let mut pieces = line.split('\x1b');
        let first = pieces.next().unwrap_or_default();
        let rest = pieces.map(|piece| piece.split_once('m').map_or("", |(_colour, text)| text));
        let line: String = [first].into_iter().chain(rest).collect();
        line.replace('\u{a0}', " ").trim_matches(|c: char| c.is_whitespace() || "`>\u{feff}".contains(c)).to_owned()
    };
    let mut lines: Vec<_> = text.lines().map(plain).collect();
    // Text that ends within a line may have lost its number's last digits.
    let ends_in_number = |line: &mut String| line.rsplit(' ').next().is_some_and(|word| word.parse::<u64>().is_ok());
    if text.ends_with(|c: char| c.is_ascii_digit()) {
        lines.pop_if(ends_in_number);
    }
    lines
}

/// The two sides of `Key: value`.
fn field(line: &str) -> Option<(&str, &str)> {
    line.split_once(':').map(|(key, value)| (key.trim(), value.trim()))
}

/// The card that a report means. Drivers call many cards "AMD Radeon Graphics", so the chip's id may have to say.
fn card_of(gpu: &Properties) -> Option<Device> {
    let named = gpu.name.as_ref().and_then(|name| Device::named(name).ok());
    named.or_else(|| {
        let has_id = all_cards().map(|card| &card.device).filter(|card| Some(card.pci_device_id) == gpu.pci_device_id);
        let mut alike = has_id.filter(|card| gpu.compute_units.is_none_or(|units| units == card.compute_units));
        let first = alike.next()?;
        (gpu.compute_units.is_some() || alike.next().is_none()).then(|| first.clone())
    })
}

/// The `[[device]]` table for one of a report's GPUs.
fn complete(gpu: &Properties, all: &[Properties]) -> Result<Properties> {
    let card = card_of(gpu);
    let Some(base) = card.clone().or(gpu.target.map(Device::of_target)) else {
        let name = gpu.name.as_deref().unwrap_or_default();
        let error = Error::new(format!("the report has a GPU `{name}`, but does not say what its target is"));
        return Err(error.hint("paste more of it, or name the target, as in `--gpu gfx1036`"));
    };
    // People blank these out, and virtual machines repeat them.
    let is_unique = all.iter().filter(|other| other.pci == gpu.pci).count() == 1;
    let pci = gpu.pci.filter(|_| is_unique && all.iter().all(|other| other.pci.is_some()));
    let uuid = gpu.uuid.clone().filter(|uuid| parse_uuid(uuid, &base).is_ok());
    Ok(Properties { gpu: card.map(|card| card.id), pci, uuid, ..gpu.clone() })
}
