//! `amd-smi`.

use std::fmt::Display;

use anygpu_device::printable;
use anygpu_sysfs::{AMD, DEGREES_CELSIUS, DRIVER_VERSION, Gpu, PCIE_LANES, User, VENDOR_NAME, WATTS};
use serde_json::{Value, json};

use super::{Chosen, Result, choose, hex, options, refuse};

const HELP: &str = "\
usage: amd-smi list|process|version [-g GPU...] [--json]
       amd-smi static [--asic] [--bus] [--driver] [--board] [--vram] [-g GPU...] [--json]
       amd-smi metric [--usage] [--power] [--temperature] [--mem-usage] [-g GPU...] [--json]
This is anygpu's amd-smi, which describes the virtual GPUs.
";

enum Field {
    Plain(Value),
    /// A number and its unit.
    Measure(u64, &'static str),
    Group(Fields),
    List(Vec<Fields>),
}

type Fields = Vec<(&'static str, Field)>;
/// A part of a command's answer: its key, its short option, and how it is made. The long option is the key.
type Part = (&'static str, &'static str, fn(Gpu) -> Result<Fields>);

const STATIC: &[Part] =
    &[("asic", "-a", asic), ("bus", "-b", bus), ("driver", "-d", driver), ("board", "-B", board), ("vram", "-v", vram)];
const METRIC: &[Part] =
    &[("usage", "-u", usage), ("power", "-p", power), ("temperature", "-t", temperature), ("mem_usage", "-m", memory)];

pub fn answer(all: Chosen, arguments: &[String]) -> Result<String> {
    let (command, rest) = match arguments.split_first() {
        Some((command, rest)) if !command.starts_with('-') => (command.as_str(), rest),
        _ => ("list", arguments),
    };
    let parts = match command {
        "static" => STATIC,
        "metric" => METRIC,
        "list" | "process" | "version" => &[],
        _ => return Err(refuse("amd-smi", command)),
    };
    let mut gpus = all.clone();
    let mut asked = Vec::new();
    let mut is_json = false;
    for (option, words) in options(rest) {
        let part =
            parts.iter().find(|(key, short, _)| option == *short || option == format!("--{key}").replace('_', "-"));
        match option {
            "-h" | "--help" => return Ok(HELP.into()),
            "-g" | "--gpu" => gpus = choose(&all, words)?,
            "--json" => is_json = true,
            _ => asked.push(part.ok_or_else(|| refuse("amd-smi", option))?.0),
        }
    }
    if command == "version" {
        return Ok(version(is_json));
    }

    let mut answers = Vec::new();
    for (number, gpu) in gpus {
        let mut fields = match command {
            "list" => identity(gpu),
            "process" => vec![("process_list", processes(gpu)?)],
            _ => Vec::new(),
        };
        for (key, _, make) in parts.iter().filter(|(key, ..)| asked.is_empty() || asked.contains(key)) {
            fields.push((key, Field::Group(make(gpu)?)));
        }
        answers.push((number, fields));
    }
    if !is_json {
        return Ok(answers.iter().map(|(number, fields)| format!("GPU: {number}\n{}\n", as_text(fields, 1))).collect());
    }
    let with_number = |(number, fields): &(usize, Fields)| {
        let mut object = as_json(fields);
        object["gpu"] = json!(number);
        object
    };
    let list: Value = answers.iter().map(with_number).collect();
    Ok(format!("{:#}\n", if parts.is_empty() { list } else { json!({"gpu_data": list}) }))
}

fn version(is_json: bool) -> String {
    let version = concat!("anygpu ", env!("CARGO_PKG_VERSION"));
    if is_json {
        let fields =
            json!({"tool": "AMDSMI Tool", "version": version, "rocm_version": "N/A", "amdgpu_version": DRIVER_VERSION});
        return format!("{:#}\n", json!([fields]));
    }
    format!("AMDSMI Tool: {version} | ROCm version: N/A | amdgpu version: {DRIVER_VERSION}\n")
}

fn text(value: impl Display) -> Field {
    Field::Plain(value.to_string().into())
}

fn number(value: impl Into<u64>) -> Field {
    Field::Plain(value.into().into())
}

fn megabytes(bytes: u64) -> Field {
    Field::Measure(bytes >> 20, "MB")
}

fn identity(gpu: Gpu) -> Fields {
    vec![
        ("bdf", text(gpu.device.pci)),
        ("uuid", text(gpu.smi_uuid())),
        ("kfd_id", number(gpu.gpu_id())),
        ("node_id", number(gpu.node())),
        ("partition_id", number(0_u32)),
    ]
}

fn asic(gpu: Gpu) -> Result<Fields> {
    Ok(vec![
        ("market_name", text(&gpu.device.name)),
        ("vendor_id", text(hex(AMD))),
        ("vendor_name", text(VENDOR_NAME.replace(',', ""))),
        ("subvendor_id", text(hex(AMD))),
        ("device_id", text(hex(gpu.device.pci_device_id))),
        ("subsystem_id", text(hex(gpu.device.pci_device_id))),
        ("rev_id", text("0x00")),
        ("asic_serial", text(gpu.unique_id().map_or("N/A".into(), |id| format!("0x{id:016X}")))),
        ("oam_id", text("N/A")),
        ("num_compute_units", number(gpu.device.compute_units)),
        ("target_graphics_version", text(gpu.target.processor)),
    ])
}

fn bus(gpu: Gpu) -> Result<Fields> {
    Ok(vec![
        ("bdf", text(gpu.device.pci)),
        ("max_pcie_width", number(PCIE_LANES)),
        ("max_pcie_speed", Field::Measure(gpu.pcie_gigatransfers().into(), "GT/s")),
        ("pcie_interface_version", text(format!("Gen {}", gpu.pcie_generation()))),
        ("slot_type", text("PCIE")),
    ])
}

fn driver(_: Gpu) -> Result<Fields> {
    Ok(vec![("name", text("amdgpu")), ("version", text(DRIVER_VERSION))])
}

fn board(gpu: Gpu) -> Result<Fields> {
    Ok(vec![("product_name", text(&gpu.device.name)), ("manufacturer_name", text(VENDOR_NAME))])
}

fn vram(gpu: Gpu) -> Result<Fields> {
    Ok(vec![("size", megabytes(gpu.memory_total().vram)), ("bit_width", number(gpu.device.memory_bus_bits))])
}

fn usage(gpu: Gpu) -> Result<Fields> {
    let busy = gpu.busy_percent()?.into();
    let percents = [("gfx_activity", busy), ("umc_activity", busy), ("mm_activity", 0)];
    Ok(percents.map(|(key, percent)| (key, Field::Measure(percent, "%"))).into())
}

fn power(_: Gpu) -> Result<Fields> {
    Ok(vec![("socket_power", Field::Measure(WATTS.into(), "W"))])
}

fn temperature(_: Gpu) -> Result<Fields> {
    Ok(["edge", "hotspot", "mem"].map(|sensor| (sensor, Field::Measure(DEGREES_CELSIUS.into(), "C"))).into())
}

fn memory(gpu: Gpu) -> Result<Fields> {
    let total = gpu.memory_total();
    let used = gpu.memory_used()?;
    let kinds = [
        (["total_vram", "used_vram", "free_vram"], total.vram, used.vram),
        (["total_visible_vram", "used_visible_vram", "free_visible_vram"], total.vram, used.vram),
        (["total_gtt", "used_gtt", "free_gtt"], total.gtt, used.gtt),
    ];
    let three = |(keys, total, used): ([_; 3], u64, u64)| {
        let (total, used) = (total >> 20, used >> 20);
        keys.into_iter().zip([total, used, total - used].map(|amount| Field::Measure(amount, "MB")))
    };
    Ok(kinds.into_iter().flat_map(three).collect())
}

fn processes(gpu: Gpu) -> Result<Field> {
    let describe = |user: User| {
        let bytes = |count| Field::Measure(count, "B");
        Field::Group(vec![
            ("name", text(user.name())),
            ("pid", number(user.process)),
            (
                "memory_usage",
                Field::Group(vec![("gtt_mem", bytes(user.memory.gtt)), ("vram_mem", bytes(user.memory.vram))]),
            ),
            ("mem_usage", bytes(user.bytes())),
        ])
    };
    let mut all: Vec<_> = gpu.users()?.into_iter().map(describe).collect();
    if all.is_empty() {
        all.push(text("No running processes detected"));
    }
    Ok(Field::List(all.into_iter().map(|process| vec![("process_info", process)]).collect()))
}

fn as_json(fields: &Fields) -> Value {
    let convert = |field: &Field| match field {
        Field::Plain(value) => value.clone(),
        Field::Measure(value, unit) => json!({"value": value, "unit": unit}),
        Field::Group(members) => as_json(members),
        Field::List(items) => items.iter().map(as_json).collect(),
    };
    fields.iter().map(|(key, field)| (*key, convert(field))).collect()
}

fn as_text(fields: &Fields, depth: usize) -> String {
    let lines = |(key, field): &(&str, Field)| {
        let start = format!("{}{}:", "    ".repeat(depth), key.to_uppercase());
        match field {
            Field::Plain(Value::String(text)) => format!("{start} {}\n", printable(text)),
            Field::Plain(value) => format!("{start} {value}\n"),
            Field::Measure(value, "C") => format!("{start} {value} °C\n"),
            Field::Measure(value, unit) => format!("{start} {value} {unit}\n"),
            Field::Group(members) => format!("{start}\n{}", as_text(members, depth + 1)),
            Field::List(items) => items.iter().map(|item| as_text(item, depth)).collect(),
        }
    };
    fields.iter().map(lines).collect()
}
