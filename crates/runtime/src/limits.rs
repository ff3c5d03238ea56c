//! The runtime's own bounds, far above real use.

use crate::{Error, Result, diagnostics};

pub struct Limit {
    what: &'static str,
    pub most: usize,
}

pub const GRAPH_NODES: Limit = Limit { what: "the number of nodes in a graph and its children", most: 1_000_000 };
pub const GRAPH_NESTING: Limit = Limit { what: "the nesting of child graphs", most: 64 };
pub const ARGUMENT_BYTES: Limit = Limit { what: "the size of a kernel's arguments in bytes", most: 1 << 20 };
pub const LIST_LENGTH: Limit = Limit { what: "the length of a list passed to a call", most: 1 << 24 };

impl Limit {
    pub fn check(&self, found: usize) -> Result<()> {
        if found <= self.most {
            return Ok(());
        }
        diagnostics::say(format_args!("{} is {found}, above the limit of {}", self.what, self.most));
        Err(Error::InvalidValue)
    }
}
