//! AMD's processors, against LLVM 22 and its AMDGPU guide.

use anygpu_device::{AmdCodeTarget, Device, Isa, Processor};

/// The low 12 bits of `e_flags` in what `llvm-mc -triple amdgcn-amd-amdhsa -mcpu=NAME -filetype=obj` writes.
/// Bit 8 says that the target has XNACK, and bit 10 SRAM ECC.
const FLAGS: &str = "
    600=020 601=021 602=03a 700=022 701=023 702=024 703=025 704=026 705=03b 801=128 802=029 803=02a 805=03c 810=12b
    900=12c 902=12d 904=12e 906=52f 908=530 909=131 90a=53f 90c=132 942=54c 950=54f 1010=133 1011=134 1012=135 1013=142
    1030=036 1031=037 1032=038 1033=039 1034=03e 1035=03d 1036=045 1100=041 1101=046 1102=047 1103=044 1150=043 1151=04a
    1152=055 1153=058 1200=048 1201=04e 1250=549 1251=55a
    9-generic=151 9-4-generic=55f 10-1-generic=152 10-3-generic=053 11-generic=054 12-generic=059";

#[test]
fn numbers_and_features_are_llvms() {
    for (name, flags) in FLAGS.split_whitespace().map(|row| row.split_once('=').unwrap()) {
        let (name, flags) = (format!("gfx{name}"), u16::from_str_radix(flags, 16).unwrap());
        assert_eq!(Isa::from_elf_mach(flags as u8).unwrap().to_string(), name);
        for (feature, bit) in [("xnack", 8), ("sramecc", 10)] {
            let id = format!("{name}:{feature}+").parse().and_then(AmdCodeTarget::checked);
            // Clang refuses a target ID that names a feature which is always on.
            assert_eq!(id.is_ok(), flags >> bit & 1 == 1 && !name.starts_with("gfx125"), "{name}:{feature}");
        }
    }
}

#[test]
fn generic_targets_have_the_guides_members() {
    for (name, members) in [
        ("gfx9-generic", "900 902 904 906 909 90c"),
        ("gfx9-4-generic", "942 950"),
        ("gfx10-1-generic", "1010 1011 1012 1013"),
        ("gfx10-3-generic", "1030 1031 1032 1033 1034 1035 1036"),
        ("gfx11-generic", "1100 1101 1102 1103 1150 1151 1152 1153"),
        ("gfx12-generic", "1200 1201"),
    ] {
        let Ok(Isa::Generic(generic)) = name.parse() else { panic!("{name} is a generic target") };
        assert_eq!(numbers(generic.members()), members);
    }
}

#[test]
fn the_apus_are_the_guides() {
    let apus = "700 703 705 801 810 902 909 90c 1013 1033 1035 1036 1103 1150 1151 1152 1153";
    assert_eq!(numbers(Processor::known().filter(|processor| processor.is_apu())), apus);
}

fn numbers(processors: impl Iterator<Item = Processor>) -> String {
    Vec::from_iter(processors.map(|processor| processor.to_string().replace("gfx", ""))).join(" ")
}

/// The limit that `llc` names when a kernel asks for more.
#[test]
fn a_block_may_have_the_shared_memory_that_llvm_allows() {
    for (name, bytes) in
        [("gfx600", 32768), ("gfx942", 65536), ("gfx950", 163840), ("gfx1201", 65536), ("gfx1250", 327680)]
    {
        assert_eq!(Device::named(name).unwrap().shared_memory_bytes, bytes, "{name}");
    }
}

#[test]
fn sysfs_writes_versions_in_decimal() {
    assert_eq!(Processor::from_kfd_version(90010).unwrap().to_string(), "gfx90a");
    assert_eq!(Processor::from_kfd_version(0), None);
}
