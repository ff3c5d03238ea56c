//! Reading the real machine, and saying why a GPU cannot be used.

use crate::world::*;
use anygpu_device::{LinkKind, Machine};
use anygpu_doctor::Verdict::*;
use std::fs;

#[track_caller]
fn assert_unusable(world: &World, cause: &str, fix: &str) {
    let report = world.code("gfx1100 sm_90");
    assert!(!report.ok && report.devices.is_empty());
    assert_says(&report, cause);
    assert_says(&report, fix);
    assert_eq!(report.to_string().contains("no GPU:"), cause.starts_with("no GPU:"));
}

#[test]
fn no_gpu_is_said_only_of_an_empty_bus() {
    assert_unusable(&World::new(), "no GPU: the PCI bus shows none", "--gpu");
    for (vendor, driver, cause, fix) in [
        ("0x1002", None, "has no driver loaded", "modprobe amdgpu"),
        ("0x1002", Some("vfio-pci"), "held by the vfio-pci driver", "amdgpu"),
        ("0x1002", Some("amdgpu"), "not the compute part", "dmesg"),
        ("0x10de", Some("nouveau"), "held by the nouveau driver", "modprobe nvidia"),
        ("0x10de", Some("nvidia"), "libnvidia-ml.so.1 cannot be loaded", "reboot"),
    ] {
        let world = World::new();
        world.pci("0000:03:00.0", vendor, driver);
        assert_unusable(&world, cause, fix);
    }
    let world = World::new();
    world.write("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2");
    assert_unusable(&world, "WSL2", "Windows driver");
}

#[test]
fn device_files_that_are_missing_or_closed() {
    for node in ["dev/kfd", "dev/dri/renderD128"] {
        let world = World::with_amd(&["rx7900xtx"]);
        fs::remove_file(world.path(node)).unwrap();
        assert_unusable(&world, &format!("/{node} is missing"), "udevadm");
        let marker = world.write(".dockerenv", "");
        assert_unusable(&world, &format!("/{node} is missing"), "--device=/dev/kfd");
        // Not even root can open a folder for writing.
        fs::create_dir(world.path(node)).unwrap();
        assert_unusable(&world, &format!("/{node} cannot be opened"), "--group-add");
        fs::remove_file(marker).unwrap();
        assert_unusable(&world, &format!("/{node} cannot be opened"), "usermod -aG render");
    }
}

#[test]
fn a_capture_reads_back_as_the_same_machine() {
    let world = World::with_amd(&["mi300x", "mi300x", "mi300a", "780m"]);
    world.ram(128 * GIB, GIB, GIB);
    world.link(1, 2, 11);
    world.write("sys/class/drm/renderD131/device/revision", "0xc4\n");
    world.write("usr/share/libdrm/amdgpu.ids", "15BF,\tC3,\tAMD Radeon 760M\n15BF,\tC4,\tAMD Radeon 780M\n");
    let machine = world.probe().machine;
    assert_eq!(Machine::from_toml(&machine.to_toml()).unwrap(), machine);
    let facts = |index: usize| {
        let device = &machine.devices[index];
        format!("{} {} {} {} {}", device.name, device.target, device.compute_units, device.pci, device.memory_class())
    };
    assert_eq!(facts(1), "AMD Instinct MI300X gfx942:sramecc+:xnack- 304 0000:c2:00.0 discrete");
    assert_eq!(facts(2), "AMD Instinct MI300A gfx942:sramecc+:xnack- 228 0000:c3:00.0 unified");
    assert_eq!(facts(3), "AMD Radeon 780M gfx1103 12 0000:c4:00.0 unified");
    assert_eq!((machine.link(0, 1).unwrap().kind, machine.link(0, 2)), (LinkKind::Xgmi, None));
}

#[test]
fn an_override_for_one_gpu_goes_by_its_node() {
    let mut world = World::new();
    world.cpu_nodes = 9;
    ["rx7900xtx", "gfx1031"].into_iter().for_each(|gpu| world.add_amd(gpu, None));
    assert_says(&world.code("gfx1030 gfx1100"), "export HSA_OVERRIDE_GFX_VERSION_10=10.3.0");
    let world = world.set("HSA_OVERRIDE_GFX_VERSION_10", "10.3.0");
    assert_eq!(verdicts(&world.code("gfx1030 gfx1100")), [RunsNatively, RunsByOverride]);
}

#[test]
fn a_bad_override_is_named() {
    let world = |version| World::with_amd(&["rx7900xtx"]).set("HSA_OVERRIDE_GFX_VERSION", version);
    assert_unusable(&world("11.0"), "is not of the form", "unset HSA_OVERRIDE_GFX_VERSION");
    assert_unusable(&world("11.9.9"), "names no known processor", "unset HSA_OVERRIDE_GFX_VERSION");
}

#[test]
fn under_run_the_virtual_machine_is_examined() {
    assert_eq!(verdicts(&World::new().set("ANYGPU_MACHINE", "mi300x:2").code("gfx942")), [RunsNatively; 2]);
}
