//! Why a file could not be read.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("damaged {what}: {why}")]
    Damaged { what: &'static str, why: String },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{what} is {found}, above the limit of {limit}")]
    Limit { what: &'static str, found: u64, limit: u64 },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn damaged(what: &'static str, why: impl Display) -> Self {
        Self::Damaged { what, why: crate::printable(&why.to_string()) }
    }
}
