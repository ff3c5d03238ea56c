//! Helpers for text that people type and read.

use std::borrow::Cow;

/// Escapes whatever could drive a terminal or reorder a line, for names that come from a file or a binary.
pub fn printable(text: &str) -> Cow<'_, str> {
    let dangerous = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(dangerous) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::new();
    for c in text.chars() {
        if dangerous(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// The value whose key is most like `typed`, if any is close enough to be what was meant.
pub(crate) fn nearest<K: AsRef<str>, V>(typed: &str, candidates: impl Iterator<Item = (K, V)>) -> Option<V> {
    const LONGEST_NAME: usize = 100;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let likeness = |key: &str| strsim::normalized_damerau_levenshtein(typed, key) + strsim::jaro_winkler(typed, key);
    candidates
        .map(|(key, value)| (likeness(key.as_ref()), value))
        .filter(|(score, _)| *score >= 1.25)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, value)| value)
}

/// Serialises types through their `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
pub(crate) use serde_as_text;
