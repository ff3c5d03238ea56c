//! Finds the GPU that a person or a driver means by a name. A near match is suggested, never used.

use crate::catalogue::all_cards;
use crate::name_key::{AMD_BRANDS, NVIDIA_BRANDS, key};
use crate::properties::checked_memory;
use crate::text::nearest;
use crate::{AmdTarget, ComputeCapability, Device, Error, Processor, Property, Result, Target};

/// Endings that name a form of a card and leave its target as it is.
#[rustfmt::skip]
const VARIANT_WORDS: &[&str] = &[
    "laptop", "mobile", "embedded", "gpu", "with", "max", "q", "design", "oem", "mac", "edition", "workstation",
    "server", "sff", "lp", "dual", "slot", "lhr", "pcie", "nvl", "dgxs", "fhhl", "ac", "vf", "hf", "oam", "mxgpu",
    "graphics", "series",
];
const LONGEST_NAME: usize = 255;

impl Device {
    /// Looks up an id, alias, card name or bare target.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim().trim_matches(['"', '\'']);
        if name.len() > LONGEST_NAME {
            return Err(Error::new(format!("a GPU's name has at most {LONGEST_NAME} bytes")));
        }
        match bare_target(name) {
            Some(target) => target.map(Self::of_target),
            None => card_or_variant(&name.to_lowercase()).ok_or_else(|| unknown(name)),
        }
    }
}

fn bare_target(name: &str) -> Option<Result<Target>> {
    let lower = name.to_ascii_lowercase();
    if lower.starts_with("gfx") && (lower.contains([':', '-']) || name.parse::<Processor>().is_ok()) {
        return Some(name.parse().and_then(|amd: AmdTarget| amd.processor.checked().map(|_| Target::Amd(amd))));
    }
    let capability = name.parse().ok()?;
    ComputeCapability::known().any(|known| known == capability).then_some(Ok(Target::Nvidia(capability)))
}

/// Drops endings one by one until a card is found, as in `tesla v100-sxm2-16gb`. A size among them is kept.
fn card_or_variant(name: &str) -> Option<Device> {
    if let Some(device) = card(name) {
        return Some(device.clone());
    }
    let (rest, word) = name.rsplit_once([' ', '-'])?;
    let memory = word.strip_suffix("gb").and(word.parse().and_then(checked_memory).ok());
    let is_variant = VARIANT_WORDS.contains(&word) || word.starts_with("sxm") || word.starts_with("hbm");
    let mut device = (is_variant || memory.is_some()).then(|| card_or_variant(rest.trim_end()))??;
    // A card's own size is a little less than the one in its name.
    if let Some(bytes) = memory
        && (device.is_default(Property::Memory) || device.memory_bytes.next_multiple_of(1 << 30) != bytes)
    {
        device.set_memory(bytes);
    }
    Some(device)
}

/// A brand rules the other vendor out: both have made an 840M.
fn card(name: &str) -> Option<&'static Device> {
    let typed = key(name);
    let of_the_brand = |device: &Device| {
        let others = if device.target.amd().is_some() { NVIDIA_BRANDS } else { AMD_BRANDS };
        !others.iter().any(|brand| name.contains(brand))
    };
    let found = all_cards().find(|card| card.keys().contains(&typed) && of_the_brand(&card.device));
    found.map(|card| &card.device)
}

fn unknown(name: &str) -> Error {
    let error = Error::new(format!("unknown GPU `{name}`"));
    let typed = key(name);
    if typed.is_empty() {
        return error.hint("this name fits many chips: give the model or the target, such as 780m or gfx1036");
    }
    // People often leave out the series, as in `4090` or `7900xtx`.
    let with_series = ["rx", "rtx", "gtx", "mi"].into_iter().find_map(|series| card(&format!("{series}{typed}")));
    let cards = all_cards().flat_map(|card| card.keys().iter().map(|key| (key.clone(), card.device.id.clone())));
    let targets = Processor::known().map(|p| p.to_string()).chain(ComputeCapability::known().map(|c| c.to_string()));
    let known = cards.chain(targets.map(|target| (key(&target), target)));
    error.hint(match with_series.map(|device| device.id.clone()).or_else(|| nearest(&typed, known)) {
        Some(id) => format!("did you mean `{id}`? `anygpu gpus --all` lists every known card"),
        None => "`anygpu gpus --all` lists the known cards; a target such as gfx1036 or sm_86 also works".to_owned(),
    })
}
