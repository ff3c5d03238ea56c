//! Settings, reports and traces.

use std::time::{Duration, SystemTime};

use anygpu_device::Machine;
use anygpu_session::parse_duration;
use anygpu_session::report::{Reporter, Summary};
use anygpu_session::trace::{Span, Trace};
use anygpu_session::{Fault, Guard, Settings};

#[test]
fn reports_add_up_without_any_closing_step() {
    let folder = tempfile::tempdir().unwrap();
    // SAFETY: nothing truncates the test's files.
    let map = |file: &_| Ok(Box::new(unsafe { memmap2::MmapMut::map_mut(file) }?) as _);
    let [first, second] = [(); 2].map(|()| Reporter::open(folder.path(), map).unwrap());
    drop(first.kernel("a kernel with a long name\nand a line break"));
    drop(first.kernel("short"));
    let _running = second.kernel("spin");
    [&first, &first, &second].iter().for_each(|reporter| reporter.unimplemented("hipCreateTextureObject"));

    let summary = Summary::read(folder.path()).unwrap();
    assert_eq!((summary.kernels, summary.running), (3, vec![(std::process::id(), "spin".to_owned())]));
    assert_eq!(Vec::from_iter(summary.unimplemented), ["hipCreateTextureObject"]);
}

#[test]
fn a_trace_from_two_writers_is_json() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let owner = Trace::create(&path).unwrap();
    let (start, duration) = (SystemTime::UNIX_EPOCH + Duration::from_secs(2), Duration::from_millis(3));
    let span = Span { name: "f<\"x\">", category: "kernel", track: 7, start, duration, details: &[] };
    Trace::open(&path).unwrap().span(&span);
    owner.finish().unwrap();

    let events: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(
        (&events[0]["name"], &events[0]["ts"], &events[0]["dur"]),
        (&span.name.into(), &2_000_000.into(), &3000.into())
    );
}

#[test]
fn options_read_as_people_write_them() {
    assert_eq!(
        ["2", "1.5 s", "250ms", "2m"].map(|text| parse_duration(text).unwrap().as_millis()),
        [2000, 1500, 250, 120_000]
    );
    assert!(["0", "-1s", "nan", "1e99", "soon", ""].iter().all(|text| parse_duration(text).is_err()));
    assert_eq!(["0.5", "50%"].map(|text| text.parse().ok()), [Some(Guard::Fraction(0.5)); 2]);
    assert!(["0", "1.1", "NaN", "80"].iter().all(|text| text.parse::<Guard>().is_err()));
    assert_eq!(
        ["alloc=3", "launch"].map(|text| text.parse().ok()),
        [Some(Fault::Allocation(3)), Some(Fault::Launch(1))]
    );
    assert!(["alloc=0", "peer-copy=1", "disk"].iter().all(|text| text.parse::<Fault>().is_err()));
}

#[test]
fn the_guard_limits_each_device_by_its_class() {
    let mut machine = Machine::resolve("rx7900xtx,strix-halo").unwrap();
    machine.set_memory("1000MiB".parse().unwrap()).unwrap();
    let limits = |guard| {
        let settings = Settings { guard, ..Settings::default() };
        Vec::from_iter(machine.devices.iter().map(|device| settings.allocation_limit(&machine, device) >> 20))
    };
    assert_eq!(limits(None), [1000, 1000]);
    assert_eq!(limits(Some(Guard::Default)), [900, 800]);
    assert_eq!(limits(Some(Guard::Fraction(0.25))), [250, 250]);
}
