//! Which code a driver accepts for a device.

use anygpu_binary::{Code, CudaCode, CudaVersion, fit};

#[test]
fn amd_prefers_the_processor_then_the_generic_target_then_spirv() {
    let amd = |name: &str| Code::Amd(name.parse().unwrap());
    let codes =
        [Code::SpirV, amd("gfx10-3-generic"), amd("gfx1030"), amd("gfx90a:xnack+"), amd("gfx90a"), amd("gfx90a")];
    for (device, chosen) in [("gfx1030", 2), ("gfx1031", 1), ("gfx908", 0), ("gfx90a:xnack+", 3), ("gfx90a:xnack-", 4)]
    {
        assert_eq!(fit::select_amd(&codes, &device.parse().unwrap()), Some(chosen), "{device}");
    }
    assert_eq!(fit::select_amd(&codes[2..], &"gfx1031".parse().unwrap()), None);
}

#[test]
fn nvidia_code_reaches_as_far_as_its_kind_allows() {
    let reach = |code: &str, cuda| {
        let (kind, suffix) = code.split_once('_').unwrap();
        let code = CudaCode::from_suffix(suffix, kind == "compute").unwrap();
        let devices = [75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121].into_iter();
        let fits = |number: &u32| fit::cuda_fits(code, format!("sm_{number}").parse().unwrap(), cuda);
        devices.filter(fits).collect::<Vec<_>>()
    };
    assert_eq!(reach("sm_80", None), [80, 86, 89]);
    assert_eq!(reach("sm_80", Some(CudaVersion(13, 2))), [80, 86, 87, 89]);
    assert_eq!(reach("sm_87", Some(CudaVersion(13, 2))), [87]);
    assert_eq!(reach("sm_101", None), [101, 110]);
    assert_eq!(reach("sm_100f", None), [100, 103]);
    assert_eq!(reach("sm_120a", None), [120]);
    assert_eq!(reach("compute_86", None), [86, 87, 89, 90, 100, 101, 103, 110, 120, 121]);
    assert_eq!(reach("compute_90a", None), [90]);
    assert_eq!(reach("compute_120f", None), [120, 121]);
}
