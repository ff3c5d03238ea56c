//! `anygpu gpus`: lists the catalogue.

use anygpu_device::Property;
use anygpu_device::catalogue::{self, Card};
use serde_json::{Value, json};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Also list the many less common cards
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let cards: Vec<_> = if args.all { catalogue::all_cards().collect() } else { catalogue::cards().iter().collect() };
    if args.json {
        output::print_json(&cards.into_iter().map(to_json).collect::<Vec<_>>())?;
        return Ok(0);
    }

    let (amd, nvidia): (Vec<_>, _) = cards.iter().partition(|card| card.device.target.amd().is_some());
    let heading = ["ID", "TARGET", "NAME", "MEMORY", "CUS", "WAVE", "ALIASES"];
    let mut text = table(&heading, &amd) + "\nNVIDIA, for `doctor` and `info`:\n" + &table(&heading[..3], &nvidia);
    if !args.all {
        let more = catalogue::all_cards().count() - cards.len();
        text += &format!("\n--gpu also takes a target, such as gfx1036 or sm_86, and {more} more cards: see --all.\n");
    }
    output::print(text)?;
    Ok(0)
}

fn to_json(card: &Card) -> Value {
    let mut value = json!(card);
    value["wave_size"] = json!(card.device.wave_size());
    // A card has neither until it is in a machine.
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|key, _| key != "uuid" && key != "pci");
    }
    value
}

fn table(heading: &[&str], cards: &[&Card]) -> String {
    let mut rows = vec![heading.iter().map(ToString::to_string).collect()];
    for Card { device, aliases, .. } in cards {
        let mut row = vec![device.id.clone(), device.target.bare_name(), device.name.clone()];
        if !device.is_default(Property::Memory) {
            let gib = device.memory_bytes as f64 / f64::from(1 << 30);
            let memory = format!("{gib:.0} GiB{}", if device.integrated { " unified" } else { "" });
            row.extend([memory, device.compute_units.to_string(), device.wave_size().to_string(), aliases.join(", ")]);
        }
        rows.push(row);
    }
    output::table(&rows)
}
