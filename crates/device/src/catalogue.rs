//! The GPUs that anygpu knows by name. They are data, in three files of `data/`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use crate::name_key::key;
use crate::properties::Properties;
use crate::{Device, LinkKind, Property, Size, Target};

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

/// A row of `specifications.toml`, whose opening names the columns.
#[derive(Deserialize)]
struct Row(String, Target, u32, u64, u64, u32, u32, u32, u16);

/// Rows that have the same source.
#[derive(Deserialize)]
struct Table {
    source: Vec<String>,
    peer_link: Option<LinkKind>,
    cards: Vec<Row>,
}

impl Table {
    fn entry(&self, row: &Row) -> Entry {
        let &Row(ref name, target, compute_units, memory_mib, l2_kib, clock, memory_clock, bus, pci_device_id) = row;
        let sourced = |number: u32| (number != 0).then_some(number);
        let properties = Properties {
            name: Some(name.clone()),
            target: Some(target),
            compute_units: sourced(compute_units),
            memory: (memory_mib != 0).then_some(Size(memory_mib << 20)),
            // The target decides it.
            shared_memory: Some(Size(Device::of_target(target).shared_memory_bytes.into())),
            l2_cache: (l2_kib != 0).then_some(Size(l2_kib << 10)),
            clock_mhz: sourced(clock),
            memory_clock_mhz: sourced(memory_clock),
            memory_bus_bits: sourced(bus),
            pci_device_id: Some(pci_device_id),
            peer_link: self.peer_link,
            ..Properties::default()
        };
        let source = self.source.clone();
        Entry { id: key(name), aliases: Vec::new(), other_names: Vec::new(), host_memory: None, source, properties }
    }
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

/// The best-known cards: AMD's, with properties from dumps, then NVIDIA's.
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

/// [`cards`], then the many others. Those are read only if reached.
pub fn all_cards() -> impl Iterator<Item = &'static Card> {
    let later = [specified_cards, named_cards].into_iter().flat_map(|read| read());
    cards().iter().chain(later)
}

/// AMD's other cards from Vega on, with properties from data sheets.
fn specified_cards() -> &'static [Card] {
    #[derive(Deserialize)]
    struct File {
        table: Vec<Table>,
    }
    static SPECIFIED: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/specifications.toml")).expect("the tables are valid");
        let entries = file.table.iter().flat_map(|table| table.cards.iter().map(|row| table.entry(row)));
        entries.map(Card::sourced).collect()
    });
    &SPECIFIED
}

/// Those of which only the name and the target are known.
fn named_cards() -> &'static [Card] {
    #[derive(Deserialize)]
    struct File {
        names: BTreeMap<Target, Vec<String>>,
    }
    static NAMED: LazyLock<Vec<Card>> = LazyLock::new(|| {
        let file: File = toml::from_str(include_str!("../data/names.toml")).expect("the name table is valid");
        let cards = |(target, names): (_, Vec<_>)| names.into_iter().map(move |name| Card::named(name, target));
        file.names.into_iter().flat_map(cards).collect()
    });
    &NAMED
}
