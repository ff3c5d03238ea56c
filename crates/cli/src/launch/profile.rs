//! The table of `--profile`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anygpu_device::printable;
use anygpu_session::costs::Cost;

use crate::output::{counted, table};

const HEADINGS: [&str; 8] = ["time", "share", "launches", "each", "tier", "translation", "helpers", "kernel"];
/// The other kernels share a row.
const MOST_ROWS: usize = 25;
/// Templates make names of thousands of characters.
const LONGEST_NAME: usize = 120;
/// Fewer say too little of a share.
const FEWEST_SAMPLES: u64 = 10;

pub fn describe(costs: &BTreeMap<String, Cost>) -> String {
    let total = sum(costs.values());
    if total.launches == 0 {
        return "--profile: no kernel ran to its end".to_owned();
    }
    let mut kernels: Vec<_> = costs.iter().collect();
    kernels.sort_by_key(|(_, cost)| Reverse(cost.running_nanos));
    let (longest, others) = kernels.split_at(kernels.len().min(MOST_ROWS));
    let mut rows = vec![HEADINGS.map(String::from).to_vec()];
    rows.extend(longest.iter().map(|(name, cost)| row(shortened(name), cost, &total)));
    if !others.is_empty() {
        let name = format!("({}; --summary has all)", counted(others.len() as u64, "other"));
        rows.push(row(name, &sum(others.iter().map(|(_, cost)| *cost)), &total));
    }
    let lines: String = table(&rows).lines().map(|line| format!("\n  {line}")).collect();
    let (running, translating) = (duration(total.running_nanos), duration(total.translating_nanos));
    format!("--profile: kernels ran for {running}, and translating them took {translating}{lines}")
}

fn sum<'a>(costs: impl Iterator<Item = &'a Cost>) -> Cost {
    let mut total = Cost::default();
    for &cost in costs {
        total += cost;
    }
    total
}

fn row(name: String, cost: &Cost, total: &Cost) -> Vec<String> {
    let compiled_samples = cost.compiled_samples + cost.helper_samples;
    let helpers = (compiled_samples >= FEWEST_SAMPLES).then(|| percent(cost.helper_samples, compiled_samples));
    vec![
        duration(cost.running_nanos),
        percent(cost.running_nanos, total.running_nanos),
        cost.launches.to_string(),
        duration(cost.running_nanos / cost.launches.max(1)),
        tier(cost),
        duration(cost.translating_nanos),
        helpers.unwrap_or("-".to_owned()),
        name,
    ]
}

fn tier(cost: &Cost) -> String {
    let samples = cost.interpreter_samples + cost.compiled_samples + cost.helper_samples;
    match (cost.interpreted_launches, cost.compiled_launches) {
        (0, 0) if cost.card_launches > 0 => "card".to_owned(),
        (0, 0) => "-".to_owned(),
        (_, 0) => "interpreted".to_owned(),
        (0, _) => "compiled".to_owned(),
        _ if samples < FEWEST_SAMPLES => "both".to_owned(),
        _ => format!("{} interpreted", percent(cost.interpreter_samples, samples)),
    }
}

fn shortened(name: &str) -> String {
    let name = printable(name);
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.into_owned(),
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn duration(nanos: u64) -> String {
    match nanos {
        ..1_000_000 => format!("{} µs", nanos / 1000),
        1_000_000..1_000_000_000 => format!("{:.1} ms", nanos as f64 / 1e6),
        _ => format!("{:.2} s", nanos as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_come_first_and_the_rest_share_a_row() {
        let brief = Cost { launches: 1, card_launches: 1, running_nanos: 1_000_000, ..Cost::default() };
        let mut costs: BTreeMap<_, _> = (0..30).map(|number| (format!("brief{number}"), brief)).collect();
        let slow = Cost {
            launches: 3,
            interpreted_launches: 1,
            compiled_launches: 3,
            running_nanos: 90_000_000,
            translating_nanos: 2_500_000_000,
            interpreter_samples: 10,
            compiled_samples: 30,
            helper_samples: 10,
            ..Cost::default()
        };
        costs.insert("slow".repeat(100), slow);
        let text = describe(&costs);
        let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(lines[0], "--profile: kernels ran for 120.0 ms, and translating them took 2.50 s");
        assert_eq!(lines[2], format!("90.0 ms 75% 3 30.0 ms 20% interpreted 2.50 s 25% {}...", "slow".repeat(30)));
        assert_eq!(lines[2 + MOST_ROWS..], ["6.0 ms 5% 6 1.0 ms card 0 µs - (6 others; --summary has all)"]);
    }
}
