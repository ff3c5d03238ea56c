//! `anygpu env`: prints the variables of `run`, quoted for whatever will read them.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};

use crate::launch::{Environment, LaunchArgs, Variable};
use crate::machine_args::MachineArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[arg(long, value_enum, default_value_t = Format::Sh)]
    format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For eval "$(anygpu env ...)" in sh, bash or zsh
    Sh,
    /// For anygpu env ... | source
    Fish,
    /// For anygpu env ... >> "$GITHUB_ENV"
    Github,
    /// For docker run --env-file, with the folder of LD_AUDIT mounted at the same path
    Docker,
}

pub fn run(args: Args) -> Result<u8> {
    let Environment { variables, .. } = args.launch.environment(&args.machine.machine()?)?;
    if args.json {
        let entries = variables.iter().map(|variable| Ok((variable.name, text(variable, &variable.full_value())?)));
        output::print_json(&entries.collect::<Result<BTreeMap<_, _>>>()?)?;
    } else {
        output::print(variables.iter().map(|variable| line(args.format, variable)).collect::<Result<String>>()?)?;
    }
    Ok(0)
}

fn text(variable: &Variable, value: &OsStr) -> Result<String> {
    Ok(value.to_str().with_context(|| format!("the value of {} is not UTF-8", variable.name))?.to_owned())
}

fn line(format: Format, variable: &Variable) -> Result<String> {
    let name = variable.name;
    let value = text(variable, &variable.value)?;
    let unquoted = |value: String| {
        ensure!(!value.contains(['\n', '\r']), "the value of {name} has a line break, which this format cannot hold");
        Ok(format!("{name}={value}\n"))
    };
    match format {
        // The shell extends a list itself, so that the output can be saved and used later.
        Format::Sh => {
            let quoted = format!("'{}'", value.replace('\'', r"'\''"));
            if !variable.is_list {
                return Ok(format!("export {name}={quoted}\n"));
            }
            let extend = format!(r#"export {name}={quoted}"${{{name}:+:${name}}}""#);
            Ok(format!("case \"${{{name}-}}:\" in {quoted}:*) ;; *) {extend} ;; esac;\n"))
        }
        Format::Fish => {
            let quoted = format!("'{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
            if !variable.is_list {
                return Ok(format!("set -gx {name} {quoted}\n"));
            }
            Ok(format!("test \"${name}[1]\" = {quoted}; or set -gx --path {name} {quoted} ${name}\n"))
        }
        Format::Github => unquoted(text(variable, &variable.full_value())?),
        // An env file cannot extend the image's search paths, and LD_AUDIT works without them.
        Format::Docker if name.ends_with("PATH") => Ok(String::new()),
        Format::Docker => unquoted(value),
    }
}
