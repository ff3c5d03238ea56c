//! The recipes of `docs/ci.md`, taken from the page. That for tox is among the Python tests.

use std::os::unix::fs::symlink;

use anygpu_e2e::{Build, Outcome, repository};

use crate::action::run_action;
use crate::{Job, excerpt};

const PAGE: &str = "docs/ci.md";

fn with_program_for_both_cards(job: Job) -> Job {
    symlink(Build::new("tests/command/app.hip").targets(["gfx942", "gfx1100"]).compile(), job.path("both")).unwrap();
    job
}

/// The tests of `run` build with CMake for two more of its cards, and with Clang for the last.
#[test]
fn the_workflow_builds_and_tests_on_the_machine_that_the_action_set_up() {
    let mut job = Job::without_anygpu("workflow");
    let cards = excerpt(PAGE, "gpu: [\"", "\"]");
    let cards: Vec<_> = cards.split("\", \"").collect();
    let archive = job.make_archive();
    run_action(&mut job, &[("gpu", cards[0]), ("from", &archive)]).unwrap();
    let mut command = job.command(r#"exec "$0" "$PWD/cmake" "$1""#);
    command.arg(repository("tests/command/cmake-test")).arg(excerpt(PAGE, "Build and test\n        run: |", "```"));
    Outcome::of(&mut command).succeeded().printed("Targets: gfx1201").reported("--strict passed: 2 kernels ran");
    for card in cards {
        job.shell(&format!("anygpu run --gpu {card} true")).succeeded();
    }
}

#[test]
fn gitlabs_script_writes_its_report_and_its_cache() {
    let mut job = with_program_for_both_cards(Job::without_anygpu("gitlab"));
    job.set("ARCHIVE_URL", &format!("file://{}", job.make_archive()));
    job.set("XDG_CACHE_HOME", &job.path(".cache"));
    job.write("build/CTestTestfile.cmake", &format!("add_test(app \"{}\")", job.path("both")));
    let script = excerpt(PAGE, "  script:", "  artifacts:").replace("\n    - ", "\n");
    // As in GitLab's Docker executor.
    job.shell(&format!("umask 0 {script}")).succeeded().printed("passed on 2 of 2 machines");
    assert!(job.read("anygpu.xml").contains(r#"tests="2" failures="0""#));
    assert_ne!(job.shell("ls .cache/anygpu/kernels").stdout, "");
}

#[test]
fn ctest_gets_a_test_for_each_card() {
    let job = with_program_for_both_cards(Job::new("ctest"));
    let project = "cmake_minimum_required(VERSION 3.21)\nproject(app NONE)\nenable_testing()\n\
                   add_executable(app IMPORTED)\n\
                   set_target_properties(app PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/both)\n";
    job.write("CMakeLists.txt", &(project.to_owned() + &excerpt(PAGE, "```cmake", "```")));
    job.shell("cmake -B build; ctest --test-dir build").succeeded().printed("app-mi300x").printed("failed out of 2");
}
