//! `anygpu translate`: checks the options, and hands the work to the embedded tool.

use std::ffi::OsStr;
use std::path::PathBuf;

use anygpu_device::{Error, env};
use anygpu_session::{BackendName, Settings};
use anyhow::Result;

use crate::kernel_cache::{self, KernelCache};
use crate::launch::{machine_variable, tool};
use crate::machine_args::MachineArgs;
use crate::output::say;

const MOST_BLOCK_THREADS: u32 = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// A program, library, bundle or code object
    file: PathBuf,
    /// The GPUs whose code to take, as for `run` [default: $ANYGPU_MACHINE]
    #[arg(long, value_name = "GPUS")]
    gpu: Option<String>,
    /// Only the kernels of this name, or else those with it in their names. May be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// What to translate for: cpu or cuda. It need not be present [default: cpu]
    #[arg(long, value_name = "NAME")]
    backend: Option<BackendName>,
    /// Make faster code that serves only blocks of this size, such as 256 or 16,16
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_block)]
    block: Option<[u32; 3]>,
    /// Print this stage, and leave the cache alone
    #[arg(long, value_name = "STAGE", value_parser = ["asm", "ir", "plans", "llvm", "ptx"])]
    emit: Option<String>,
}

pub fn run(args: Args) -> Result<u8> {
    let machine = machine_variable(&MachineArgs { gpu: args.gpu, memory: None }.machine()?)?;
    if args.emit.as_deref() == Some("ptx") && args.backend == Some(BackendName::Cpu) {
        return Err(Error::new("the cpu back end makes no PTX").hint("write `--backend cuda`").into());
    }
    let (limit, fills_cache) = (kernel_cache::limit()?, args.emit.is_none());
    let options = [
        args.backend.or(Settings::from_env()?.backend).unwrap_or_default().to_string(),
        args.emit.unwrap_or_default(),
        args.block.map(|[x, y, z]| format!("{x},{y},{z}")).unwrap_or_default(),
    ];
    let arguments: Vec<_> = options.iter().chain(&args.kernel).map(OsStr::new).chain([args.file.as_os_str()]).collect();
    let status = tool::run("translate", &arguments, &[(env::MACHINE, &machine)])?;
    if fills_cache && status == 0 {
        let cache = KernelCache::open()?;
        anyhow::ensure!(cache.files() > 0, "nothing could be kept in {}", cache.folder.display());
        if cache.bytes() > limit.0 {
            say(format_args!("the next run will prune the cache to {limit}\nhint: raise {}", env::CACHE_LIMIT));
        }
    }
    Ok(status)
}

fn parse_block(text: &str) -> anygpu_device::Result<[u32; 3]> {
    let parse = || {
        let mut block = [1_u32; 3];
        for (axis, size) in text.split([',', 'x']).enumerate() {
            *block.get_mut(axis)? = size.trim().parse().ok()?;
        }
        (1..=MOST_BLOCK_THREADS).contains(&block.into_iter().fold(1, u32::saturating_mul)).then_some(block)
    };
    parse().ok_or_else(|| Error::new(format!("a block has up to three sizes, and 1 to {MOST_BLOCK_THREADS} threads")))
}
