//! The native half of the Python package: it converts values, and holds no rule of its own.
//!
//! `python/anygpu/_native.pyi` lists these functions with their Python types.

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::collections::HashMap;
    use std::ffi::OsString;
    use std::path::PathBuf;

    use anygpu_device::memory::{self, MemoryClass, Policy, Pool};
    use anygpu_device::{Error, Machine, Os, Size, env};
    use anygpu_doctor::{Probe, Request, System, parse_cuda_version, torch};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    fn bad_input(error: Error) -> PyErr {
        PyValueError::new_err(error.to_string())
    }

    fn policy(fraction: Option<f64>, reserve: Option<&str>) -> PyResult<Policy> {
        let fraction = fraction.map(memory::checked_fraction).transpose().map_err(bad_input)?;
        let reserve = reserve.map(str::parse::<Size>).transpose().map_err(bad_input)?;
        Ok(Policy { fraction, reserve_bytes: reserve.map(|size| size.0) })
    }

    #[pyfunction]
    fn version() -> &'static str {
        env!("CARGO_PKG_VERSION")
    }

    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| anygpu::main(arguments))
    }

    /// Takes the first name of a target that is not empty.
    #[pyfunction]
    fn classify(integrated: bool, archs: Vec<String>, name: &str) -> (String, bool) {
        let arch = archs.iter().map(|arch| memory::bare_arch(arch)).find(|arch| !arch.is_empty()).unwrap_or_default();
        (arch.to_owned(), memory::classify(integrated, arch, name) == MemoryClass::Unified)
    }

    #[pyfunction]
    fn budget(
        unified: bool,
        total: u64,
        windows: bool,
        host_memory: Option<u64>,
        fraction: Option<f64>,
        reserve: Option<&str>,
    ) -> PyResult<(f64, u64, Option<&'static str>)> {
        let class = if unified { MemoryClass::Unified } else { MemoryClass::Discrete };
        let os = if windows { Os::Windows } else { Os::Linux };
        let budget = Pool { class, bytes: total, os, host_bytes: host_memory }.budget(policy(fraction, reserve)?);
        Ok((budget.fraction, budget.bytes, budget.hint))
    }

    /// The RAM of the virtual machine if this process is on one, else of the real one.
    #[pyfunction]
    fn host_memory() -> PyResult<Option<u64>> {
        let machine = match env::lookup(env::MACHINE) {
            Some(_) => Machine::from_env().map_err(bad_input)?,
            None => Probe::of_real(&System::real()).machine,
        };
        Ok(machine.host.memory_bytes)
    }

    /// The answer, and a warning to issue with it.
    #[pyfunction]
    fn code_compatible_with_device(device: u32, code: u32, cuda: Option<&str>) -> PyResult<(bool, Option<String>)> {
        let cuda = cuda.map(parse_cuda_version).transpose().map_err(bad_input)?;
        Ok((torch::code_compatible_with_device(device, code, cuda), torch::unknown_code_warning(code)))
    }

    #[pyfunction]
    fn capability_warnings(
        devices: Vec<(String, u32)>,
        arch_list: Vec<String>,
        cuda: Option<&str>,
        version: &str,
        cpu: &str,
        releases: Option<HashMap<String, HashMap<String, Vec<u32>>>>,
    ) -> PyResult<Vec<String>> {
        let for_this_cpu = |(cuda, mut by_cpu): (String, HashMap<_, _>)| {
            Ok((parse_cuda_version(&cuda)?, by_cpu.remove(torch::cpu_key(cpu)).unwrap_or_default()))
        };
        let warnings = || {
            let cuda = cuda.map(parse_cuda_version).transpose()?;
            let releases = releases.map(|all| all.into_iter().map(for_this_cpu).collect::<Result<_, Error>>());
            let installation =
                torch::Installation { arch_list: &arch_list, cuda, version, cpu, releases: releases.transpose()? };
            torch::capability_warnings(&devices, &installation)
        };
        warnings().map_err(bad_input)
    }

    /// The report as JSON, and as text.
    #[pyfunction]
    fn doctor(
        py: Python,
        paths: Vec<PathBuf>,
        gpu: Option<String>,
        code: Option<String>,
        cuda: Option<String>,
        reserve: Option<&str>,
        environment: Vec<PathBuf>,
    ) -> PyResult<(String, String)> {
        let request =
            Request { gpu, paths, code, cuda, environment: Some(environment), policy: policy(None, reserve)? };
        let report =
            py.detach(|| anygpu_doctor::examine(&request, &System::real(), &|_, _, _| {})).map_err(bad_input)?;
        Ok((serde_json::to_string(&report).expect("a report has a JSON form"), report.to_string()))
    }
}
