//! The `.llvm.offloading` section, which OpenMP and clang's new offload driver write. See "Offloading Design &
//! Internals" in clang's documentation.

use super::Contents;
use crate::span::{Span, field};
use crate::{Code, CudaCode, Error, limits};

const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
const IMAGE_PTX: u64 = 5;

impl Contents {
    /// Each image has one target, so those of a section are one group.
    pub(super) fn add_offloading(&mut self, section: Span) -> Result<(), Error> {
        let mut images = Self::default();
        images.add_each(section, Self::add_offload_image)?;
        self.add_group(images.codes().into_iter().cloned().collect(), images.code_bytes);
        self.makes_code_at_run_time |= images.makes_code_at_run_time;
        Ok(())
    }

    fn add_offload_image(&mut self, rest: Span) -> Result<u64, Error> {
        let header: [u8; 32] = rest.array(0)?;
        let image = rest.part(0, field(&header, 8..16))?;
        if !header.starts_with(&MAGIC) || image.size() < header.len() as u64 {
            return Err(Error::damaged("offload binary", "its header is wrong"));
        }
        if field(&header, 4..8) != 1 {
            self.makes_code_at_run_time = true;
            return Ok(image.size());
        }
        let entry: [u8; 24] = image.array(field(&header, 16..24))?;
        let text = |offset| -> Result<String, Error> {
            let bytes = image.after(offset)?.head(256)?;
            Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
        };
        let pairs = image.after(field(&entry, 8..16))?;
        for index in 0..limits::BUNDLE_ENTRIES.check(field(&entry, 16..24))? {
            let pair: [u8; 16] = pairs.array(16 * index)?;
            if text(field(&pair, 0..8))? == "arch" {
                let arch = text(field(&pair, 8..16))?;
                let is_ptx = field(&entry, 0..2) == IMAGE_PTX;
                let cuda = arch.strip_prefix("sm_").and_then(|suffix| CudaCode::from_suffix(suffix, is_ptx));
                let code = cuda.map(Code::Cuda).or_else(|| arch.parse().ok().map(Code::Amd));
                self.add_group(code.into_iter().collect(), image.size());
            }
        }
        Ok(image.size())
    }
}
