//! The error for bad input, which the command and the doctor share.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// Input that cannot be used. It prints as the cause, then a `hint:` line if there is a fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    /// The message may quote untrusted text: it is made safe to print.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self { message: crate::printable(message.as_ref()).into_owned(), hint: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Says where the input came from, such as a file and line.
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { hint: self.hint, ..Self::new(format!("{place}: {}", self.message)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}
