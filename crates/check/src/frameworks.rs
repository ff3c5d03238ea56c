//! What the checker knows of the libraries that programs are built on.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Once;

use anygpu_session::{Check, Checks};

/// One that carves its arrays from large allocations.
struct Framework {
    name: &'static str,
    /// Part of the path of a library of its own.
    libraries: &'static [&'static str],
    /// How the program switches that off, where `--check=allocators` cannot.
    own_switch: Option<&'static str>,
}

const FRAMEWORKS: [Framework; 3] = [
    Framework { name: "PyTorch", libraries: &["/libc10_hip.so"], own_switch: None },
    Framework { name: "JAX", libraries: &["/xla_rocm_plugin.so", "/jax_rocm"], own_switch: None },
    Framework { name: "CuPy", libraries: &["/cupy_backends/"], own_switch: Some("cupy.cuda.set_allocator(None)") },
];

/// Says, at a process's first allocation, what its frameworks hide.
pub fn mention_allocators(checks: Checks) {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        let is_loaded = |framework: &&Framework| framework.libraries.iter().any(|library| maps.contains(library));
        for Framework { name, own_switch, .. } in
            FRAMEWORKS.iter().filter(is_loaded).filter(|_| checks.has(Check::Bounds))
        {
            let switch = match own_switch {
                Some(call) => call,
                None if checks.has(Check::Allocators) => continue,
                None => "--check=default,allocators",
            };
            let note = format!(
                "anygpu: note: {name}'s caching allocator hides overruns, unwritten memory and uses after free\n\
                 hint: `{switch}` switches it off, which can break graph capture and hide races between streams\n"
            );
            // A closed stderr must not disturb the program.
            let _ = io::stderr().write_all(note.as_bytes());
        }
    });
}

/// Whether a file is one of ROCm's libraries or part of a Python package. They keep memory for their handles and caches.
pub fn keeps_memory(file: &Path) -> bool {
    const LIBRARIES: [&str; 7] = ["blas", "fft", "rand", "solver", "sparse", "tensor", "alution"];
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let after_brand = name.strip_prefix("libroc").or_else(|| name.strip_prefix("libhip"));
    after_brand.is_some_and(|rest| LIBRARIES.iter().any(|library| rest.starts_with(library)))
        || ["libMIOpen.", "librccl."].iter().any(|start| name.starts_with(start))
        || file.iter().any(|folder| folder == "site-packages" || folder == "dist-packages")
}
