//! No two modules of a crate use each other, directly or round about.
//!
//! It reads paths in the source, and follows re-exports. A module counts with all its children, and is compared with its
//! siblings, so a parent and its child may use each other. Calls of methods are not seen. Test-only modules are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anygpu_e2e::repository;

/// The cycles that are yet to be broken. Take out any that is.
const KNOWN: &[&str] = &[];

/// From the crate's root.
type Path = Vec<String>;

/// Each module's source, without comments and tests.
#[derive(Default)]
struct Crate(BTreeMap<Path, String>);

impl Crate {
    /// `read` gives a file by its name under `src`.
    fn read(read: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut found = Self::default();
        let root: String = ["lib.rs", "main.rs"].into_iter().filter_map(read).collect();
        found.add(Path::new(), &root, read);
        found
    }

    fn add(&mut self, module: Path, source: &str, read: &dyn Fn(&str) -> Option<String>) {
        let code = product_code(source);
        for line in code.lines() {
            let Some((_, name)) = line.strip_suffix(';').and_then(|line| line.split_once("mod ")) else { continue };
            let child = [&module[..], &[name.to_owned()]].concat();
            let stem = child.join("/");
            if let Some(source) = read(&format!("{stem}.rs")).or_else(|| read(&format!("{stem}/mod.rs"))) {
                self.add(child, &source, read);
            }
        }
        self.0.insert(module, code);
    }

    /// Every path in a module that starts with `crate`, `super` or a child, with the name that it is given there.
    fn paths_in(&self, module: &Path) -> Vec<(Path, String)> {
        let code = &self.0[module];
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let starts = code.match_indices("use ").filter(|&(at, _)| !code[..at].ends_with(is_word));
        let imported = starts.filter_map(|(at, _)| code[at + 4..].split_once(';')).flat_map(|(tree, _)| expand(tree));
        let imported = imported.map(|path| match path.split_once(" as ") {
            Some((path, alias)) => (path.to_owned(), alias.to_owned()),
            None => (path.clone(), path.rsplit("::").next().unwrap().to_owned()),
        });
        let spelt_out = code.split(|c| !is_word(c) && c != ':').filter(|word| word.contains("::"));
        let all = imported.chain(spelt_out.map(|path| (path.trim_end_matches("::").to_owned(), String::new())));
        all.filter_map(|(path, name)| Some((self.absolute(module, &path)?, name))).collect()
    }

    fn absolute(&self, module: &Path, relative: &str) -> Option<Path> {
        let mut path = module.clone();
        for (position, part) in relative.split("::").enumerate() {
            match part {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            if position == 0 && !self.0.contains_key(&path) {
                return None;
            }
        }
        Some(path)
    }

    /// The module that defines what a path names.
    fn home(&self, path: &Path, paths: &BTreeMap<&Path, Vec<(Path, String)>>) -> Path {
        let depth = (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap();
        let module = path[..depth].to_vec();
        let Some(item) = path.get(depth) else { return module };
        let passed_on = paths[&module].iter().find_map(|(source, name)| match name.as_str() {
            "*" => {
                let inner = &source[..source.len() - 1];
                self.0.get(inner).is_some_and(|code| defines(code, item)).then(|| inner.to_vec())
            }
            name => (name == item && source != path).then(|| self.home(source, paths)),
        });
        passed_on.unwrap_or(module)
    }

    /// Each use of a sibling that lies on a cycle.
    fn cycles(&self) -> Vec<String> {
        let paths: BTreeMap<_, _> = self.0.keys().map(|module| (module, self.paths_in(module))).collect();
        let mut uses = BTreeMap::new();
        for (&user, named) in &paths {
            for (path, _) in named {
                let home = self.home(path, &paths);
                if let Some(fork) = user.iter().zip(&home).position(|(a, b)| a != b) {
                    let siblings = (user[..=fork].join("::"), home[..=fork].join("::"));
                    uses.entry(siblings).or_insert_with(|| format!("{} in {}", path.last().unwrap(), user.join("::")));
                }
            }
        }
        let on_cycle = uses.iter().filter(|((user, used), _)| leads_to(used, user, uses.keys()));
        on_cycle.map(|((user, used), example)| format!("{user} uses {used} ({example})")).collect()
    }
}

fn product_code(source: &str) -> String {
    let mut code = String::new();
    let mut lines = source.lines().map(|line| line.split("//").next().unwrap());
    while let Some(line) = lines.next() {
        if line == "#[cfg(test)]" {
            lines.find(|line| !line.starts_with(' ') && line.ends_with([';', '}']));
        } else {
            code += line;
            code.push('\n');
        }
    }
    code
}

/// The paths of a `use`, without braces.
fn expand(tree: &str) -> Vec<String> {
    let tree = tree.trim();
    let Some((prefix, list)) = tree.strip_suffix('}').and_then(|tree| tree.split_once('{')) else {
        return Vec::from_iter((!tree.is_empty()).then(|| tree.to_owned()));
    };
    let mut depth = 0;
    let branches = list.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    branches.flat_map(expand).map(|rest| format!("{prefix}{rest}")).collect()
}

fn defines(code: &str, item: &str) -> bool {
    const KINDS: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];
    let words: Vec<_> = code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    words.windows(2).any(|pair| KINDS.contains(&pair[0]) && pair[1] == item)
}

fn leads_to<'a>(start: &'a str, goal: &str, uses: impl Iterator<Item = &'a (String, String)> + Clone) -> bool {
    let mut seen = BTreeSet::new();
    let mut to_visit = vec![start];
    while let Some(module) = to_visit.pop() {
        if seen.insert(module) {
            to_visit.extend(uses.clone().filter(|(user, _)| user == module).map(|(_, used)| used.as_str()));
        }
    }
    seen.contains(goal)
}

#[test]
fn no_crate_has_a_new_cycle_of_modules() {
    let mut found = Vec::new();
    for folder in fs::read_dir(repository("crates")).unwrap().map(Result::unwrap) {
        let modules = Crate::read(&|file| fs::read_to_string(folder.path().join("src").join(file)).ok());
        found.extend(modules.cycles().iter().map(|step| format!("{}: {step}", folder.file_name().display())));
    }
    let steps = BTreeSet::from_iter(found.iter().map(|step| step.split(" (").next().unwrap()));
    assert!(steps == KNOWN.iter().copied().collect(), "the cycles are not those of KNOWN:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_children_and_re_exports_but_not_through_tests() {
    let files = BTreeMap::from([
        ("lib.rs", "mod a;\nmod b;\npub mod c;\nmod d;\npub use a::A as Alias;\npub use b::*;"),
        ("a.rs", "use crate::{\n    d::{self, D},\n    B,\n};\npub struct A;"),
        ("b/mod.rs", "mod inner;\npub struct B;"),
        ("b/inner.rs", "fn f() { super::super::c::g() }"),
        ("c.rs", "use crate::Alias;"),
        ("d.rs", "// crate::a\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}\n#[cfg(test)]\nmod more;"),
        ("d/more.rs", "use crate::a;"),
    ]);
    let cycles = Crate::read(&|file| files.get(file).map(|text| text.to_string())).cycles();
    assert_eq!(cycles, ["a uses b (B in a)", "b uses c (g in b::inner)", "c uses a (Alias in c)"]);
}
