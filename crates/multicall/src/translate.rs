//! The work of `anygpu translate`.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anygpu_backend::ahead::{Stage, Translator};
use anygpu_backend::{self as backend, HashedCode, KernelSource};
use anygpu_binary::kpack::Reference;
use anygpu_binary::{Bundle, limits, printable};
use anygpu_device::{Machine, Target, env};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// LLVM recurses deeply in large kernels.
const STACK_BYTES: usize = 8 << 20;

/// The command has checked `options`. One that was not given is empty. Says whether every kernel was translated.
pub fn run(options: &[String], file: &Path) -> Result<bool> {
    let [backend, stage, block, wanted @ .., _file] = options else {
        return Err("start this by `anygpu translate`".into());
    };
    let block = block.split(',').flat_map(str::parse).collect::<Vec<u32>>().try_into().ok();
    let translator = Translator { backend: backend.parse()?, block };
    let shown = printable(&file.to_string_lossy()).into_owned();
    let kernels = kernels_in(file).map_err(|error| format!("{shown}: {error}"))?;
    let kernels = choose(kernels, wanted).map_err(|missing| {
        format!("{shown} has no kernel with `{}` in its name\nhint: `--emit asm` shows them all", printable(missing))
    })?;
    let stage = match stage.as_str() {
        "asm" => Stage::Assembly,
        "ir" => Stage::WaveIr,
        "plans" => Stage::Plans,
        "llvm" => Stage::Llvm,
        "ptx" => Stage::Ptx,
        _ => return fill_cache(translator, &kernels),
    };
    match io::stdout().write_all(translator.show(&kernels, stage)?.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(true),
    }
}

/// A pipe or a device might never end.
fn read(file: &Path) -> Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    limits::FILE_BYTES.check(metadata.len())?;
    Ok(std::fs::read(file)?)
}

/// Those that it holds, or else those that have been moved out to kpack archives.
fn bundles_of<'a>(file: &Path, bytes: &'a [u8]) -> Result<Vec<Bundle<'a>>> {
    let Some(reference) = Reference::of_file(bytes)? else { return Ok(Bundle::all_in(bytes)?) };
    let file = file.canonicalize()?;
    let installed = reference.installed(&file, &env::lookup)?;
    reference.bundles_in(&installed).map(|(number, _)| Ok(reference.bundle(&file, number, &env::lookup)?)).collect()
}

/// Those of the code that the machine's devices would load. There is at least one.
fn kernels_in(file: &Path) -> Result<Vec<KernelSource>> {
    let (machine, bytes) = (Machine::from_env()?, read(file)?);
    let mut targets = Vec::new();
    for device in &machine.devices {
        if let Target::Amd(target) = device.target
            && !targets.contains(&target)
        {
            targets.push(target);
        }
    }
    let (bundles, mut kernels) = (bundles_of(file, &bytes)?, Vec::new());
    for bundle in &bundles {
        let is_chosen =
            |entry| targets.iter().filter_map(|target| bundle.select(target)).any(|one| std::ptr::eq(one, entry));
        for entry in bundle.entries().iter().filter(|&entry| is_chosen(entry)) {
            let code = HashedCode::new(Arc::new(bundle.code_object(entry)?));
            let runnable = (0..code.kernels().len()).filter(|&index| !code.is_empty(&code.kernels()[index]));
            kernels.extend(runnable.map(|index| code.source(index)));
        }
    }
    if kernels.is_empty() {
        let targets: Vec<_> = targets.iter().map(ToString::to_string).collect();
        let message =
            format!("it has no kernel for {}\nhint: `anygpu doctor` shows what it carries", targets.join(" or "));
        return Err(message.into());
    }
    Ok(kernels)
}

/// For each wanted name, the kernels that have it, with or without their parameters, or else those whose names contain
/// it. The error is a name that finds none.
fn choose(kernels: Vec<KernelSource>, wanted: &[String]) -> std::result::Result<Vec<KernelSource>, &str> {
    let names: Vec<_> = kernels.iter().map(|kernel| [kernel.metadata().name.clone(), kernel.name()]).collect();
    let mut chosen = vec![wanted.is_empty(); kernels.len()];
    for wanted in wanted {
        let find = |matches: &dyn Fn(&String) -> bool| {
            let found: Vec<_> = (0..names.len()).filter(|&index| names[index].iter().any(matches)).collect();
            Some(found).filter(|found| !found.is_empty())
        };
        let named = find(&|name| name == wanted || name.split('(').next() == Some(wanted));
        let found = named.or_else(|| find(&|name| name.contains(wanted))).ok_or(wanted.as_str())?;
        for index in found {
            chosen[index] = true;
        }
    }
    Ok(kernels.into_iter().zip(chosen).filter_map(|(kernel, chosen)| chosen.then_some(kernel)).collect())
}

/// On every core. One kernel's failure is told and the rest go on, unless none can be translated.
fn fill_cache(translator: Translator, kernels: &[KernelSource]) -> Result<bool> {
    let [claimed, done, failed] = [0; 3].map(AtomicUsize::new);
    let (fatal, total, is_terminal) = (OnceLock::new(), kernels.len(), io::stderr().is_terminal());
    let work = || {
        while let Some(kernel) = kernels.get(claimed.fetch_add(1, Relaxed)).filter(|_| fatal.get().is_none()) {
            match translator.fill_cache(kernel) {
                Ok(()) => {}
                Err(error @ backend::Error::Unavailable(_)) => return drop(fatal.set(error)),
                Err(error) => {
                    failed.fetch_add(1, Relaxed);
                    eprintln!("anygpu: {error}");
                }
            }
            // A log gets a line for each tenth of a long job.
            let done = done.fetch_add(1, Relaxed) + 1;
            if done < total && (is_terminal || done.is_multiple_of((total / 10).max(10))) {
                eprint!("anygpu: {done} of {total} kernels{}", if is_terminal { '\r' } else { '\n' });
            }
        }
    };
    std::thread::scope(|scope| {
        let mut cores = 0..std::thread::available_parallelism().map_or(1, usize::from).min(total);
        cores.try_for_each(|_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map(drop))
    })?;
    if let Some(error) = fatal.into_inner() {
        return Err(error.into());
    }
    let failed = failed.into_inner();
    eprintln!("anygpu: {} of {total} kernels are translated for {}", total - failed, translator.backend);
    Ok(failed == 0)
}
