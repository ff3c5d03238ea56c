//! The one program that the command embeds. It acts on the name that it was started by.
//!
//! Most names are those of AMD's tools. The rest are the command's work that needs a back end, which is done here so
//! that the translator is built only once.

#![forbid(unsafe_code)]

mod translate;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let Some((program, options)) = arguments.split_first() else { return ExitCode::FAILURE };
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let outcome = match name.trim_start_matches("anygpu-") {
        "translate" => translate::run(options, std::env::args_os().next_back().unwrap_or_default().as_ref()),
        "find-card" => find_card(),
        tool => return anygpu_tools::run(tool, options),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("anygpu: error: {error}");
            ExitCode::from(2)
        }
    }
}

fn find_card() -> Result<bool, Box<dyn Error>> {
    anygpu_backend::cuda::Cuda::new(1)?;
    Ok(true)
}
