//! Translation without a launch: to fill the cache, or to show a stage of it.

use std::collections::HashSet;

use anygpu_session::{BackendName, Checks};
use anygpu_translate::{Listing, Program, PtxKernel, Start};

use crate::cpu::{Compilation, host_cpu};
use crate::cuda::translation::{ahead_variant, translate_ahead};
use crate::{Error, KernelSource, Result};

#[derive(Clone, Copy)]
pub enum Stage {
    /// The AMD instructions that a kernel can reach.
    Assembly,
    WaveIr,
    /// How the CPU makes each memory access.
    Plans,
    Llvm,
    Ptx,
}

#[derive(Clone, Copy)]
pub struct Translator {
    pub backend: BackendName,
    /// The size of the workgroups. Without one the code serves any, and is slower.
    pub block: Option<[u32; 3]>,
}

impl Translator {
    pub fn fill_cache(self, kernel: &KernelSource) -> Result<()> {
        match self.backend {
            BackendName::Cpu => Compilation {
                source: kernel,
                start: Start::Launch(self.block),
                checks: Checks::default(),
                steering: None,
            }
            .translate_ahead(),
            BackendName::Cuda => translate_ahead(kernel, self.block),
        }
    }

    /// For the card, LLVM IR and PTX are one module. Other stages are a section for each kernel.
    pub fn show(self, kernels: &[KernelSource], stage: Stage) -> Result<String> {
        let sections = |section: &dyn Fn(&KernelSource) -> Result<String>| {
            kernels.iter().map(|kernel| Ok(format!("; {}\n{}\n", kernel.name(), section(kernel)?))).collect()
        };
        match (stage, self.backend) {
            (Stage::Assembly, _) => sections(&|kernel| {
                let line = |(address, text): &(u64, &str)| format!("{address:6x}  {text}\n");
                Ok(self.program(kernel)?.instructions().iter().map(line).collect())
            }),
            (Stage::WaveIr, _) => sections(&|kernel| Ok(self.program(kernel)?.wave_ir().to_string())),
            (Stage::Plans, BackendName::Cpu) => sections(&|kernel| Ok(self.program(kernel)?.plans(host_cpu()?))),
            (Stage::Plans, BackendName::Cuda) => {
                Err(Error::Unsupported("only the CPU back end plans memory accesses".into()))
            }
            (Stage::Llvm, BackendName::Cpu) => {
                sections(&|kernel| Ok(self.program(kernel)?.for_cpu(host_cpu()?, Checks::default()).llvm_ir))
            }
            (Stage::Llvm, BackendName::Cuda) => Ok(PtxKernel::llvm_ir(&self.entries(kernels)?)),
            (Stage::Ptx, _) => {
                let ptx =
                    PtxKernel::ptx(&self.entries(kernels)?).map_err(|error| Error::Unavailable(error.to_string()));
                Ok(String::from_utf8_lossy(&ptx?).into_owned())
            }
        }
    }

    fn program(self, kernel: &KernelSource) -> Result<Program<'_>> {
        let program = kernel.code()?.explore_far(&mut Listing::default(), Start::Launch(self.block));
        program.map_err(|error| kernel.explain(error))
    }

    /// Each has its kernel's name, as far as PTX allows and no earlier one has it.
    fn entries(self, kernels: &[KernelSource]) -> Result<Vec<PtxKernel>> {
        let mut taken = HashSet::new();
        let entry = |kernel: &KernelSource| {
            let mut name = kernel.metadata().name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            if name.len() < 2 || name.starts_with(|letter: char| letter.is_ascii_digit()) {
                name.insert_str(0, "k_");
            }
            let candidates = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name}_{count}")));
            let name = candidates.into_iter().find(|name| taken.insert(name.clone())).expect("there is no end of them");
            Ok(kernel.whole(&mut Listing::default(), self.block)?.for_card(ahead_variant(kernel, self.block), &name))
        };
        kernels.iter().map(entry).collect()
    }
}
