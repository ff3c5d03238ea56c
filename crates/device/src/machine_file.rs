//! Machines as TOML files, and as the one line that carries a machine in the environment.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::device::parse_uuid;
use crate::machine::identity;
use crate::properties::Properties;
use crate::{Device, Error, Host, Link, Machine, Os, Result, Size, pasted};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// `D` and `L` are the device and link tables, with or without their place in the text.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<D, L> {
    version: Option<u32>,
    os: Option<Os>,
    cpu: Option<String>,
    host_memory: Option<Size>,
    nvidia_driver: Option<String>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    device: Vec<D>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    link: Vec<L>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LinkTable {
    /// Every pair of these devices gets the link.
    between: Vec<usize>,
    kind: String,
    atomics: Option<bool>,
}

impl Machine {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::new(format!("cannot read the machine file `{}`: {cause}", path.display())))?;
        let text = check_size(bytes.len()).and_then(|()| decode(bytes));
        text.and_then(|text| Self::from_text(&text)).map_err(|error| error.within(path.display()))
    }

    /// Reads a machine file, or else a report that a tool printed.
    pub fn from_text(text: &str) -> Result<Self> {
        let opens_devices = |line: &str| line.trim_start().starts_with("[[") && line.contains("device");
        if text.lines().any(opens_devices) || text.parse::<toml::Table>().is_ok() {
            return Self::from_toml(text);
        }
        pasted::read(text)?.ok_or_else(|| {
            let error = Self::from_toml(text).expect_err("it is not TOML");
            error.hint("it is not a machine file, and has no GPU as rocminfo, `amd-smi static` or PyTorch prints one")
        })
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        check_size(text.len())?;
        let line = |offset: usize| format!("line {}", 1 + text.bytes().take(offset).filter(|&b| b == b'\n').count());
        let explain = |cause: toml::de::Error| {
            let error = match cause.message().split_once("\nhint: ") {
                Some((message, hint)) => Error::new(message).hint(crate::printable(hint)),
                None => Error::new(cause.message().replace("unknown field", "unknown key")),
            };
            cause.span().map_or(error.clone(), |span| error.within(line(span.start)))
        };

        // A later version's new keys must not be reported as typos.
        #[derive(Deserialize)]
        struct Header {
            version: Option<u32>,
        }
        check_version(toml::from_str::<Header>(text).map_err(explain)?.version)?;

        let document: Document<Spanned<Properties>, Spanned<LinkTable>> = toml::from_str(text).map_err(explain)?;
        let mut machine = document.empty_machine();
        for table in &document.device {
            machine.add_devices(table.get_ref()).map_err(|error| error.within(line(table.span().start)))?;
        }
        for table in &document.link {
            machine.add_links(table.get_ref()).map_err(|error| error.within(line(table.span().start)))?;
        }
        if machine.devices.is_empty() {
            return Err(
                Error::new("the machine has no GPU").hint("add a [[device]] table with a key like gpu = \"mi300x\"")
            );
        }
        Ok(machine)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(&self.document()).expect("a machine has a TOML form")
    }

    /// The whole machine on one line, which [`Machine::resolve`] reads back.
    pub fn to_line(&self) -> String {
        let mut json = serde_json::to_value(self.document()).expect("a machine has a JSON form");
        drop_nulls(&mut json);
        json.to_string()
    }

    pub(crate) fn from_line(line: &str) -> Result<Self> {
        let document: Document<Properties, LinkTable> =
            serde_json::from_str(line).map_err(|cause| Error::new(cause.to_string()))?;
        check_version(document.version)?;
        let mut machine = document.empty_machine();
        document.device.iter().try_for_each(|table| machine.add_devices(table))?;
        document.link.iter().try_for_each(|table| machine.add_links(table))?;
        Ok(machine)
    }

    pub(crate) fn add_devices(&mut self, table: &Properties) -> Result<()> {
        let mut device = match (&table.gpu, table.target) {
            (Some(gpu), _) => Device::named(gpu)?,
            (None, Some(target)) => Device::of_target(target),
            (None, None) => return Err(Error::new("a device needs `gpu` or `target`").hint("add gpu = \"mi300x\"")),
        };
        table.apply(&mut device)?;
        let count = table.count.unwrap_or(1);
        if count > 1 && (table.uuid.is_some() || table.pci.is_some()) {
            return Err(Error::new("devices cannot share a `uuid` or `pci`").hint("give each its own [[device]] table"));
        }
        self.add(&device, count)?;

        let (device, earlier) = self.devices.split_last_mut().expect("a device was just added");
        device.pci = table.pci.unwrap_or(device.pci);
        if let Some(uuid) = &table.uuid {
            device.uuid = parse_uuid(uuid, device)?;
        }
        if earlier.iter().any(|other| other.pci == device.pci) {
            return Err(Error::new(format!("two devices have the PCI address {}", device.pci)));
        }
        Ok(())
    }

    fn add_links(&mut self, table: &LinkTable) -> Result<()> {
        let mut ends = table.between.clone();
        ends.sort_unstable();
        ends.dedup();
        if ends.len() < 2 {
            return Err(Error::new("a link needs two different devices").hint("write between = [0, 1]"));
        }
        if let Some(missing) = ends.iter().find(|&&end| end >= self.devices.len()) {
            return Err(Error::new(format!(
                "a link names device {missing}, but the machine has {}",
                self.devices.len()
            ))
            .hint("devices are numbered from 0"));
        }
        let link = if table.kind.trim().eq_ignore_ascii_case("none") {
            None
        } else {
            let kind = table.kind.parse().map_err(|error: Error| error.hint("kind = \"none\" removes a link"))?;
            Some(Link { kind, atomics: table.atomics.unwrap_or(true) })
        };
        for (position, &a) in ends.iter().enumerate() {
            for &b in ends[position + 1..].iter() {
                self.set_link(a, b, link);
            }
        }
        Ok(())
    }

    fn document(&self) -> Document<Properties, LinkTable> {
        let mut tables: Vec<Properties> = Vec::new();
        for (index, device) in self.devices.iter().enumerate() {
            let table = device_table(device, &self.devices[..index]);
            let anonymous = table.uuid.is_none() && table.pci.is_none();
            match tables.last_mut() {
                Some(last) if anonymous && *last == (Properties { count: last.count, ..table.clone() }) => {
                    last.count = Some(last.count.unwrap_or(1) + 1);
                }
                _ => tables.push(table),
            }
        }
        Document {
            version: Some(VERSION),
            os: Some(self.host.os),
            cpu: self.host.cpu.clone(),
            host_memory: self.host.memory_bytes.map(Size),
            nvidia_driver: self.host.nvidia_driver.clone(),
            device: tables,
            link: self.link_tables(),
        }
    }

    /// Devices that are all linked alike share a table. One for each pair would not fit in a variable.
    fn link_tables(&self) -> Vec<LinkTable> {
        let (mut left, mut tables) = (self.links.clone(), Vec::new());
        while let Some(((a, b), link)) = left.pop_first() {
            let mut between = vec![a, b];
            for next in b + 1..self.devices.len() {
                if between.iter().all(|&member| left.get(&(member, next)) == Some(&link)) {
                    for &member in between.iter() {
                        left.remove(&(member, next));
                    }
                    between.push(next);
                }
            }
            tables.push(LinkTable {
                between,
                kind: link.map_or("none".to_owned(), |link| link.kind.to_string()),
                atomics: link.and_then(|link| (!link.atomics).then_some(false)),
            });
        }
        tables
    }
}

impl<D, L> Document<D, L> {
    fn empty_machine(&self) -> Machine {
        let host = Host {
            os: self.os.unwrap_or_default(),
            cpu: self.cpu.as_ref().map(|cpu| cpu.trim().to_ascii_lowercase()),
            memory_bytes: self.host_memory.map(|size| size.0),
            nvidia_driver: self.nvidia_driver.clone(),
        };
        Machine::new(Vec::new(), host)
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!("a machine file has at most {}", Size(MAX_FILE_BYTES))));
    }
    Ok(())
}

/// Windows PowerShell's `>` writes UTF-16, with its byte-order mark.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let from_utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok().filter(|_| rest.is_empty())
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => from_utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => from_utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| Error::new("it is not text in UTF-8 or UTF-16"))
}

fn check_version(version: Option<u32>) -> Result<()> {
    match version {
        None | Some(VERSION) => Ok(()),
        Some(other) => {
            Err(Error::new(format!("the machine has format version {other}, and this anygpu reads {VERSION}"))
                .hint("upgrade anygpu"))
        }
    }
}

fn device_table(device: &Device, earlier: &[Device]) -> Properties {
    let mut table = match Device::named(&device.id) {
        Ok(base) => Properties { gpu: Some(device.id.clone()), ..Properties::between(&base, device) },
        Err(_) => {
            Properties { target: Some(device.target), ..Properties::between(&Device::of_target(device.target), device) }
        }
    };
    let (uuid, pci) = identity(device, earlier);
    table.uuid = (device.uuid != uuid).then(|| device.uuid_text());
    table.pci = (device.pci != pci).then_some(device.pci);
    table
}

fn drop_nulls(json: &mut serde_json::Value) {
    match json {
        serde_json::Value::Object(table) => {
            table.retain(|_, value| !value.is_null());
            table.values_mut().for_each(drop_nulls);
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
