//! The list of commands.

mod cache;
mod capture;
mod completions;
mod doctor;
#[cfg(can_run)]
mod env;
mod gpus;
mod info;
#[cfg(can_run)]
mod matrix;
#[cfg(can_run)]
mod run;
#[cfg(can_run)]
mod translate;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a program on virtual GPUs
    #[cfg(can_run)]
    Run(run::Args),
    /// Run a command on several machines in turn, and say on which it passed
    #[cfg(can_run)]
    Matrix(matrix::Args),
    /// Print the variables that give a shell, a container or a CI step virtual GPUs
    #[cfg(can_run)]
    Env(env::Args),
    /// Translate a file's kernels ahead of time, or print a stage of their translation
    #[cfg(can_run)]
    Translate(translate::Args),
    /// Say whether a wheel, a binary or this Python environment runs on a GPU, and how to fix it
    Doctor(doctor::Args),
    /// Print this computer's real GPUs as a machine file
    Capture,
    /// List the GPUs that anygpu knows
    Gpus(gpus::Args),
    /// Show a machine's GPUs and the links between them
    Info(info::Args),
    /// Show, prune or clear the cache of translated kernels
    Cache(cache::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            #[cfg(can_run)]
            Self::Run(args) => run::run(args),
            #[cfg(can_run)]
            Self::Matrix(args) => matrix::run(args),
            #[cfg(can_run)]
            Self::Env(args) => env::run(args),
            #[cfg(can_run)]
            Self::Translate(args) => translate::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Capture => capture::run(),
            Self::Gpus(args) => gpus::run(args),
            Self::Info(args) => info::run(args),
            Self::Cache(args) => cache::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
