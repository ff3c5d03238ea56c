//! The cache of translations never changes a result.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anygpu_e2e::{Build, Outcome, Run, Tiers};

const NO_LLVM: &str = "/nonexistent/libLLVM.so";

fn squares() -> Build {
    Build::new("tests/cache/squares.hip").targets(["gfx1100"])
}

/// An empty cache, and a program with one small kernel that checks its own result.
struct Cache {
    home: PathBuf,
    program: PathBuf,
    tiers: Tiers,
}

impl Cache {
    fn new(name: &str) -> Self {
        let home = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cache").join(name);
        fs::remove_dir_all(&home).ok();
        Self { home, program: squares().compile(), tiers: Tiers::Both }
    }

    fn compiling(name: &str) -> Self {
        Self { tiers: Tiers::Compiled, ..Self::new(name) }
    }

    fn folder(&self) -> PathBuf {
        self.home.join("anygpu/kernels")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn runner(&self) -> Run {
        Run::on("gfx1100").tiers(self.tiers).env("XDG_CACHE_HOME", &self.home)
    }

    fn run(&self) -> Outcome {
        let outcome = self.runner().program(&self.program, ["1"]);
        outcome.succeeded().printed("right");
        outcome
    }

    /// Succeeds only from the cache.
    fn run_without_llvm(&self) -> Outcome {
        self.runner().env("ANYGPU_LLVM", NO_LLVM).program(&self.program, ["1"])
    }
}

#[test]
fn a_hit_needs_no_llvm_and_a_miss_says_how_to_get_it() {
    for cache in [Cache::new("hit"), Cache::compiling("hit-compiled")] {
        assert_ne!(cache.run_without_llvm().reported("needs LLVM 22").reported("hint:").code, Some(0));
        cache.run();
        cache.run_without_llvm().succeeded().printed("right");
        let private = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
        assert!(private(&cache.folder()) && cache.entries().iter().all(private));
    }
}

#[test]
fn an_entry_serves_the_same_kernel_in_another_program_and_no_other_kernel() {
    for mut cache in [Cache::new("moved"), Cache::compiling("moved-compiled")] {
        cache.run();
        cache.program = squares().flags(["-DMOVED=1"]).compile();
        cache.run_without_llvm().succeeded().printed("right");
        cache.program = squares().flags(["-DSHIFT=5"]).compile();
        cache.run_without_llvm().reported("needs LLVM");
        cache.run();
    }
}

#[test]
fn a_damaged_truncated_or_foreign_entry_is_replaced() {
    let cache = Cache::compiling("damaged");
    cache.run();
    let [entry] = &cache.entries()[..] else { panic!("one kernel makes one entry") };
    let good = fs::read(entry).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 4] ^= 0x40;
    for bad in [flipped, good[..good.len() / 2].to_vec(), Vec::new(), b"from another version".to_vec()] {
        fs::write(entry, bad).unwrap();
        cache.run();
        assert_eq!(fs::read(entry).unwrap(), good);
    }
}

#[test]
fn each_kind_of_cpu_has_its_own_entry() {
    let (cache, paths) = (Cache::compiling("cpus"), anygpu_e2e::vector_paths());
    for path in &paths {
        cache.runner().env("ANYGPU_CPU", path).program(&cache.program, ["1"]).succeeded().printed("right");
    }
    assert_eq!(cache.entries().len(), paths.len());
    cache.runner().env("ANYGPU_CPU", "mmx").program(&cache.program, ["1"]).reported("ANYGPU_CPU is \"mmx\"");
}

#[test]
fn what_others_can_write_is_not_used() {
    let cache = Cache::new("shared");
    cache.run();
    fs::set_permissions(&cache.entries()[0], Permissions::from_mode(0o666)).unwrap();
    cache.run_without_llvm().reported("needs LLVM");
    cache.run();
    fs::set_permissions(cache.folder(), Permissions::from_mode(0o777)).unwrap();
    cache.run_without_llvm().reported("other users can write").reported("needs LLVM");
    cache.run();
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_time() {
    let cache = Cache::new("unwritable");
    fs::create_dir_all(cache.folder().parent().unwrap()).unwrap();
    // Unlike a read-only folder, this stops root too.
    fs::write(cache.folder(), "").unwrap();
    cache.run();
}

#[test]
fn a_write_that_fails_or_is_killed_midway_leaves_no_entry() {
    let cache = Cache::compiling("full");
    let with_small_files = |on_excess: &str| {
        let script = format!("ulimit -c 0; ulimit -f 1; trap {on_excess} XFSZ; exec \"$0\" 1");
        cache.runner().program("sh", ["-c", &script, cache.program.to_str().unwrap()])
    };
    with_small_files("''").succeeded().printed("right");
    assert_eq!(cache.entries(), [] as [PathBuf; 0]);
    // The limit's signal kills the process inside its write, unless the writing thread blocks it.
    with_small_files("-");
    cache.run_without_llvm().reported("needs LLVM");
    cache.run();
}

#[test]
fn sixteen_processes_share_it() {
    let cache = Cache::new("crowd");
    std::thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(|| cache.run())));
    assert_eq!(cache.entries().len(), 1);
    cache.run_without_llvm().succeeded();
}

#[test]
fn a_kernel_that_is_running_gets_compiled_code_for_its_loop() {
    for checks in ["", "default"] {
        let cache = Cache::new("persistent");
        let run = cache.runner().env("ANYGPU_CHECK", checks);
        run.program(&cache.program, ["until".as_ref(), cache.folder().as_os_str()]).succeeded().printed("right");
    }
}

#[test]
fn a_timeout_on_one_device_spares_another_that_shares_the_code() {
    let program = squares().compile();
    for tiers in [Tiers::Interpreted, Tiers::Compiled] {
        let outcome = Run::on("gfx1100:2").tiers(tiers).flag("--kernel-timeout=1s").program(&program, ["two"]);
        outcome.succeeded().printed("right").reported("was stopped after running for 1s");
    }
}

#[test]
fn short_runs_that_repeat_end_up_compiled() {
    let cache = Cache::new("repeated");
    let run = |runner: Run| runner.program(&cache.program, ["200", "large"]);
    let is_compiled = || run(cache.runner().tiers(Tiers::Compiled).env("ANYGPU_LLVM", NO_LLVM)).code == Some(0);
    let runs = (1..40).find(|_| run(cache.runner()).succeeded().stdout.contains("right") && is_compiled());
    assert!(runs.is_some_and(|runs| runs > 1), "it took {runs:?} runs");
}

#[test]
fn a_program_may_exit_while_its_kernel_is_being_translated() {
    for milliseconds in ["0", "10", "25", "60"] {
        let cache = Cache::new("exit");
        cache.runner().tiers(Tiers::Compiled).program(&cache.program, ["1", "large", milliseconds]).succeeded();
        let cache = Cache::new("exit");
        // This one is hot enough to reach the compiler's thread.
        cache.runner().program(&cache.program, ["1000", "large", milliseconds]).succeeded();
    }
}

#[test]
fn a_static_destructor_may_be_the_first_to_launch_a_kernel() {
    let cache = Cache::new("late");
    cache.runner().program(&cache.program, ["late"]).succeeded().printed("right\nright");
}

#[test]
fn sizes_that_come_again_get_code_of_their_own_which_serves_no_others() {
    let program = Build::new("tests/cache/sizes.hip").targets(["gfx1100", "gfx942"]).compile();
    for target in ["gfx1100", "gfx942"] {
        let cache = Cache::compiling(&format!("sizes-{target}"));
        let run = Run::on(target).tiers(cache.tiers).env("XDG_CACHE_HOME", &cache.home);
        run.program(&program, [cache.folder()]).succeeded().printed("right");
    }
    let cache = Cache::new("sizes");
    cache.runner().program(&program, [cache.folder(), "first".into()]).succeeded().printed("right");
}

#[test]
fn without_llvm_the_general_code_serves_sizes_that_come_again() {
    let cache = Cache::compiling("untailored");
    cache.run();
    for tiers in [Tiers::Compiled, Tiers::Both] {
        let outcome = cache.runner().tiers(tiers).env("ANYGPU_LLVM", NO_LLVM).program(&cache.program, ["again"]);
        assert!(!outcome.succeeded().printed("right").stderr.contains("LLVM"));
    }
}
