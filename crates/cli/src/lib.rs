//! The `anygpu` command. It is a library, so that the Python package can offer it too.
//!
//! Each command is a module of `commands`, with an `Args` and a `run` that returns the exit status. Data goes to
//! stdout and messages to stderr. An error exits with 2.

mod commands;
mod kernel_cache;
#[cfg(can_run)]
mod launch;
mod machine_args;
mod output;

use std::ffi::OsString;

use clap::Parser;

const BAD_INPUT: u8 = 2;

/// Run unmodified AMD GPU programs on any machine.
#[derive(Parser)]
#[command(name = "anygpu", bin_name = "anygpu", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs a command line, program name first, and returns the exit status.
///
/// `run` and `matrix` take over the calling process's signals, and end that process if a signal ends the program.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    cli.command.run().unwrap_or_else(|error| {
        output::say(format_args!("error: {error:#}"));
        BAD_INPUT
    })
}
