//! `rocm-smi`.

use std::collections::BTreeMap;
use std::fmt::Display;

use anygpu_device::printable;
use anygpu_sysfs::{DEGREES_CELSIUS, DRIVER_VERSION, Gpu, VENDOR_NAME, WATTS};

use super::{Chosen, Result, choose, hex, options, refuse};

const HELP: &str = "\
usage: rocm-smi [-d DEVICE...] [--json | --csv] [-a] [-i] [--showproductname] [--showuniqueid] [--showbus] [-t] [-P] [-u]
                [--showmemuse] [--showmeminfo vram|vis_vram|gtt|all...] [--showpids] [--showdriverversion]
This is anygpu's rocm-smi, which describes the virtual GPUs.
";

/// In the order in which they are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Query {
    Driver,
    Id,
    UniqueId,
    Temperature,
    Power,
    Use,
    MemoryUse,
    Processes,
    Bus,
    Memory,
    Product,
}

const QUERIES: [(Query, &[&str], &str); 11] = [
    (Query::Driver, &["--showdriverversion"], "Version of System Component"),
    (Query::Id, &["--showid", "-i"], "ID"),
    (Query::UniqueId, &["--showuniqueid"], "Unique ID"),
    (Query::Temperature, &["--showtemp", "-t"], "Temperature"),
    (Query::Power, &["--showpower", "-P"], "Power Consumption"),
    (Query::Use, &["--showuse", "-u"], "% time GPU is busy"),
    (Query::MemoryUse, &["--showmemuse"], "Current Memory Use"),
    (Query::Processes, &["--showpids"], "KFD Processes"),
    (Query::Bus, &["--showbus"], "PCI Bus ID"),
    (Query::Memory, &["--showmeminfo"], "Memory Usage (Bytes)"),
    (Query::Product, &["--showproductname"], "Product Info"),
];

type Fields = Vec<(String, String)>;

/// What one query says of each GPU, or of the system.
struct Section {
    query: Query,
    title: &'static str,
    parts: Vec<(Option<usize>, Fields)>,
}

pub fn answer(all: Chosen, arguments: &[String]) -> Result<String> {
    let mut gpus = all.clone();
    let mut asked = BTreeMap::new();
    let mut format = None;
    for (option, words) in options(arguments) {
        match QUERIES.iter().find(|(_, names, _)| names.contains(&option)) {
            Some(&(query, _, title)) => drop(asked.insert(query, (title, words))),
            None => match option {
                "-h" | "--help" => return Ok(HELP.into()),
                "-d" | "--device" => gpus = choose(&all, words)?,
                "--alldevices" => {}
                "--json" | "--csv" => format = Some(option),
                "-a" | "--showallinfo" => {
                    let general = QUERIES.into_iter().filter(|&(query, ..)| query != Query::Memory);
                    asked.extend(general.map(|(query, _, title)| (query, (title, words))));
                }
                _ => return Err(refuse("rocm-smi", option)),
            },
        }
    }
    let mut sections = Vec::new();
    for (query, (title, words)) in asked {
        sections.push(Section { query, title, parts: parts(query, &gpus, words)? });
    }
    match format {
        Some(format) if sections.is_empty() => Err(format!("{format} needs a query, such as --showproductname").into()),
        Some("--json") => Ok(as_json(&sections)),
        Some(_) => Ok(as_csv(&sections)),
        None if sections.is_empty() => Ok(framed(&(rule("Concise Info") + &concise(&gpus)? + &rule("")))),
        None => Ok(framed(&sections.iter().map(as_text).collect::<String>())),
    }
}

fn parts(query: Query, gpus: &Chosen, words: &[String]) -> Result<Vec<(Option<usize>, Fields)>> {
    match query {
        Query::Driver => Ok(vec![(None, vec![field("Driver version", DRIVER_VERSION)])]),
        Query::Processes => Ok(vec![(None, processes(gpus)?)]),
        _ => gpus.iter().map(|&(number, gpu)| Ok((Some(number), fields(query, gpu, words)?))).collect(),
    }
}

fn field(key: impl Display, value: impl Display) -> (String, String) {
    (key.to_string(), value.to_string())
}

fn fields(query: Query, gpu: Gpu, words: &[String]) -> Result<Fields> {
    let id = hex(gpu.device.pci_device_id);
    Ok(match query {
        Query::Id => vec![
            field("Device Name", &gpu.device.name),
            field("Device ID", &id),
            field("Device Rev", "0x00"),
            field("Subsystem ID", &id),
            field("GUID", gpu.gpu_id()),
        ],
        Query::UniqueId => vec![field("Unique ID", gpu.unique_id().map_or("N/A".into(), |id| format!("{id:#x}")))],
        Query::Temperature => ["edge", "junction", "memory"]
            .map(|sensor| field(format!("Temperature (Sensor {sensor}) (C)"), format!("{DEGREES_CELSIUS}.0")))
            .into(),
        Query::Power => vec![field("Average Graphics Package Power (W)", format!("{WATTS}.0"))],
        Query::Use => vec![field("GPU use (%)", gpu.busy_percent()?)],
        Query::MemoryUse => vec![
            field("GPU Memory Allocated (VRAM%)", vram_percent(gpu)?),
            field("GPU Memory Read/Write Activity (%)", gpu.busy_percent()?),
        ],
        Query::Bus => vec![field("PCI Bus", gpu.device.pci.to_string().to_uppercase())],
        Query::Memory => memory(gpu, words)?,
        Query::Product => vec![
            field("Card Series", &gpu.device.name),
            field("Card Model", &id),
            field("Card Vendor", VENDOR_NAME),
            field("Card SKU", "N/A"),
            field("Subsystem ID", &id),
            field("Device Rev", "0x00"),
            field("Node ID", gpu.node()),
            field("GUID", gpu.gpu_id()),
            field("GFX Version", gpu.target.processor),
        ],
        Query::Driver | Query::Processes => Vec::new(),
    })
}

fn vram_percent(gpu: Gpu) -> Result<u64> {
    Ok(gpu.memory_used()?.vram * 100 / gpu.memory_total().vram)
}

fn memory(gpu: Gpu, kinds: &[String]) -> Result<Fields> {
    let total = gpu.memory_total();
    let used = gpu.memory_used()?;
    let known = [
        ("VRAM", total.vram, used.vram),
        ("VIS_VRAM", total.visible_vram, used.visible_vram),
        ("GTT", total.gtt, used.gtt),
    ];
    let names = |word: &String, kind: &str| word.eq_ignore_ascii_case(kind) || word == "all";
    if kinds.is_empty() || !kinds.iter().all(|word| known.iter().any(|(kind, ..)| names(word, kind))) {
        return Err("--showmeminfo takes vram, vis_vram, gtt or all".into());
    }
    let asked = known.into_iter().filter(|(kind, ..)| kinds.iter().any(|word| names(word, kind)));
    let pair = |(kind, total, used)| {
        [field(format!("{kind} Total Memory (B)"), total), field(format!("{kind} Total Used Memory (B)"), used)]
    };
    Ok(asked.flat_map(pair).collect())
}

/// For each: its name, its count of GPUs, its memory, and its use of copy engines and compute units.
fn processes(gpus: &Chosen) -> Result<Fields> {
    let mut found = BTreeMap::new();
    for (_, gpu) in gpus {
        for user in gpu.users()? {
            let (_, count, bytes) = found.entry(user.process).or_insert_with(|| (user.name(), 0, 0));
            *count += 1;
            *bytes += user.bytes();
        }
    }
    let describe =
        |(id, (name, count, bytes))| field(format!("PID{id}"), format!("{name}, {count}, {bytes}, 0, unknown"));
    Ok(found.into_iter().map(describe).collect())
}

fn concise(gpus: &Chosen) -> Result<String> {
    let mut table = String::from("Device  Node  IDs              Temp    Power  SCLK      MCLK      VRAM%  GPU%\n");
    for &(number, gpu) in gpus {
        let ids = format!("{},   {}", hex(gpu.device.pci_device_id), gpu.gpu_id());
        let [clock, memory_clock] = [gpu.device.clock_mhz, gpu.device.memory_clock_mhz].map(|mhz| format!("{mhz}Mhz"));
        let vram = format!("{}%", vram_percent(gpu)?);
        table += &format!("{number:<8}{:<6}{ids:<17}{DEGREES_CELSIUS}.0°C  {WATTS}.0W  ", gpu.node());
        table += &format!("{clock:<10}{memory_clock:<10}{vram:<7}{}%\n", gpu.busy_percent()?);
    }
    Ok(table)
}

fn rule(title: &str) -> String {
    let title = if title.is_empty() { String::new() } else { format!(" {title} ") };
    format!("{title:=^90}\n")
}

fn framed(body: &str) -> String {
    format!("\n\n{}{body}{}", rule("ROCm System Management Interface"), rule("End of ROCm SMI Log"))
}

fn as_text(section: &Section) -> String {
    let mut text = rule(section.title);
    for (number, fields) in &section.parts {
        let prefix = number.map(|number| format!("GPU[{number}]\t\t: ")).unwrap_or_default();
        if section.query == Query::Processes {
            text += match fields.is_empty() {
                true => "No KFD PIDs currently running\n",
                false => "KFD process information:\nPID\tPROCESS NAME\tGPU(s)\tVRAM USED\tSDMA USED\tCU OCCUPANCY\n",
            };
        }
        for (key, value) in fields {
            let value = printable(value);
            text += &match section.query {
                Query::Processes => format!("{}\t{}\n", key.trim_start_matches("PID"), value.replace(", ", "\t")),
                Query::Id | Query::Product if key == "Subsystem ID" => format!("{prefix}{key}: \t{value}\n"),
                Query::Id | Query::Product => format!("{prefix}{key}: \t\t{value}\n"),
                _ => format!("{prefix}{key}: {value}\n"),
            };
        }
    }
    text + &rule("")
}

/// Each GPU's fields over all sections, after the system's.
fn by_owner(sections: &[Section]) -> Vec<(String, Fields)> {
    let mut owners = BTreeMap::<_, Fields>::new();
    for (number, fields) in sections.iter().flat_map(|section| &section.parts) {
        for field in fields {
            let all = owners.entry(number).or_default();
            if !all.contains(field) {
                all.push(field.clone());
            }
        }
    }
    let name = |number: &Option<usize>| number.map_or("system".into(), |number| format!("card{number}"));
    owners.into_iter().map(|(number, fields)| (name(number), fields)).collect()
}

fn as_json(sections: &[Section]) -> String {
    let object = |(owner, fields): (String, Fields)| (owner, serde_json::Value::from_iter(fields));
    format!("{}\n", by_owner(sections).into_iter().map(object).collect::<serde_json::Value>())
}

/// As AMD's does, it drops the commas in a value.
fn as_csv(sections: &[Section]) -> String {
    let mut text = String::new();
    let mut last_heading = String::new();
    for (owner, fields) in by_owner(sections) {
        let heading: String = fields.iter().map(|(key, _)| format!(",{key}")).collect();
        if heading != last_heading {
            text += &format!("device{heading}\n");
            last_heading = heading;
        }
        let values: String =
            fields.iter().map(|(_, value)| format!(",{}", printable(&value.replace(',', "")))).collect();
        text += &format!("{owner}{values}\n");
    }
    text
}
