//! Python environments: where their packages lie, and which package each file belongs to.

use super::libraries::Libraries;
use super::tree::{self, Tree, distribution_of};
use super::{Package, Survey, unreadable};
use anygpu_binary::Code;
use anygpu_binary::kpack::{self, PackedCodes};
use anygpu_device::Result;
use anygpu_device::env::Lookup;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMPANIONS: [&str; 2] = ["torchvision", "torchaudio"];
const TORCH_DEVICE_PACKAGE: &str = "amd-torch-device-";
const ROCM_DEVICE_PACKAGE: &str = "rocm-sdk-device-";

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths: BTreeSet<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.into_iter()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The package folders of a virtual or conda environment, or the folder itself if it is one. Otherwise none.
pub fn package_folders(folder: &Path) -> Vec<PathBuf> {
    let settings = fs::read_to_string(folder.join("pyvenv.cfg"));
    if settings.is_err() && !folder.join("conda-meta").is_dir() {
        let has_packages = entries(folder).any(|entry| distribution_of(&file_name(&entry)).is_some());
        let is_site = has_packages || file_name(folder) == "site-packages";
        return if is_site { vec![folder.into()] } else { Vec::new() };
    }
    let settings = settings.unwrap_or_default();
    let setting = |key| settings.lines().filter_map(|line| line.split_once('=')).find(|pair| pair.0.trim() == key);
    let mut prefixes = vec![folder.to_owned()];
    if setting("include-system-site-packages").is_some_and(|(_, value)| value.trim() == "true") {
        prefixes.extend(setting("home").map(|(_, home)| Path::new(home.trim()).with_file_name("")));
    }
    let libraries = prefixes.iter().flat_map(|prefix| {
        let versioned = entries(&prefix.join("lib")).chain(entries(&prefix.join("lib64")));
        versioned.filter(|library| file_name(library).starts_with("py")).chain([prefix.join("Lib")])
    });
    let mut seen = BTreeSet::new();
    let sites = libraries.flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    sites.filter(|site| site.canonicalize().is_ok_and(|real| seen.insert(real))).collect()
}

/// The package folders of the Python that a shell would start.
pub fn active(env: Lookup) -> Vec<PathBuf> {
    let activated =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(|name| env(name).filter(|path| !path.is_empty()));
    let path = env("PATH").unwrap_or_default();
    let names = ["python3", "python", "python.exe"];
    let python =
        std::env::split_paths(&path).flat_map(|bin| names.map(|name| bin.join(name))).find(|file| file.is_file());
    let prefix = activated.map(PathBuf::from).or_else(|| Some(python.as_ref()?.parent()?.parent()?.to_owned()));
    let sites = prefix.map(|prefix| package_folders(&prefix)).filter(|sites| !sites.is_empty());
    sites.or_else(|| ask(&python?)).unwrap_or_default()
}

/// A system Python, or a shim for one, has its own idea of where packages go. `-I -S` keeps it from running any.
fn ask(python: &Path) -> Option<Vec<PathBuf>> {
    const SCRIPT: &str = "import site; print(site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";
    let output = Command::new(python).args(["-I", "-S", "-c", SCRIPT]).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).filter(|site| site.is_dir()).collect())
}

impl Survey {
    pub(super) fn add_environment(&mut self, sites: Vec<PathBuf>, env: Lookup) -> Result<()> {
        let mut installed = BTreeMap::new();
        let mut libraries = Libraries::new(env);
        for site in &sites {
            for (name, package) in read_site(site, &mut libraries)? {
                // As on Python's path, the first folder wins.
                installed.entry(name).or_insert(package);
            }
        }
        let targets_of = |prefix| -> BTreeSet<Code> {
            installed.keys().filter_map(|name| name.strip_prefix(prefix)?.parse().ok().map(Code::Amd)).collect()
        };
        let (torch_targets, rocm_targets) = (targets_of(TORCH_DEVICE_PACKAGE), targets_of(ROCM_DEVICE_PACKAGE));
        let has_torch = installed.values().any(|package| package.tree.torch.is_some());
        // Archives come in packages of their own.
        let mut packed = PackedCodes::new();
        for package in installed.values() {
            kpack::merge(&mut packed, &package.tree.packed);
        }
        for (name, Installed { mut tree, damage }) in installed {
            if tree.files.iter().any(|(_, contents)| contents.uses_kpack) {
                tree.packed = packed.clone();
            }
            let decides = !has_torch || tree.torch.is_some();
            match damage {
                Some(error) if decides => return Err(error),
                Some(error) => self.notes.push(error.message),
                None => {}
            }
            if COMPANIONS.contains(&name.as_str()) {
                self.companions.extend(tree.distribution.clone());
            }
            if name.starts_with(TORCH_DEVICE_PACKAGE) || name.starts_with(ROCM_DEVICE_PACKAGE) {
                continue;
            }
            let targets = if tree.torch.is_some() { &torch_targets } else { &rocm_targets };
            let mut package = Package::of_tree(&name, tree, Some(targets.clone()));
            package.decides = decides || package.has_blas_files();
            if let Some(main) = package.main_file().filter(|_| decides) {
                let path = sites.iter().map(|site| site.join(&main.path)).find(|path| path.is_file());
                package.missing_libraries = path.map(|path| libraries.missing_for(path)).unwrap_or_default();
            }
            self.packages.extend(Some(package).filter(Package::is_of_interest));
        }
        if sites.is_empty() {
            self.notes.push("no Python environment was found: activate one, or name a file or folder".into());
        }
        self.environment.extend(sites);
        Ok(())
    }
}

#[derive(Default)]
struct Installed {
    tree: Tree,
    /// The first of its files that could not be read.
    damage: Option<anygpu_device::Error>,
}

/// A file belongs to the distribution whose `RECORD` lists it, or else to its top folder.
fn read_site(site: &Path, libraries: &mut Libraries) -> Result<BTreeMap<String, Installed>> {
    site.read_dir().map_err(|cause| unreadable(site.display(), cause))?;
    let mut packages: BTreeMap<String, Installed> = BTreeMap::new();
    let (mut owners, mut roots) = (HashMap::new(), Vec::new());
    for entry in entries(site) {
        let Some((name, version)) = distribution_of(&file_name(&entry)) else {
            roots.push(entry);
            continue;
        };
        let record = fs::read_to_string(entry.join("RECORD")).unwrap_or_default();
        // Each line is a path, a hash and a size. A path with a comma is quoted.
        let paths = record.lines().filter_map(|line| Some(line.rsplitn(3, ',').last()?.trim_matches('"')));
        owners.extend(paths.filter(|path| tree::is_worth_reading(path)).map(|path| (path.to_owned(), name.clone())));
        packages.entry(name.clone()).or_default().tree.distribution = Some((name.clone(), version));
    }
    for root in roots.iter().filter(|root| root.exists()) {
        for file in tree::files_in(root) {
            if let Ok((_, path)) = &file {
                libraries.add(path);
            }
            let owner = file.as_ref().ok().and_then(|(name, _)| owners.get(name).cloned());
            let package = packages.entry(owner.unwrap_or_else(|| file_name(root))).or_default();
            if let Err(error) = file.and_then(|(name, path)| package.tree.add_file(name, &path)) {
                package.damage.get_or_insert(error);
            }
        }
    }
    Ok(packages)
}
