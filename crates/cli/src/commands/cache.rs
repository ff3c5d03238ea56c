//! `anygpu cache`: shows, prunes or clears the translated kernels.

use anygpu_device::{Size, env};
use serde_json::json;

use crate::kernel_cache::{self, KernelCache};
use crate::output::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cache's folder, size and limit (the default)
    Show,
    /// Remove the least recently used kernels until the cache fits its limit
    Prune {
        /// The size to prune to [default: $ANYGPU_CACHE_LIMIT, else 2GiB]
        #[arg(long, value_name = "SIZE")]
        limit: Option<Size>,
    },
    /// Remove every kernel
    Clear,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let usual_limit = kernel_cache::limit()?;
    let mut cache = KernelCache::open()?;
    let (files_before, bytes_before) = (cache.files(), cache.bytes());
    let prune_to = match args.action {
        None | Some(Action::Show) => None,
        Some(Action::Prune { limit }) => Some(limit.unwrap_or(usual_limit)),
        Some(Action::Clear) => Some(Size(0)),
    };
    if let Some(limit) = prune_to {
        cache.prune(limit)?;
    }
    let (removed_files, removed_bytes) = (files_before - cache.files(), bytes_before - cache.bytes());

    if args.json {
        output::print_json(&json!({
            "folder": cache.folder.to_string_lossy(), "files": cache.files(), "bytes": cache.bytes(),
            "limit_bytes": usual_limit.0, "removed_files": removed_files, "removed_bytes": removed_bytes,
        }))?;
        return Ok(0);
    }
    let amount = |bytes, files| format!("{} in {}", Size(bytes), counted(files, "file"));
    let mut rows = vec![
        vec!["folder".to_owned(), cache.folder.display().to_string()],
        vec!["size".to_owned(), amount(cache.bytes(), cache.files())],
        vec!["limit".to_owned(), format!("{usual_limit} ({})", env::CACHE_LIMIT)],
    ];
    rows.extend(prune_to.map(|_| vec!["removed".to_owned(), amount(removed_bytes, removed_files)]));
    output::print(output::table(&rows))?;
    Ok(0)
}
