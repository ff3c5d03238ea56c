//! Ends a process and all that it has started.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{child, procfs};

/// How long processes get to act on SIGTERM.
const GRACE: Duration = Duration::from_secs(3);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Sends SIGTERM, and then SIGKILL to those that stay.
pub fn end(root: u32) {
    let mut tree = BTreeSet::from([root]);
    refresh(&mut tree);
    send_to_all(&tree, libc::SIGTERM);
    let deadline = Instant::now() + GRACE;
    while !tree.is_empty() && Instant::now() < deadline {
        std::thread::sleep(CHECK_INTERVAL);
        refresh(&mut tree);
    }
    send_to_all(&tree, libc::SIGKILL);
    // Without procfs the tree is empty. The root is our child, so its id is still its own.
    child::send(root, libc::SIGKILL);
}

fn send_to_all(processes: &BTreeSet<u32>, signal: libc::c_int) {
    for &process in processes {
        child::send(process, signal);
    }
}

/// Drops the processes that have ended, and adds the descendants of the rest.
fn refresh(tree: &mut BTreeSet<u32>) {
    let parents = procfs::parents_of_the_living();
    tree.retain(|process| parents.contains_key(process));
    while let Some((&process, _)) = parents.iter().find(|(id, parent)| tree.contains(parent) && !tree.contains(id)) {
        tree.insert(process);
    }
}
