//! The GPUs that anygpu knows by name. They are data, in `data/catalogue.toml` and `data/names.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use crate::card_name::key;
use crate::properties::Properties;
use crate::{Device, Property, Size, Target};

#[derive(Clone, Debug, Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub device: Device,
    pub aliases: Vec<String>,
    /// Other names that drivers report for it.
    pub other_names: Vec<String>,
    /// For an integrated GPU, the RAM of the machine that its memory size was read on.
    pub host_memory_bytes: Option<u64>,
    /// Where its properties come from.
    pub source: Vec<String>,
    #[serde(skip)]
    keys: OnceLock<Vec<String>>,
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

impl Card {
    fn sourced(Entry { id, aliases, other_names, host_memory, source, properties }: Entry) -> Self {
        let mut device = Device { id, ..Device::of_target(properties.target.expect("each card has a target")) };
        properties.apply(&mut device).expect("the catalogue's properties are in range");
        Self {
            device,
            aliases,
            other_names,
            host_memory_bytes: host_memory.map(|size| size.0),
            source,
            keys: OnceLock::new(),
        }
    }

    fn named(name: String, target: Target) -> Self {
        let key = key(&name);
        // The Radeon 840M has the plain id.
        let brand = if target.nvidia().is_some() && key.starts_with(char::is_numeric) { "geforce" } else { "" };
        let mut device = Device { id: format!("{brand}{key}"), name, ..Device::of_target(target) };
        device.defaults.remove(&Property::Name);
        Self {
            device,
            aliases: Vec::new(),
            other_names: Vec::new(),
            host_memory_bytes: None,
            source: Vec::new(),
            keys: OnceLock::new(),
        }
    }

    /// Everything that it may be called.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.device.id, &self.device.name].into_iter().chain(&self.aliases).chain(&self.other_names)
    }

    pub(crate) fn keys(&self) -> &[String] {
        self.keys.get_or_init(|| self.names().map(|name| key(name)).collect())
    }
}

/// AMD's cards with sourced properties, then the best-known of NVIDIA's.
pub fn cards() -> &'static [Card] {
    #[derive(Deserialize)]
    struct File {
        amd: Vec<Entry>,
        nvidia: BTreeMap<String, Target>,
    }
    static CARDS: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/catalogue.toml")).expect("the catalogue is valid");
        let mut nvidia: Vec<_> = file.nvidia.into_iter().map(|(name, target)| Card::named(name, target)).collect();
        nvidia.sort_by_key(|card| card.device.target);
        file.amd.into_iter().map(Card::sourced).chain(nvidia).collect()
    });
    &CARDS
}

/// [`cards`], then the many of which only the name and the target are known. Those are read only if reached.
pub fn all_cards() -> impl Iterator<Item = &'static Card> {
    #[derive(Deserialize)]
    struct File {
        names: BTreeMap<Target, Vec<String>>,
    }
    static NAMED: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/names.toml")).expect("the name table is valid");
        let cards = |(target, names): (_, Vec<_>)| names.into_iter().map(move |name| Card::named(name, target));
        file.names.into_iter().flat_map(cards).collect()
    });
    cards().iter().chain(std::iter::once_with(|| &*NAMED).flatten())
}
