//! `anygpu cache`.

use std::fs::{File, FileTimes};
use std::time::{Duration, SystemTime};

use crate::Sandbox;

fn filled() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, days_ago) in [("old", 9), ("sub/newest", 1), ("new", 2)] {
        let then = SystemTime::now() - Duration::from_secs(days_ago * 86400);
        let file = File::open(sandbox.write(&format!(".cache/anygpu/kernels/{name}"), [0; 1024])).unwrap();
        file.set_times(FileTimes::new().set_accessed(then).set_modified(then)).unwrap();
    }
    sandbox
}

#[test]
fn pruning_keeps_the_most_recently_used() {
    let sandbox = filled();
    assert!(sandbox.stdout("anygpu cache").contains("3 KiB in 3 files"));
    let left = |prune| sandbox.stdout(&format!("{prune} >/dev/null; cd .cache/anygpu/kernels; find . -type f | sort"));
    assert_eq!(left("ANYGPU_CACHE_LIMIT=2KiB anygpu cache prune"), "./new\n./sub/newest\n");
    assert_eq!(left("anygpu cache prune --limit 1500"), "./sub/newest\n");
}

#[test]
fn clearing_removes_the_kernels_and_nothing_else() {
    let sandbox = filled();
    let precious = sandbox.write("elsewhere/file", "mine");
    std::os::unix::fs::symlink(precious.parent().unwrap(), sandbox.path(".cache/anygpu/kernels/link")).unwrap();
    assert_eq!(sandbox.json("anygpu cache clear --json")["removed_files"], 4);
    assert_eq!(sandbox.json("anygpu cache show --json")["bytes"], 0);
    assert!(precious.exists());
}

#[test]
fn a_missing_cache_is_empty_and_a_bad_limit_is_named() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json("XDG_CACHE_HOME=/nonexistent anygpu cache --json")["folder"],
        "/nonexistent/anygpu/kernels"
    );
    sandbox.fails("ANYGPU_CACHE_LIMIT=big anygpu cache", 2, "ANYGPU_CACHE_LIMIT: `big` is not a size");
}
