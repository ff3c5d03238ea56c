//! How much real memory is left, on the host and in each cgroup that we belong to.

use std::fs;
use std::path::{Path, PathBuf};

use super::procfs::field;

pub struct Limit {
    pub bytes: u64,
    /// `None` for the host.
    cgroup: Option<(PathBuf, &'static CgroupVersion)>,
}

/// The names that a version of cgroups uses.
struct CgroupVersion {
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The keys in `memory.stat` of the page cache, which the kernel gives up when memory runs short.
    page_cache: [&'static str; 2],
}

static VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        page_cache: ["active_file", "inactive_file"],
    },
    CgroupVersion {
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        page_cache: ["total_active_file", "total_inactive_file"],
    },
];

fn number(path: PathBuf) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

pub fn limits() -> Vec<Limit> {
    let Some(host_bytes) = field("/proc/meminfo", "MemTotal:").map(|kib| kib << 10) else { return Vec::new() };
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut limits = cgroup_limits(Path::new("/sys/fs/cgroup"), &membership);
    limits.retain(|limit| limit.bytes < host_bytes);
    limits.push(Limit { bytes: host_bytes, cgroup: None });
    limits
}

/// `membership` has lines of `id:controllers:path`. Each ancestor's limit applies too.
fn cgroup_limits(root: &Path, membership: &str) -> Vec<Limit> {
    let mut limits = Vec::new();
    for (controllers, path) in membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
        let Some(version) = VERSIONS.iter().find(|version| version.controller == controllers) else { continue };
        for group in Path::new(path.trim_start_matches('/')).ancestors() {
            let folder = root.join(version.controller).join(group);
            limits.extend(
                number(folder.join(version.limit)).map(|bytes| Limit { bytes, cgroup: Some((folder, version)) }),
            );
        }
    }
    limits
}

impl Limit {
    pub fn owner(&self) -> &'static str {
        if self.cgroup.is_some() { "its cgroup" } else { "this machine" }
    }

    pub fn left(&self) -> Option<u64> {
        let Some((folder, version)) = &self.cgroup else { return Some(field("/proc/meminfo", "MemAvailable:")? << 10) };
        let page_cache: u64 = version.page_cache.iter().filter_map(|key| field(folder.join("memory.stat"), key)).sum();
        Some((self.bytes + page_cache).saturating_sub(number(folder.join(version.usage))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(files: &[(&str, &str)], membership: &str) -> Vec<(u64, Option<u64>)> {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        cgroup_limits(root.path(), membership).iter().map(|limit| (limit.bytes, limit.left())).collect()
    }

    #[test]
    fn an_ancestors_limit_counts_and_page_cache_is_free() {
        let files = [
            ("ci/job/memory.max", "max\n"),
            ("ci/memory.max", "1000\n"),
            ("ci/memory.current", "900\n"),
            ("ci/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(room(&files, "0::/ci/job\n"), [(1000, Some(400))]);
    }

    #[test]
    fn a_version_1_container_sees_its_group_at_the_root() {
        let files = [("memory/memory.limit_in_bytes", "1000\n"), ("memory/memory.usage_in_bytes", "950\n")];
        assert_eq!(room(&files, "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n"), [(1000, Some(50))]);
    }
}
