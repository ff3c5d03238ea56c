//! Names from a binary, made fit for people.

/// A symbol as its source spells it, safe to print. A name that is not mangled stays as it is.
pub fn demangle(name: &str) -> String {
    let mangled = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let readable = mangled.and_then(|symbol| symbol.demangle(&Default::default()).ok());
    printable(readable.as_deref().unwrap_or(name))
}

/// The text with control characters written as escapes, so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { safe.extend(character.escape_default()) } else { safe.push(character) }
    }
    safe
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
        assert_eq!(demangle("a\x1b[2J\u{9b}\né"), "a\\u{1b}[2J\\u{9b}\\né");
    }
}
