//! Names compiled code for `perf`, which looks for such names in one fixed place.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;

/// The program may have a compiler of its own that writes there too. A failure costs only the name.
pub fn add(code: Range<u64>, name: &str) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = File::options().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path);
    let line = format!("{:x} {:x} {name}\n", code.start, code.end - code.start);
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
