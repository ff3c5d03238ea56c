//! `anygpu matrix`, with commands that run no kernel.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::Sandbox;

const MATRIX: &str = "anygpu matrix --summary s.json --junit j.xml --gpu mi300x:2 --gpu rx7900xtx --gpu 780m";

fn column(sandbox: &Sandbox, key: &str) -> Value {
    sandbox.json("cat s.json")["machines"].as_array().unwrap().iter().map(|machine| machine[key].clone()).collect()
}

/// The report, as Python's XML parser reads it.
fn junit(sandbox: &Sandbox) -> Value {
    sandbox.write(
        "junit.py",
        "import json, xml.etree.ElementTree as tree\n\
         suite = tree.parse('j.xml').find('testsuite')\n\
         cases = [case.attrib | {part.tag: part.text for part in case} for case in suite]\n\
         print(json.dumps(suite.attrib | {'cases': cases}))",
    );
    sandbox.json("python3 junit.py")
}

#[test]
fn every_machine_is_tried_and_the_one_that_fails_is_named() {
    let sandbox = Sandbox::new();
    let script = "amdgpu-arch | uniq | tee /dev/stderr | grep -v gfx1100 || exit 7";
    let outcome = sandbox.shell(&format!("{MATRIX} --allow-no-kernels -- sh -c '{script}'"));
    assert_eq!(outcome.status, Some(1), "{outcome:#?}");
    assert!(outcome.stderr.contains("anygpu: machine 2 of 3: rx7900xtx\ngfx1100\n"), "{outcome:#?}");
    for part in [
        "gfx942\ngfx1103\n\nmachine    targets  result  kernels  findings  time\n",
        "\nmi300x:2   gfx942   passed  0        -  ",
        "\nrx7900xtx  gfx1100  FAILED  0        -  ",
        "\nrx7900xtx:\n  the program ended with exit status: 7\n\npassed on 2 of 3 machines\n",
    ] {
        assert!(outcome.stdout.contains(part), "{part:?} in {outcome:#?}");
    }
    assert_eq!(column(&sandbox, "result"), json!(["passed", "failed", "passed"]));
    assert_eq!(column(&sandbox, "status"), json!([0, 7, 0]));
    let suite = junit(&sandbox);
    assert_eq!([&suite["tests"], &suite["failures"], &suite["errors"]], ["3", "1", "0"]);
    assert_eq!(suite["cases"][1]["failure"], "the program ended with exit status: 7");
    assert_eq!(suite["cases"][2]["system-out"], "gfx1103\n");
}

#[test]
fn a_machine_on_which_no_kernel_ran_fails_unless_that_is_allowed() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.shell(&format!("{MATRIX} -- true"));
    assert!(outcome.status == Some(1) && outcome.stdout.contains("no kernel ran"), "{outcome:#?}");
    assert_eq!(sandbox.json("cat s.json")["passed"], false);
    assert_eq!(sandbox.shell(&format!("{MATRIX} --allow-no-kernels -- true")).status, Some(0));
    assert_eq!(sandbox.json("cat s.json")["passed"], true);
}

#[test]
fn each_machine_has_the_options_and_a_label_and_a_trace_of_its_own_and_no_input() {
    let sandbox = Sandbox::new();
    sandbox.write("bugs/my box.toml", "[[device]]\ngpu = '780m'");
    let machines = "--gpu mi300x:2 --gpu 'bugs/my box.toml' --gpu mi300x:2";
    let options = "--allow-no-kernels --guard=0.5 --trace t.json";
    let script = "cat; echo $ANYGPU_LABEL $ANYGPU_GUARD";
    let outcome = sandbox.shell(&format!("echo input | anygpu matrix {machines} {options} -- sh -c '{script}'"));
    assert!(outcome.stdout.starts_with("mi300x-2 0.5\nmy-box 0.5\nmi300x-2_2 0.5\n"), "{outcome:#?}");
    for label in ["mi300x-2", "my-box", "mi300x-2_2"] {
        assert!(sandbox.json(&format!("cat t.{label}.json")).is_array());
    }
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.fails("anygpu matrix -- echo", 2, "--gpu");
    sandbox.fails(&format!("{MATRIX} --gpu mi3000x -- echo"), 2, "--gpu mi3000x: ");
    sandbox.fails(&format!("{MATRIX} --gpu rtx4090 -- echo"), 2, "is an NVIDIA GPU");
    sandbox.fails(&format!("{MATRIX} --timeout soon -- echo"), 2, "not a length of time");
    sandbox.fails(&format!("{MATRIX} --findings f.json -- echo"), 2, "--findings needs --check");
    sandbox.fails("anygpu matrix --gpu 780m --junit no/j.xml -- echo", 2, "cannot write no/j.xml");
}

#[test]
fn a_report_that_cannot_be_written_fails_the_command() {
    let outcome = Sandbox::new().shell("anygpu matrix --gpu 780m --allow-no-kernels --junit /dev/full -- true");
    assert!(outcome.status == Some(2) && outcome.stderr.contains("cannot write /dev/full"), "{outcome:#?}");
}

#[test]
fn a_command_that_cannot_start_is_tried_once() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.shell(&format!("{MATRIX} -- ./missing")).status, Some(127));
    assert_eq!(column(&sandbox, "result"), json!(["error", "not-run", "not-run"]));
    let suite = junit(&sandbox);
    assert_eq!([&suite["errors"], &suite["skipped"]], ["1", "2"]);
}

#[test]
fn a_crash_on_one_machine_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    let script = "[ $ANYGPU_LABEL != mi300x-2 ] || kill -KILL $$";
    assert_eq!(sandbox.shell(&format!("{MATRIX} --allow-no-kernels -- sh -c '{script}'")).status, Some(1));
    assert_eq!(column(&sandbox, "result"), json!(["failed", "passed", "passed"]));
    assert_eq!(column(&sandbox, "signal"), json!([libc::SIGKILL, null, null]));
}

/// The processes hold the shell's stdout, so this ends only when they all have.
#[test]
fn a_timeout_ends_every_process_of_the_command_and_the_next_machine_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("hang", "[ $ANYGPU_LABEL = 780m ] && exit; trap 'exit 0' TERM; (trap '' TERM; sleep 1h) & wait");
    let options = "--summary s.json --allow-no-kernels --timeout 2s";
    let outcome = sandbox.shell(&format!("anygpu matrix --gpu mi300x --gpu 780m {options} -- sh hang"));
    assert!(outcome.status == Some(1) && outcome.stdout.contains("stopped after 2s"), "{outcome:#?}");
    assert_eq!(column(&sandbox, "result"), json!(["timed-out", "passed"]));
}

#[test]
fn a_request_to_stop_ends_the_matrix_with_its_reports_written() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let sandbox = Sandbox::new();
        let script =
            "[ $ANYGPU_LABEL = rx7900xtx ] || exit 0; trap \"exit 0\" INT TERM; echo; while :; do sleep 0.01; done";
        let line = format!("exec env --default-signal=INT {MATRIX} --allow-no-kernels -- sh -c '{script}'");
        let mut command = sandbox.command(&line);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        stdout.read_line(&mut String::new()).unwrap();
        sandbox.stdout(&format!("kill -{signal} {}", child.id()));
        assert!(std::io::read_to_string(stdout).unwrap().ends_with("passed on 1 of 3 machines\n"));
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(column(&sandbox, "result"), json!(["passed", "interrupted", "not-run"]));
    }
}

#[test]
fn every_machine_gets_the_callers_signals_and_an_ignored_one_stops_nothing() {
    let sandbox = Sandbox::new();
    let caller = "env --ignore-signal=HUP,CHLD --block-signal=USR2";
    let signals = "grep '^Sig[BI]' /proc/self/status";
    let outcome = sandbox.shell(&format!("{caller} {MATRIX} -- {signals}"));
    assert!(outcome.stdout.starts_with(&sandbox.stdout(&format!("{caller} {signals}")).repeat(3)), "{outcome:#?}");
    assert_eq!(sandbox.shell(&format!("{caller} {MATRIX} --allow-no-kernels sh -c 'kill -HUP $PPID'")).status, Some(0));
}

#[test]
fn any_output_and_any_name_stay_text_in_the_xml() {
    let sandbox = Sandbox::new();
    sandbox.write("<a & \"b\">\n.toml", "[[device]]\ngpu = '780m'");
    sandbox.write("odd", b"</system-out>]]>&amp;\r\n\x1b[1m\0\xff\xef\xbf\xbf\xc3\xa9");
    sandbox.shell("anygpu matrix --junit j.xml --gpu *.toml -- sh -c 'cat <odd; seq 100000 >&2' >/dev/null 2>&1");
    let case = &junit(&sandbox)["cases"][0];
    assert_eq!([&case["name"], &case["classname"]], ["<a & \"b\">\n.toml", "sh -c cat <odd; seq 100000 >&2"]);
    assert_eq!(case["system-out"], "</system-out>]]>&amp;\r\n\\u{1b}[1m\\u{0}\u{fffd}\\u{ffff}é");
    let errors = case["system-err"].as_str().unwrap();
    assert!(errors.len() < 70_000 && errors.contains("earlier bytes are left out") && errors.ends_with("\n100000\n"));
}

#[test]
fn a_process_that_is_left_behind_does_not_hold_up_the_report() {
    let sandbox = Sandbox::new();
    let script = "sleep 1h & echo $! >>left; echo done";
    let outcome = sandbox.shell(&format!("{MATRIX} --allow-no-kernels -- sh -c '{script}' && kill $(cat left)"));
    assert_eq!(outcome.status, Some(0), "{outcome:#?}");
    assert_eq!(junit(&sandbox)["cases"][2]["system-out"], "done\n");
}
