//! Names from a binary, made fit for people.

use anygpu_device::printable;

/// A symbol as its source spells it, safe to print. A name that is not mangled stays as it is.
pub fn demangle(name: &str) -> String {
    let mangled = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let readable = mangled.and_then(|symbol| symbol.demangle(&Default::default()).ok());
    printable(readable.as_deref().unwrap_or(name)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_only_mangled_names() {
        assert_eq!(demangle("_Z5saxpyifPKfPf"), "saxpy(int, float, float const*, float*)");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn control_sequences_become_text() {
        for name in ["a\x1b[2J\u{9b}\n", "_Z5a\x1b[2Jv"] {
            assert!(!demangle(name).contains(char::is_control));
        }
    }
}
