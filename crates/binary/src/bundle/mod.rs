//! What a HIP program hands to the runtime: an offload bundle, plain or compressed, a bare code object, or a
//! bundle that has been moved to kpack archives.

pub(crate) mod compressed;
pub(crate) mod layout;

pub use layout::Entry;

use std::path::Path;

use anygpu_device::env::Lookup;

use crate::kpack::{Packed, Reference};
use crate::span::{Source, Span};
use crate::{CodeObject, Error, fit};
use anygpu_device::AmdTarget;
use layout::Layout;
use object::elf::EM_AMDGPU;
use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection};
use std::io::{self, Read};

/// An image whose table has been read. Its code is not touched until it is extracted.
pub struct Bundle<'a> {
    bytes: &'a [u8],
    layout: Layout,
    /// One for each entry, if the bundle is in kpack archives.
    packed: Option<Vec<Packed>>,
}

impl<'a> Bundle<'a> {
    /// Reads the image at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let layout = Layout::read(Span::new(&bytes, bytes.len() as u64))?;
        Ok(Self { bytes: &bytes[..layout.size as usize], layout, packed: None })
    }

    /// The images of a device file, or those that a Linux program, library or object embeds.
    pub fn all_in(file: &'a [u8]) -> Result<Vec<Self>, Error> {
        let host = ElfFile64::<Endianness>::parse(file)
            .ok()
            .filter(|elf| elf.elf_header().e_machine(elf.endian()) != EM_AMDGPU);
        let section = host.map(|elf| elf.section_by_name(".hip_fatbin").map_or(Ok(&[][..]), |section| section.data()));
        let mut rest = section.unwrap_or(Ok(file)).map_err(|why| Error::damaged("ELF file", why))?;
        let mut all = Vec::new();
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            let bundle = Self::parse(&rest[start..])?;
            rest = &rest[start + bundle.bytes.len().max(1)..];
            all.push(bundle);
        }
        Ok(all)
    }

    /// Reads an image that comes without a length. `first(n)` gives its first `n` bytes.
    /// Of a sound image, no more is asked for than it has.
    pub fn parse_unsized(first: impl Fn(usize) -> &'a [u8]) -> Result<Self, Error> {
        let source = Unsized(first);
        let layout = Layout::read(Span::new(&source, crate::limits::FILE_BYTES.most))?;
        Ok(Self { bytes: source.0(layout.size as usize), layout, packed: None })
    }

    fn of_packed(members: Vec<(crate::Code, Packed)>) -> Self {
        let (codes, packed): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let entry =
            |(place, code): (usize, _)| Entry { code, offset: place as u64, size: packed[place].member.original_size };
        let layout = Layout { entries: codes.into_iter().enumerate().map(entry).collect(), size: 0, wrapper: None };
        Self { bytes: &[], layout, packed: Some(packed) }
    }

    /// Whether its code is in kpack archives. It then has no bytes of its own.
    pub fn is_packed(&self) -> bool {
        self.packed.is_some()
    }

    /// The whole image, and no more.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn entries(&self) -> &[Entry] {
        &self.layout.entries
    }

    /// The entry that AMD's runtime would load on this device.
    pub fn select(&self, device: &AmdTarget) -> Option<&Entry> {
        fit::select_amd(self.entries().iter().map(|entry| &entry.code), device).map(|index| &self.entries()[index])
    }

    pub fn extract(&self, entry: &Entry) -> Result<Vec<u8>, Error> {
        if let Some(packed) = &self.packed {
            return packed[entry.offset as usize].extract();
        }
        let image = Span::new(&self.bytes, self.bytes.len() as u64);
        let Some(wrapper) = self.layout.wrapper else {
            return image.part(entry.offset, entry.size)?.head(usize::MAX);
        };
        let mut plain = wrapper.open(image)?;
        let mut code = Vec::new();
        io::copy(&mut plain.by_ref().take(entry.offset), &mut io::sink()).map_err(compressed::damaged)?;
        plain.take(entry.size).read_to_end(&mut code).map_err(compressed::damaged)?;
        if (code.len() as u64) < entry.size {
            return Err(compressed::damaged("it ends early"));
        }
        Ok(code)
    }

    pub fn code_object(&self, entry: &Entry) -> Result<CodeObject, Error> {
        if !matches!(entry.code, crate::Code::Amd(_)) {
            return Err(Error::Unsupported(format!("{} code", entry.code)));
        }
        CodeObject::parse(self.extract(entry)?)
    }
}

struct Unsized<F>(F);

impl<'a, F: Fn(usize) -> &'a [u8]> Source for Unsized<F> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0(offset as usize + buffer.len()).read_at(offset, buffer)
    }
}

impl Reference {
    /// The bundle with that number of `file`, which has this reference.
    pub fn bundle(&self, file: &Path, number: u32, env: Lookup) -> Result<Bundle<'static>, Error> {
        self.members(file, number, env).map(Bundle::of_packed)
    }
}
