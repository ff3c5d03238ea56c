//! `run` warns before the host's memory runs out.

use crate::Sandbox;

/// Allocates 64 GiB on the device, and writes as many MiB as its argument says.
const TOUCHER: &str = r#"
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        void *hip = dlopen("libamdhip64.so", RTLD_NOW), *memory;
        int (*allocate)(void **, size_t) = dlsym(hip, "hipMalloc");
        int (*fill)(void *, int, size_t) = dlsym(hip, "hipMemset");
        return allocate(&memory, 64ul << 30) || fill(memory, 1, atol(argv[1]) << 20) || sleep(1);
    }"#;

#[test]
fn touching_most_of_what_the_host_has_left_is_warned_of() {
    let sandbox = Sandbox::new();
    if sandbox.shell("unshare -rm mount --bind /dev/null /proc/meminfo").status != Some(0) {
        return eprintln!("skipped: a small host cannot be mocked without user namespaces");
    }
    sandbox.write("meminfo", "MemTotal: 1048576 kB\nMemAvailable: 102400 kB\n");
    sandbox.write("toucher.c", TOUCHER);
    sandbox.stdout("cc toucher.c -ldl -o toucher");
    let touch = |mebibytes| {
        format!(
            "unshare -rm sh -c 'mount --bind meminfo /proc/meminfo && anygpu run --gpu mi300x ./toucher {mebibytes}'"
        )
    };
    assert_eq!(sandbox.stdout(&touch(1)), "");
    sandbox.fails(&touch(200), 0, "this machine has 100 MiB left of 1 GiB");
}
