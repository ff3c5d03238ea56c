//! Seeded mutations of good input. `FUZZ_INPUTS` sets how many are tried.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use anygpu_device::{AmdCodeTarget, Error, Machine, PciAddress, Size, Target, visibility};
use anygpu_session::parse_duration;
use anygpu_session::{Fault, Guard};
use fastrand::Rng;

use crate::machine;
use crate::machine_files::SAMPLE;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    ",", ":", ".", "-", "+", " ", "=", "\"", "\n", "[", "]", "{", "0", "1", "9", "a", "f", "x", "G", "é", "İ", "\x1b", "\0",
    "\\u001b", "gfx", "sm_", "GPU-", "xnack+", "GiB", " 8GB", "255", "4294967296", "99999999999999999999",
];

fn for_mutations(samples: &[&str], check: impl Fn(&str)) {
    let rounds = std::env::var("FUZZ_INPUTS").map_or(1000, |rounds| rounds.parse().unwrap());
    let mut random = Rng::with_seed(1);
    for _ in 0..rounds {
        let mut text = random.choice(samples).unwrap().to_string();
        for _ in 0..random.usize(1..=3) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3));
            text.replace_range(start..end, if random.u8(..4) == 0 { "" } else { random.choice(PIECES).unwrap() });
        }
        check(&text);
    }
}

fn accepted<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().contains(['\x1b', '\0']), "{error:?}")).ok()
}

fn prints_as_it_reads<T: FromStr<Err = Error> + Display + PartialEq + Debug>(samples: &[&str]) {
    for_mutations(samples, |text| {
        if let Some(value) = accepted(text.parse::<T>()) {
            assert_eq!(value.to_string().parse(), Ok(value), "{text:?}");
        }
    });
}

fn survives_being_written(text: &str, read: Result<Machine, Error>) {
    if let Some(machine) = accepted(read) {
        assert_eq!(Machine::from_toml(&machine.to_toml()).as_ref(), Ok(&machine), "{text:?}");
        assert_eq!(Machine::resolve(&machine.to_line()).as_ref(), Ok(&machine), "{text:?}");
    }
}

#[test]
fn values_print_as_they_read() {
    prints_as_it_reads::<Target>(&["gfx942:sramecc+:xnack-", "gfx1100", "sm_86", "12.1"]);
    prints_as_it_reads::<AmdCodeTarget>(&["gfx90a:xnack-", "gfx10-3-generic"]);
    prints_as_it_reads::<PciAddress>(&["0000:c3:00.1"]);
    prints_as_it_reads::<Guard>(&["0.75", "80%"]);
    prints_as_it_reads::<Fault>(&["alloc=12", "peer-copy"]);
}

#[test]
fn amounts_stay_in_range() {
    for_mutations(&["16GiB", "1.5 GB", "30s", "1048576"], |text| {
        assert!(accepted(text.parse::<Size>()).is_none_or(|size| size.0 < 1 << 53), "{text:?}");
        assert!(
            accepted(parse_duration(text)).is_none_or(|time| !time.is_zero() && time.as_secs() < 1 << 32),
            "{text:?}"
        );
    });
}

#[test]
fn listed_machines_survive_being_written() {
    let samples = ["mi300x:2,780m", "gfx90a:xnack+:2", "Tesla V100-SXM2-16GB,sm_87"];
    for_mutations(&samples, |text| survives_being_written(text, Machine::from_list(text)));
}

#[test]
fn machine_files_survive_being_written() {
    for_mutations(&[SAMPLE], |text| survives_being_written(text, Machine::from_toml(text)));
    let line = Machine::from_toml(SAMPLE).unwrap().to_line();
    for_mutations(&[&line], |text| survives_being_written(text, Machine::resolve(text)));
}

#[test]
fn any_mask_leaves_each_device_either_visible_or_hidden() {
    let machine = machine("780m,mi300x:3,rtx4090:2");
    for_mutations(&["0,2,1", "10.3.0", "MIG-GPU-5b/1/0", &machine.devices[2].uuid_text()], |text| {
        for variable in [visibility::ROCR_MASK, visibility::HIP_MASK, visibility::CUDA_MASK, visibility::OVERRIDE] {
            let env = |name: &str| (name == variable).then(|| text.to_owned());
            let mut indices = Vec::new();
            for view in [visibility::hip(&machine, &env), visibility::cuda(&machine, &env)] {
                indices.extend(
                    view.visible.iter().map(|seen| seen.index).chain(view.hidden.iter().map(|gone| gone.index)),
                );
            }
            indices.sort_unstable();
            assert_eq!(indices, [0, 1, 2, 3, 4, 5], "{variable}={text:?}");
        }
    });
}
