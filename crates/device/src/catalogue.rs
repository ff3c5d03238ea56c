//! The GPUs that anygpu knows by name. They are data, in `data/catalogue.toml` and `data/names.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::properties::Properties;
use crate::text::nearest;
use crate::{ComputeCapability, Device, Error, Processor, Property, Result, Size, Target};

#[derive(Clone, Debug, Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub device: Device,
    pub aliases: Vec<String>,
    /// Other names that drivers report for it.
    pub other_names: Vec<String>,
    /// For an integrated GPU, the RAM of the machine that its memory size was read on.
    pub host_memory_bytes: Option<u64>,
    pub source: Vec<String>,
}

/// The cards with sourced properties.
pub fn cards() -> &'static [Card] {
    #[derive(Deserialize)]
    struct File {
        card: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: String,
        #[serde(default)]
        aliases: Vec<String>,
        #[serde(default)]
        other_names: Vec<String>,
        host_memory: Option<Size>,
        source: Vec<String>,
        #[serde(flatten)]
        properties: Properties,
    }
    static CARDS: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/catalogue.toml")).expect("the catalogue is valid");
        let card = |Entry { id, aliases, other_names, host_memory, source, properties }| {
            let mut device = Device { id, ..Device::of_target(properties.target.expect("each card has a target")) };
            properties.apply(&mut device).expect("the catalogue's properties are in range");
            Card { device, aliases, other_names, host_memory_bytes: host_memory.map(|size| size.0), source }
        };
        file.card.into_iter().map(card).collect()
    });
    &CARDS
}

/// The cards of which only the name and the target are known.
pub fn named_cards() -> &'static [Device] {
    #[derive(Deserialize)]
    struct File {
        names: BTreeMap<Target, Vec<String>>,
    }
    static NAMED: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/names.toml")).expect("the name table is valid");
        let card = |target, name: String| {
            let mut device = Device { id: key(&name), name, ..Device::of_target(target) };
            device.defaults.remove(&Property::Name);
            device
        };
        file.names
            .into_iter()
            .flat_map(|(target, names)| names.into_iter().map(move |name| card(target, name)))
            .collect()
    });
    &NAMED
}

/// What is left of a name without its case, spacing and brands: `NVIDIA GeForce RTX 4090` gives `rtx4090`.
fn key(name: &str) -> String {
    const BRANDS: &[&str] = &[
        "(tm)",
        "(r)",
        "nvidia",
        "geforce",
        "tesla",
        "amd",
        "radeon",
        "instinct",
        "graphics",
        "series",
        "generation",
        "gpu",
    ];
    let mut key: String =
        name.to_lowercase().chars().filter(|&c| c.is_alphanumeric() || c == '(' || c == ')').collect();
    for brand in BRANDS {
        key = key.replace(brand, "");
    }
    key.replace(['(', ')'], "")
}

fn keyed_cards() -> impl Iterator<Item = (String, &'static Device)> {
    let sourced = cards().iter().flat_map(|card| {
        let names = [&card.device.id, &card.device.name].into_iter().chain(&card.aliases).chain(&card.other_names);
        names.map(|name| (key(name), &card.device))
    });
    // Lazily, so that a catalogued card is found without reading the longer table.
    sourced.chain(std::iter::once_with(named_cards).flatten().map(|device| (device.id.clone(), device)))
}

fn bare_target(name: &str) -> Option<Result<Target>> {
    let lower = name.to_ascii_lowercase();
    if lower.starts_with("gfx") && (lower.contains([':', '-']) || name.parse::<Processor>().is_ok()) {
        return Some(name.parse().and_then(|amd: crate::AmdTarget| amd.processor.checked().map(|_| Target::Amd(amd))));
    }
    let capability = name.parse().ok()?;
    ComputeCapability::known().any(|known| known == capability).then_some(Ok(Target::Nvidia(capability)))
}

pub(crate) fn find(name: &str) -> Result<Device> {
    let name = name.trim();
    if let Some(target) = bare_target(name) {
        return target.map(Device::of_target);
    }
    let typed = key(name);
    if let Some((_, device)) = keyed_cards().find(|(key, _)| *key == typed) {
        return Ok(device.clone());
    }

    let error = Error::new(format!("unknown GPU `{name}`"));
    if typed.is_empty() {
        return Err(error.hint("drivers give this name to many chips: use the model or the target, such as gfx1036"));
    }
    let targets = Processor::known().map(|p| p.to_string()).chain(ComputeCapability::known().map(|c| c.to_string()));
    let known =
        keyed_cards().map(|(key, device)| (key, device.id.clone())).chain(targets.map(|name| (key(&name), name)));
    Err(error.hint(match nearest(&typed, known) {
        Some(id) => format!("did you mean `{id}`? `anygpu gpus --all` lists every known card"),
        None => "`anygpu gpus --all` lists the known cards; a target such as gfx1036 or sm_86 also works".to_owned(),
    }))
}
