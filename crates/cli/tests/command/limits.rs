//! Input that is past a limit is refused by name, within a gigabyte of memory.

use std::fs::File;

use crate::Sandbox;

#[track_caller]
fn assert_refused(sandbox: &Sandbox, arguments: &str, cause: &str) {
    sandbox.fails(&format!("ulimit -v 1000000 && anygpu {arguments}"), 2, cause);
}

#[test]
fn machines() {
    let sandbox = Sandbox::new();
    assert_refused(&sandbox, "info --gpu mi300x:4000000000", "at most 128");
    assert_refused(&sandbox, "info --gpu /dev/zero", "at most 1 MiB");
}

#[test]
#[cfg(can_run)]
fn a_machine_too_large_for_the_environment() {
    let sandbox = Sandbox::new();
    // No three of these are linked alike, so each pair takes a table.
    let pairs =
        (0..64).flat_map(|a| (64..128).map(move |b| format!("[[link]]\nbetween = [{a}, {b}]\nkind = 'none'\n")));
    sandbox.write("m.toml", "[[device]]\ngpu = 'mi300x'\ncount = 128\n".to_owned() + &pairs.collect::<String>());
    assert_refused(&sandbox, "run --gpu m.toml true", "a variable holds 127 KiB");
}

#[test]
fn files_and_what_they_unpack_to() {
    let sandbox = Sandbox::new();
    File::options().write(true).open(sandbox.write("huge.so", b"\x7fELF")).unwrap().set_len(65 << 30).unwrap();
    // Version 3 of a compressed bundle: its own size, the size inside, and a hash.
    let sizes = [64_u64, 1 << 40, 0].map(u64::to_le_bytes).concat();
    sandbox.write("bomb.hipfb", [&b"CCOB\x03\0\x01\0"[..], &sizes, &[0; 32]].concat());
    for command in ["doctor"].into_iter().chain(cfg!(can_run).then_some("translate")) {
        for (file, cause) in [
            ("huge.so", "the size of a file"),
            ("bomb.hipfb", "the decompressed size"),
            ("/dev/zero", "not a regular file"),
        ] {
            assert_refused(&sandbox, &format!("{command} --gpu mi300x {file}"), cause);
        }
    }
}
