//! One unit of judgement, and which of its files must run.

use super::tree::Tree;
use super::{TorchBuild, contents_of};
use anygpu_binary::kpack::PackedCodes;
use anygpu_binary::{Code, Contents, CudaVersion};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Package {
    pub name: String,
    pub version: Option<String>,
    pub files: Vec<CodeFile>,
    pub torch: Option<TorchBuild>,
    /// The toolkit that built it, where that is stated.
    pub cuda: Option<CudaVersion>,
    /// It may run code that cannot be seen here.
    pub has_unseen_code: bool,
    /// It stands for a `--code` list.
    pub is_list: bool,
    /// False beside torch in an environment.
    pub decides: bool,
    /// In an environment: what its main file links, and neither the environment nor this computer has.
    pub missing_libraries: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct CodeFile {
    pub path: String,
    pub contents: Contents,
    pub required: bool,
}

impl CodeFile {
    /// The library that looks here for the files of its GPU, if this is such a folder, as `rocblas/library` is.
    pub fn tensile_library(&self) -> Option<&'static str> {
        let parts: Vec<_> = self.path.split('/').collect();
        let is_owner = |name: &&str| self.contents.is_device_file && parts.contains(name) && parts.contains(&"library");
        ["rocblas", "hipblaslt", "hipsparselt"].into_iter().find(is_owner)
    }
}

const TORCH_LIBRARIES: [&str; 4] = ["libtorch_cuda.so", "libtorch_hip.so", "torch_cuda.dll", "torch_hip.dll"];
/// These compile kernels through Python, so none of their binaries shows it.
const COMPILERS: [&str; 7] =
    ["triton", "triton-rocm", "triton-windows", "pytorch-triton", "pytorch-triton-rocm", "tinygrad", "numba-cuda"];

fn is_torch_library(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| TORCH_LIBRARIES.contains(&name))
}

impl Package {
    pub fn of_list(codes: BTreeSet<Code>, cuda: Option<CudaVersion>) -> Self {
        let name = "the list".to_owned();
        let contents = Contents { ptx_needs: cuda, ..contents_of(codes) };
        let files = vec![CodeFile { path: name.clone(), contents, required: true }];
        Self { name, files, is_list: true, decides: true, ..Self::default() }
    }

    pub fn of_file(name: &str, contents: Contents, packed: PackedCodes) -> Self {
        let mut tree = Tree::default();
        tree.files.push((name.to_owned(), contents));
        tree.packed = packed;
        Self::of_tree(name, tree, None)
    }

    /// `device_packages` are the targets whose kpack archives are installed, if that is known from outside the tree.
    pub fn of_tree(name: &str, tree: Tree, device_packages: Option<BTreeSet<Code>>) -> Self {
        let (name, version) = match (&tree.torch, tree.distribution) {
            (Some(torch), _) => ("torch".to_owned(), Some(torch.version.clone())),
            (None, Some((name, version))) => (name, Some(version)),
            (None, None) => (name.to_owned(), None),
        };
        let mut has_unseen_code = COMPILERS.contains(&name.as_str());
        let mut found = join_loose_files(tree.files);
        let is_rocm_torch = tree.torch.as_ref().is_some_and(|torch| torch.rocm.is_some());
        let has_device_packages = device_packages.as_ref().is_some_and(|targets| !targets.is_empty());
        if is_rocm_torch && has_device_packages && !found.keys().any(|path| is_torch_library(path)) {
            found.insert("torch/lib/libtorch_hip.so".into(), Contents { uses_kpack: true, ..Contents::default() });
        }
        let mut files = Vec::new();
        for (path, mut contents) in found {
            has_unseen_code |= contents.makes_code_at_run_time || contents.uses_kpack;
            for (_, codes) in contents.kpack_reference.iter().flat_map(|reference| reference.bundles_in(&tree.packed)) {
                *contents.groups.entry(codes.clone()).or_default() += 1;
            }
            if let Some(targets) =
                device_packages.as_ref().filter(|_| contents.uses_kpack && contents.groups.is_empty())
            {
                contents.groups.insert(targets.clone(), 1);
            }
            if !contents.groups.is_empty() {
                files.push(CodeFile { path, contents, required: false });
            }
        }
        let is_gpu_torch = tree.torch.as_ref().is_some_and(|torch| !torch.is_cpu_only());
        mark_required(&mut files);
        let cuda = tree.torch.as_ref().and_then(|torch| torch.cuda);
        has_unseen_code |= is_gpu_torch;
        Self { name, version, files, torch: tree.torch, cuda, has_unseen_code, decides: true, ..Self::default() }
    }

    pub fn is_of_interest(&self) -> bool {
        !self.files.is_empty() || self.has_unseen_code || self.torch.is_some()
    }

    pub fn main_file(&self) -> Option<&CodeFile> {
        self.files.iter().filter(|file| file.required).min_by_key(|file| file.tensile_library().is_some())
    }

    /// Whether it brings rocBLAS's files, on which the matrix products of every package beside it depend.
    pub fn has_blas_files(&self) -> bool {
        self.files.iter().any(|file| file.tensile_library() == Some("rocblas"))
    }
}

/// The main file must run, and so must its per-target files. So must rocBLAS's: programs do without the other libraries
/// where those lack a GPU, but fall back on that one.
fn mark_required(files: &mut [CodeFile]) {
    let rank = |file: &&mut CodeFile| {
        (is_torch_library(&file.path), file.tensile_library().is_none(), file.contents.code_bytes)
    };
    let Some(main) = files.iter_mut().max_by_key(rank) else { return };
    main.required = true;
    let main_path = main.path.clone();
    for file in files {
        let is_needed = |library| library == "rocblas" || main_path.contains(&format!("lib{library}."));
        file.required |= file.tensile_library().is_some_and(is_needed);
    }
}

/// A library picks among a folder's per-target files as a driver picks within a bundle. So they count as one file.
fn join_loose_files(files: Vec<(String, Contents)>) -> BTreeMap<String, Contents> {
    let mut joined = BTreeMap::new();
    let mut loose: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (path, contents) in files {
        if contents.is_device_file && is_for_one_target(&contents) {
            loose.entry(folder_above_targets(&path)).or_default().push((path, contents));
        } else {
            joined.insert(path, contents);
        }
    }
    for (folder, files) in loose {
        if files.len() == 1 {
            joined.extend(files);
            continue;
        }
        let mut all = Contents { is_device_file: true, ..Contents::default() };
        for (_, contents) in files.iter() {
            all.absorb(contents);
        }
        all.groups = contents_of(all.codes().into_iter().cloned()).groups;
        joined.insert(format!("{folder}*"), all);
    }
    joined
}

fn is_for_one_target(contents: &Contents) -> bool {
    let target = |code: &Code| match code {
        Code::Amd(amd) => amd.isa.to_string(),
        Code::Cuda(cuda) => cuda.capability.to_string(),
        other => other.to_string(),
    };
    contents.codes().into_iter().map(target).collect::<BTreeSet<_>>().len() == 1
}

/// Both `kernels/a_gfx942.co` and `kernels/gfx942/a.co` give `kernels/`.
fn folder_above_targets(path: &str) -> String {
    let names_a_target = |part: &str| {
        let number = part.strip_prefix("gfx").or(part.strip_prefix("sm")).unwrap_or_default();
        number.trim_start_matches('_').starts_with(|c: char| c.is_ascii_digit())
    };
    path.split_inclusive('/').take_while(|part| part.ends_with('/') && !names_a_target(part)).collect()
}
