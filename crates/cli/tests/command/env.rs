//! `anygpu env`, in each of its formats.

use crate::Sandbox;

#[test]
fn env_gives_a_shell_the_same_machine() {
    let sandbox = Sandbox::new();
    sandbox.write("m.toml", "[[device]]\ngpu = '780m'\nname = \"it's $(touch pwned) `x` \\\\\"");
    let expected = sandbox.stdout("anygpu run --gpu m.toml -- rocminfo");
    assert!(expected.contains("it's $(touch pwned) `x` \\\n"));
    assert_eq!(sandbox.stdout(r#"eval "$(anygpu env --gpu m.toml)"; cd /; rocminfo"#), expected);
    assert_eq!(sandbox.stdout("eval $(anygpu env --gpu 780m); amdgpu-arch"), "gfx1103\n");
    let import =
        r#"anygpu env --gpu m.toml --format github > file; while read -r line; do export "$line"; done < file"#;
    assert_eq!(sandbox.stdout(&format!("{import}; rocminfo")), expected);
    assert!(!sandbox.path("pwned").exists());

    let variables = sandbox.json("anygpu env --json --gpu mi300x --guard --fail alloc=2 --fail peer-copy");
    assert_eq!([&variables["ANYGPU_GUARD"], &variables["ANYGPU_FAIL"]], ["default", "alloc=2,peer-copy"]);
}

#[test]
fn a_shell_may_change_machines_any_number_of_times() {
    let sandbox = Sandbox::new();
    let changes = r#"for gpu in $(seq 16); do eval "$(anygpu env --gpu 780m:$gpu)"; done"#;
    let seen = sandbox
        .stdout(&format!(r#"export LD_LIBRARY_PATH=/mine; {changes}; amdgpu-arch; echo "${{LD_LIBRARY_PATH#*:}}""#));
    assert_eq!(seen, "gfx1103\n".repeat(16) + "/mine\n");
}

#[test]
fn a_container_needs_no_search_path() {
    let sandbox = Sandbox::new();
    sandbox.write("tool.c", "int main() { return 1; }");
    sandbox
        .stdout("cc tool.c -o amdgpu-arch && anygpu env --gpu 780m --format docker > gpu.env && ! grep PATH= gpu.env");
    assert_eq!(sandbox.stdout(r#"while read -r line; do export "$line"; done < gpu.env; ./amdgpu-arch"#), "gfx1103\n");
}

/// Within single quotes, fish escapes only the quote and the backslash.
#[test]
fn fish_gets_its_own_quoting() {
    let script = Sandbox::new().stdout(r#"anygpu env --gpu 780m --format fish --suppress "it's \$a \\""#);
    assert!(script.contains(r"set -gx ANYGPU_SUPPRESS 'it\'s $a \\'"), "{script}");
}
