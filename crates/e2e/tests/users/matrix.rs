//! `anygpu matrix`, with a real HIP program under it.

use serde_json::{Value, json};

use crate::{Job, excerpt};

fn column(job: &Job, key: &str) -> Value {
    let summary: Value = serde_json::from_str(&job.read("s.json")).unwrap();
    summary["machines"].as_array().unwrap().iter().map(|machine| machine[key].clone()).collect()
}

#[test]
fn the_manuals_example_names_the_cards_that_the_program_lacks_code_for() {
    let session = excerpt("docs/matrix.md", "```console\n$ ", "```");
    let (command, shown) = session.split_once("\n...\n").unwrap();
    let outcome = Job::new("manual").shell(command);
    assert_eq!(outcome.code, Some(1), "{outcome}");
    for line in shown.lines() {
        let without_time = line.strip_suffix(" s").map_or(line, |line| line.rsplit_once(' ').unwrap().0);
        outcome.printed(without_time.trim_start_matches("  /src/app"));
    }
}

#[test]
fn kernels_and_findings_are_counted_for_each_machine() {
    let job = Job::new("findings");
    let script = "./app; [ $ANYGPU_LABEL = rx7900xtx ] || ./app noticed-fault";
    let options = "--gpu rx7900xtx --gpu w7900 --gpu w7900:2 --check=bounds --summary s.json --findings f.sarif";
    let outcome = job.shell(&format!("anygpu matrix {options} -- sh -c '{script}'"));
    outcome.printed("w7900      gfx1100  FAILED  3        1 ").printed("\n  null-pointer at ");
    assert_eq!(column(&job, "result"), json!(["passed", "failed", "failed"]));
    assert_eq!(column(&job, "kernels"), json!([1, 3, 3]));
    let sarif: Value = serde_json::from_str(&job.read("f.sarif")).unwrap();
    let [finding] = &sarif["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{sarif}") };
    assert_eq!(finding["occurrenceCount"], 2 * column(&job, "findings")[1][0]["count"].as_u64().unwrap());
}

#[test]
fn an_unimplemented_call_is_noted_and_fails_only_under_strict() {
    let job = Job::new("unimplemented");
    let note = "\n  unimplemented: hipDestroyExternalMemory";
    job.shell("anygpu matrix --gpu w7900 ./app external").succeeded().printed(note);
    assert_eq!(job.shell("anygpu matrix --gpu w7900 --strict ./app external").printed(note).code, Some(1));
}

#[test]
fn a_machine_that_hangs_names_its_kernel() {
    let job = Job::new("hang");
    let outcome = job.shell("anygpu matrix --gpu w7900 --kernel-timeout 200ms --summary s.json ./app hang");
    outcome.printed("wait_forever");
    assert_eq!(column(&job, "result"), json!(["failed"]));
}
