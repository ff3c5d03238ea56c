//! From paths and lists to packages, each with the files in it that hold GPU code.

mod environment;
mod libraries;
mod package;
mod torch_build;
mod tree;

pub use package::{CodeFile, Package};
pub use torch_build::TorchBuild;

use crate::{Request, code_list, parse_cuda_version};
use anygpu_binary::{Contents, Span, Zip, limits};
use anygpu_device::env::Lookup;
use anygpu_device::{Error, Result};
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use tree::Tree;

/// Told, as an archive is read, its name and how many of its bytes are done, out of how many.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

#[derive(Default)]
pub struct Survey {
    pub packages: Vec<Package>,
    /// The folders that were read as Python environments.
    pub environment: Vec<PathBuf>,
    /// Installed beside torch, and built for just that torch: names and versions.
    pub companions: Vec<(String, String)>,
    pub notes: Vec<String>,
}

pub fn run(request: &Request, env: Lookup, progress: Progress) -> Result<Survey> {
    let cuda = request.cuda.as_deref().map(parse_cuda_version).transpose()?;
    let mut survey = Survey::default();
    if let Some(list) = &request.code {
        survey.packages.push(Package::of_list(code_list::parse(list)?, cuda));
    }
    for path in &request.paths {
        survey.add_path(path, env, progress)?;
    }
    if request.code.is_none() && request.paths.is_empty() {
        survey.add_environment(request.environment.clone().unwrap_or_else(|| environment::active(env)), env)?;
    }
    for package in &mut survey.packages {
        package.cuda = package.cuda.or(cuda);
    }
    Ok(survey)
}

fn unreadable(name: impl Display, cause: impl Display) -> Error {
    Error::new(format!("cannot read {name}: {cause}"))
}

/// Lends a regular file's bytes. A pipe or a device is refused before it can block.
fn with_file<T>(path: &Path, read: impl FnOnce(Span) -> Result<T>) -> Result<T> {
    let metadata = path.metadata().map_err(|cause| unreadable(path.display(), cause))?;
    if !metadata.is_file() {
        return Err(unreadable(path.display(), "it is not a regular file"));
    }
    let file = File::open(path).map_err(|cause| unreadable(path.display(), cause))?;
    read(Span::new(&file, metadata.len()))
}

impl Survey {
    fn add_path(&mut self, path: &Path, env: Lookup, progress: Progress) -> Result<()> {
        const PACKED: [&str; 10] = ["tar", "gz", "tgz", "xz", "zst", "bz2", "7z", "deb", "rpm", "conda"];
        let name = path.to_string_lossy();
        if path.is_dir() {
            let sites = environment::package_folders(path);
            return if sites.is_empty() { self.add_folder(path, progress) } else { self.add_environment(sites, env) };
        }
        with_file(path, |file| {
            if path.extension().is_some_and(|ending| PACKED.iter().any(|packed| ending == *packed)) {
                return Err(unreadable(&name, "of archives, only wheels and zip files are read")
                    .hint("unpack it, and name the folder"));
            }
            let head = file.head(Zip::MAGIC.len()).map_err(|cause| unreadable(&name, cause))?;
            if head == Zip::MAGIC || name.ends_with(".whl") || name.ends_with(".zip") {
                return self.add_archive(&name, file, 1, progress);
            }
            let contents = Contents::read(&name, file).map_err(|cause| unreadable(&name, cause))?;
            let real_path = path.canonicalize().map_err(|cause| unreadable(&name, cause))?;
            let installed = contents.kpack_reference.as_ref().map(|reference| reference.installed(&real_path, env));
            let installed = installed.transpose().map_err(|cause| unreadable(&name, cause))?;
            self.packages.push(Package::of_file(&name, contents, installed.unwrap_or_default()));
            Ok(())
        })
    }

    fn add_folder(&mut self, folder: &Path, progress: Progress) -> Result<()> {
        let mut tree = Tree::default();
        let before = self.packages.len();
        // With its own name in front, a folder that is the torch package is known as that.
        let absolute = std::path::absolute(folder).map_err(|cause| unreadable(folder.display(), cause))?;
        for entry in tree::files_in(&absolute) {
            let (name, path) = entry?;
            if name.ends_with(".whl") {
                with_file(&path, |file| self.add_archive(&name, file, 1, progress))?;
            } else {
                tree.add_file(name, &path)?;
            }
        }
        self.add_tree(&folder.to_string_lossy(), tree, before);
        Ok(())
    }

    fn add_archive(&mut self, name: &str, file: Span, depth: u64, progress: Progress) -> Result<()> {
        let zip = limits::ARCHIVE_NESTING.check(depth).and_then(|_| Zip::open(file));
        let zip = zip.map_err(|cause| unreadable(name, cause))?;
        let members = zip.members().iter().filter(|member| tree::is_worth_reading(&member.name));
        let total = members.clone().map(|member| member.size).sum();
        let mut tree = Tree::default();
        let mut done = 0;
        let before = self.packages.len();
        for member in members {
            progress(name, done, total);
            let place = format!("{} in {name}", member.name);
            let read = zip.with_member(member, |file| {
                if member.name.ends_with(".whl") {
                    return self.add_archive(&place, file, depth + 1, progress);
                }
                tree.add(member.name.clone(), file).map_err(|cause| unreadable(&place, cause))
            });
            read.map_err(|cause| unreadable(&place, cause))??;
            done += member.size;
        }
        self.add_tree(name, tree, before);
        Ok(())
    }

    /// A folder or archive that only holds wheels is no package of its own.
    fn add_tree(&mut self, name: &str, tree: Tree, packages_before: usize) {
        let package = Package::of_tree(name, tree, None);
        if package.is_of_interest() || self.packages.len() == packages_before {
            self.packages.push(package);
        }
    }
}

/// One bundle or fatbin with this code.
fn contents_of(codes: impl IntoIterator<Item = anygpu_binary::Code>) -> Contents {
    Contents { groups: [(codes.into_iter().collect(), 1)].into(), ..Contents::default() }
}
