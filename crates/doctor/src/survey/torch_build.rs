//! Which build of torch a package is.

use anygpu_binary::CudaVersion;

/// What `torch/version.py` says.
#[derive(Clone, Debug)]
pub struct TorchBuild {
    pub version: String,
    pub cuda: Option<CudaVersion>,
    pub rocm: Option<String>,
}

impl TorchBuild {
    pub fn parse(source: &str) -> Option<Self> {
        let assigned = |variable: &str| {
            let mut assignments = source.lines().filter_map(|line| line.split_once('='));
            let (_, value) = assignments.find(|(left, _)| left.split(':').next().map(str::trim) == Some(variable))?;
            Some(value.trim().trim_matches(['\'', '"']))
        };
        let text = |variable| assigned(variable).filter(|value| *value != "None");
        assigned("cuda").or(assigned("hip"))?;
        Some(Self {
            version: text("__version__")?.to_owned(),
            cuda: text("cuda").and_then(CudaVersion::parse),
            rocm: text("rocm").or(text("hip")).map(str::to_owned),
        })
    }

    pub fn is_cpu_only(&self) -> bool {
        self.cuda.is_none() && self.rocm.is_none()
    }
}
