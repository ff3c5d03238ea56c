//! Offload bundles, plain and compressed, and bare code objects in their place.

use crate::files::*;
use anygpu_binary::Bundle;

fn bundles() -> [Vec<u8>; 5] {
    [PLAIN.to_vec(), compressed_1(false), compressed_1(true), COMPRESSED_2.to_vec(), COMPRESSED_3.to_vec()]
}

#[test]
fn every_kind_of_bundle_gives_each_device_its_code() {
    for bytes in bundles() {
        let bundle = Bundle::parse(&bytes).unwrap();
        let chosen = |device: &str| {
            let entry = bundle.select(&device.parse().unwrap())?;
            Some(bundle.code_object(entry).unwrap().processor().to_owned())
        };
        assert_eq!(chosen("gfx1100").as_deref(), Some("gfx1100"));
        assert_eq!(chosen("gfx1151").as_deref(), Some("gfx11-generic"));
        assert_eq!(chosen("gfx90a:xnack-").as_deref(), Some("gfx90a"));
        assert_eq!(chosen("gfx90a:xnack+"), None);
        assert_eq!(chosen("gfx1030"), None);
    }
}

#[test]
fn an_image_without_a_length_is_never_read_past_its_end() {
    for bytes in bundles().into_iter().chain([CODE_OBJECT.to_vec()]) {
        assert_eq!(Bundle::parse_unsized(|length| &bytes[..length]).unwrap().bytes(), bytes);
    }
}

#[test]
fn a_bare_code_object_states_its_features() {
    let bundle = Bundle::parse(CODE_OBJECT).unwrap();
    assert_eq!(bundle.entries()[0].code.to_string(), "gfx942:sramecc+:xnack-");
    assert_eq!(bundle.extract(&bundle.entries()[0]).unwrap(), CODE_OBJECT);
}

#[test]
fn a_truncated_image_is_an_error() {
    for bytes in bundles().into_iter().chain([CODE_OBJECT.to_vec()]) {
        for length in (0..bytes.len()).rev().step_by(97) {
            assert!(Bundle::parse(&bytes[..length]).is_err(), "{length} of {} bytes", bytes.len());
        }
    }
}

#[test]
fn absurd_sizes_are_refused_by_name() {
    let refusal = |sample: &[u8], at: usize| {
        let mut bytes = sample.to_vec();
        bytes[at..at + 8].copy_from_slice(&(1_u64 << 40).to_le_bytes());
        Bundle::parse(&bytes).err().unwrap().to_string()
    };
    assert!(refusal(COMPRESSED_3, 16).starts_with("the decompressed size in bytes is 1099511627776, above the limit"));
    assert!(refusal(PLAIN, 24).starts_with("the number of entries"));
    assert!(refusal(PLAIN, 48).starts_with("the length of a bundle entry's name"));
}
