//! Hands work that needs a back end to the embedded tool.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anygpu_device::env;
use anyhow::{Context, Result};

use super::{embedded, llvm};

/// Gives the job's exit status. The tool has told the user of any error.
pub fn run(job: &str, arguments: &[&OsStr], variables: &[(&str, &str)]) -> Result<u8> {
    let mut tool = Command::new(embedded::unpack()?.join(embedded::TOOL_FILE));
    tool.arg0(job).args(arguments).envs(variables.iter().copied()).envs(llvm::library().map(|path| (env::LLVM, path)));
    let status = tool.status().context("cannot start anygpu's own tool")?;
    Ok(status.code().with_context(|| format!("anygpu's own tool ended with {status}"))? as u8)
}
