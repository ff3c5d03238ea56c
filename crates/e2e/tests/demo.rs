//! The README's example, from its committed bundle.

use std::path::Path;
use std::process::Command;

use anygpu_e2e::{Run, repository};

/// The program compares its picture with the host's, so this also fails if the bundle is older than the scene.
#[test]
fn the_ray_tracer_draws_the_hosts_picture_on_two_gpus() {
    let example = repository("examples/raytracer");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("raytracer");
    let compiled =
        Command::new("cc").arg(example.join("main.c")).args(["-O2", "-ldl", "-lm", "-o"]).arg(&program).status();
    assert!(compiled.unwrap().success());
    Run::on("mi300x,rx7900xtx")
        .program(program, [example.join("render.hipfb")])
        .succeeded()
        .printed("rows 0 to 19: AMD Instinct MI300X")
        .printed("rows 20 to 39: Radeon RX 7900 XTX")
        .printed("of 3200 pixels agree");
}
