use anygpu_device::Device;
use anygpu_device::catalogue::{self, Card};
use serde_json::{Value, json};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Also list the AMD and NVIDIA cards of which only the name and target are known
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let named = if args.all { catalogue::named_cards() } else { &[] };
    if args.json {
        let sourced = catalogue::cards().iter().map(|card| json!(card));
        let cards: Vec<Value> = sourced.chain(named.iter().map(|device| json!(device))).map(without_identity).collect();
        output::print_json(&cards)?;
        return Ok(0);
    }

    let heading = ["ID", "TARGET", "NAME", "MEMORY", "CUS", "WAVE", "ALIASES"].map(String::from).to_vec();
    let rows: Vec<_> =
        [heading].into_iter().chain(catalogue::cards().iter().map(row)).chain(named.iter().map(name_row)).collect();
    output::print(output::table(&rows))?;
    if !args.all {
        let more = catalogue::named_cards().len();
        output::print(format!(
            "\n--gpu also takes a target, such as gfx1036 or sm_86, and {more} more cards: see --all.\n"
        ))?;
    }
    Ok(0)
}

/// A card has no UUID or address until it is in a machine.
fn without_identity(mut card: Value) -> Value {
    if let Value::Object(keys) = &mut card {
        keys.retain(|key, _| key != "uuid" && key != "pci");
    }
    card
}

fn name_row(device: &Device) -> Vec<String> {
    vec![device.id.clone(), device.target.bare_name(), device.name.clone()]
}

fn row(Card { device, aliases, .. }: &Card) -> Vec<String> {
    let memory = format!(
        "{:.0} GiB{}",
        device.memory_bytes as f64 / f64::from(1 << 30),
        if device.integrated { " unified" } else { "" }
    );
    let properties = [memory, device.compute_units.to_string(), device.wave_size().to_string(), aliases.join(", ")];
    name_row(device).into_iter().chain(properties).collect()
}
