//! Which NVIDIA driver a CUDA version needs, from NVIDIA's release notes and its guide to compatibility.

use anygpu_binary::CudaVersion;
use std::fmt;

/// The driver branch that came with each toolkit.
#[rustfmt::skip]
const BRANCHES: &[(u16, u16, u32)] = &[
    (9, 0, 384), (9, 1, 390), (9, 2, 396), (10, 0, 410), (10, 1, 418), (10, 2, 440),
    (11, 0, 450), (11, 1, 455), (11, 2, 460), (11, 3, 465), (11, 4, 470), (11, 5, 495), (11, 6, 510), (11, 7, 515),
    (11, 8, 520), (12, 0, 525), (12, 1, 530), (12, 2, 535), (12, 3, 545), (12, 4, 550), (12, 5, 555), (12, 6, 560),
    (12, 7, 565), (12, 8, 570), (12, 9, 575), (13, 0, 580), (13, 1, 590), (13, 2, 595),
];

/// The first number of a driver's version. It prints as advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch(u32);

impl Branch {
    pub fn of_version(version: &str) -> Option<Self> {
        version.trim().split('.').next()?.parse().ok().map(Self)
    }

    /// From CUDA 11 on, machine code runs on any driver of its toolkit's major version.
    pub fn for_machine_code(cuda: CudaVersion) -> Self {
        Self::for_ptx(if cuda.0 >= 11 { CudaVersion(cuda.0, 0) } else { cuda })
    }

    /// A driver compiles no PTX that is newer than itself. Past the table's end this is a lower bound.
    pub fn for_ptx(cuda: CudaVersion) -> Self {
        let row = BRANCHES.iter().rfind(|&&(major, minor, _)| CudaVersion(major, minor) <= cuda);
        row.map_or(Self(0), |&(major, minor, branch)| Self(branch + u32::from(CudaVersion(major, minor) < cuda)))
    }

    /// An unknown driver is taken to be new enough.
    pub fn is_met_by(self, installed: Option<Self>) -> bool {
        installed.is_none_or(|installed| installed >= self)
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVIDIA driver {} or later", self.0)
    }
}
