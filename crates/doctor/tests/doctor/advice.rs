//! The fixes for torch and for old drivers.

use crate::world::*;
use anygpu_doctor::Verdict::*;

fn with_torch_2_11(world: World) -> World {
    let code = library(&["sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"]);
    world.install("torch", "2.11.0", &torch("2.11.0+cu130", "'13.0'", "None", Some(code)));
    world
}

#[track_caller]
fn assert_told(world: &World, packages: &str, variant: &str) {
    let line = format!("pip install {packages} --index-url https://download.pytorch.org/whl/{variant}");
    assert_eq!(commands(&world.paths(&["site"]).devices[0].fixes), [line]);
}

#[test]
fn the_pip_line_replaces_torch_and_its_companions() {
    let world = with_torch_2_11(World::named("Tesla V100"));
    assert_told(&world, "torch==2.11.0+cu126", "cu126");
    world.install("torchvision", "0.26.0", &[]);
    world.install("torchaudio", "2.11.0+cu130", &[]);
    assert_told(&world, "torch==2.11.0+cu126 torchvision==0.26.0+cu126 torchaudio==2.11.0+cu126", "cu126");
}

#[test]
fn another_release_or_vendor_is_named_where_needed() {
    let world = with_torch_2_11(World::named("Tesla K80"));
    world.install("torchvision", "0.26.0", &[]);
    assert_told(&world, "torch==2.7.0+cu118 torchvision==0.22.0+cu118", "cu118");
    assert_told(&with_torch_2_11(World::named("rx7900xtx")), "torch==2.11.0+rocm7.2", "rocm7.2");
    assert_says(&with_torch_2_11(World::named("Jetson Nano")).paths(&["site"]), "build it from source");
}

#[test]
fn a_cpu_only_torch_does_not_run() {
    let world = World::named("rtx4090");
    world.install("torch", "2.11.0", &torch("2.11.0+cpu", "None", "None", None));
    assert!(!world.paths(&["site"]).ok);
    assert_told(&world, "torch==2.11.0+cu130", "cu130");
}

#[test]
fn an_old_driver_is_told_both_ways_out() {
    let world = with_torch_2_11(World::with_nvidia("rtx4090", "570.124.06"));
    assert_says(&world.paths(&["site"]), "fix: install NVIDIA driver 580 or later");
    assert_told(&world, "torch==2.11.0+cu128", "cu128");
}

#[test]
fn ptx_needs_its_toolkits_driver_and_machine_code_only_its_major() {
    for (driver, with_ptx) in [("535.104.05", DoesNotRun), ("570.26", RunsAfterPtxCompile)] {
        let world = World::with_nvidia("h100", driver);
        world.write("ptx.so", library(&["sm_80 compute_80"]));
        world.write("both.so", library(&["sm_90 compute_90"]));
        assert_eq!(verdicts(&world.paths(&["ptx.so"])), [with_ptx]);
        assert_eq!(verdicts(&world.paths(&["both.so"])), [RunsNatively]);
    }
}

/// NVIDIA's release notes: 10.2 needs 440.33, and every 11.x runs on 450.80.02.
#[test]
fn before_cuda_11_machine_code_needs_its_toolkits_driver_too() {
    for (cuda, driver, verdict) in
        [("10.2", "418.39", DoesNotRun), ("10.2", "440.33", RunsNatively), ("11.8", "450.80.02", RunsNatively)]
    {
        let mut world = World::with_nvidia("Tesla V100", driver);
        world.request.cuda = Some(cuda.into());
        assert_eq!(verdicts(&world.code("sm_70")), [verdict], "{cuda} on {driver}");
    }
}

#[test]
fn windows_is_given_a_command_of_its_own_shell() {
    let mut world = World::new().set("HIP_VISIBLE_DEVICES", "3");
    world.request.gpu =
        Some(world.write("pc.toml", "os = 'windows'\n[[device]]\ngpu = 'gfx1100'").display().to_string());
    assert_says(&world.code("gfx1100"), "\n    set HIP_VISIBLE_DEVICES=\n");
}

#[test]
fn without_torch_the_newest_build_for_card_and_driver_is_named() {
    for (gpu, driver, wheel) in [("GeForce GTX 1060", "580.65", "2.14.0+cu126"), ("rtx4090", "595.45", "2.16.0+cu132")]
    {
        let world = World::with_nvidia(gpu, driver);
        world.install("numpy", "2.3.0", &[]);
        assert!(world.paths(&["site"]).ok);
        assert_told(&world, &format!("torch=={wheel}"), &wheel[7..]);
    }
}

#[test]
fn a_build_for_the_card_is_not_replaced_for_the_igpu() {
    let report = with_torch_2_11(World::named("780m,rtx4090")).paths(&["site"]);
    assert_eq!(verdicts(&report), [DoesNotRun, RunsNatively]);
    assert_eq!(commands(&report.devices[0].fixes), ["export ROCR_VISIBLE_DEVICES=-1"]);
}
