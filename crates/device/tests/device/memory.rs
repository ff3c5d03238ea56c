//! Memory classes and budgets.

use anygpu_device::Os;
use anygpu_device::memory::MemoryClass::{Discrete, Unified};
use anygpu_device::memory::{Policy, Pool, classify};

const GIB: u64 = 1 << 30;
const APU: Pool = Pool { class: Unified, bytes: 128 * GIB, os: Os::Linux, host_bytes: None };
const RESERVE: Policy = Policy { fraction: None, reserve_bytes: Some(16 * GIB) };

#[test]
fn the_flag_outranks_the_target_and_the_target_the_name() {
    for (integrated, arch, name, class) in [
        (true, "gfx942", "", Unified),
        (false, "gfx942", "", Discrete),
        (false, "GFX1152:xnack-", "", Unified),
        (false, "gfx1100", "Radeon 890M", Discrete),
        (false, " ", "AMD RADEON 8065S", Unified),
        (false, "", "Radeon 780M Graphics", Unified),
        (false, "", "Radeon RX 6780M", Discrete),
        (false, "", "GeForce 840M", Discrete),
        (false, "", "", Discrete),
    ] {
        assert_eq!(classify(integrated, arch, name), class, "{arch} {name}");
    }
}

#[test]
fn default_fractions_depend_on_class_and_system() {
    let pools = [APU, Pool { os: Os::Windows, ..APU }, Pool { class: Discrete, ..APU }];
    let budgets = pools.map(|pool| pool.budget(Policy::default()));
    assert_eq!(budgets.each_ref().map(|budget| budget.fraction), [0.80, 1.0, 0.90]);
    assert!(budgets[1].hint.unwrap().contains("Variable Graphics Memory"));
}

#[test]
fn a_reserve_caps_what_is_held_back() {
    let budget = APU.budget(RESERVE);
    assert_eq!((budget.bytes, budget.fraction), (112 * GIB, 0.875));
    let half = Pool { bytes: 62 * GIB, host_bytes: Some(125 * GIB), ..APU }.budget(RESERVE);
    assert_eq!(half.fraction, 0.80);
    assert!(half.hint.unwrap().contains("ttm.pages_limit"));
}

#[test]
fn a_pool_that_claims_more_than_the_machine_has_is_not_believed() {
    let pool = Pool { bytes: 132 * GIB, host_bytes: Some(128 * GIB), ..APU };
    assert_eq!(pool.budget(RESERVE).bytes, 112 * GIB);
    assert_eq!(pool.budget(Policy { fraction: Some(1.0), reserve_bytes: None }).bytes, 128 * GIB);
}
