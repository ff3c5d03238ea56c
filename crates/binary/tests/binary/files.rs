//! Samples from real compilers, and host files built around them.

use anygpu_binary::{Contents, Error, Span, Zip};
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use std::io::{Cursor, Write};

pub const CODE_OBJECT: &[u8] = include_bytes!("../data/sample.hsaco");
pub const PLAIN: &[u8] = include_bytes!("../data/plain.hipfb");
pub const COMPRESSED_2: &[u8] = include_bytes!("../data/compressed-2.hipfb");
pub const COMPRESSED_3: &[u8] = include_bytes!("../data/compressed-3.hipfb");
pub const OFFLOADING: &[u8] = include_bytes!("../data/offloading.bin");
pub const FATBIN: &[u8] = include_bytes!("../data/sample.fatbin");
pub const EMPTY_FATBINS: &[u8] = include_bytes!("../data/empty.fatbin");
pub const CUBIN: &[u8] = include_bytes!("../data/sample.cubin");

/// Clang no longer writes version 1, or zlib.
pub fn compressed_1(is_zstd: bool) -> Vec<u8> {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(PLAIN).unwrap();
    let stream = if is_zstd { COMPRESSED_2[24..].to_vec() } else { zlib.finish().unwrap() };
    [&b"CCOB\x01\x00"[..], &[is_zstd.into(), 0], &(PLAIN.len() as u32).to_le_bytes(), &[0; 8], &stream].concat()
}

pub fn object(format: BinaryFormat, sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = Object::new(format, Architecture::X86_64, Endianness::Little);
    for (name, data) in sections {
        let section = object.add_section(Vec::new(), name.as_bytes().to_vec(), SectionKind::ReadOnlyData);
        object.append_section_data(section, data, 8);
    }
    object.write().unwrap()
}

pub fn shared_library(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = object(BinaryFormat::Elf, sections);
    file[16] = object::elf::ET_DYN as u8;
    file
}

pub fn dll(sections: &[(&[u8; 8], &[u8])]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = object::write::pe::Writer::new(true, 4096, 512, &mut file);
    writer.reserve_dos_header();
    writer.reserve_nt_headers(16);
    writer.reserve_section_headers(sections.len() as u16);
    let reserve =
        |(name, data): &(&[u8; 8], &[u8])| writer.reserve_section(**name, 0, data.len() as u32, data.len() as u32);
    let places: Vec<_> = sections.iter().map(reserve).collect();
    writer.write_empty_dos_header().unwrap();
    writer.write_nt_headers(object::write::pe::NtHeaders {
        machine: object::pe::IMAGE_FILE_MACHINE_AMD64,
        time_date_stamp: 0,
        characteristics: object::pe::IMAGE_FILE_DLL,
        major_linker_version: 14,
        minor_linker_version: 0,
        address_of_entry_point: 0,
        image_base: 1 << 32,
        major_operating_system_version: 6,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 6,
        minor_subsystem_version: 0,
        subsystem: 2,
        dll_characteristics: 0,
        size_of_stack_reserve: 0,
        size_of_stack_commit: 0,
        size_of_heap_reserve: 0,
        size_of_heap_commit: 0,
    });
    writer.write_section_headers();
    for (place, (_, data)) in places.iter().zip(sections) {
        writer.write_section(place.file_offset, data);
    }
    file
}

pub fn static_library(members: &[Vec<u8>]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for member in members {
        file.extend(format!("{:48}{:<10}`\n", "member.o/", member.len()).bytes().chain(member.iter().copied()));
        file.resize(file.len().next_multiple_of(2), b'\n');
    }
    file
}

/// One deflated member. The `zip` crate is built here without its compressors.
pub fn wheel(name: &str, data: &[u8]) -> Vec<u8> {
    let mut deflate = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    deflate.write_all(data).unwrap();
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(&deflate.finish().unwrap()).unwrap();
    let mut file = writer.finish().unwrap().into_inner();
    let mut checksum = flate2::Crc::new();
    checksum.update(data);
    let directory = memchr::memmem::rfind(&file, b"PK\x01\x02").unwrap();
    for method in [8, directory + 10] {
        file[method] = 8;
        file[method + 6..][..4].copy_from_slice(&checksum.sum().to_le_bytes());
        file[method + 14..][..4].copy_from_slice(&(data.len() as u32).to_le_bytes());
    }
    file
}

pub fn read(name: &str, bytes: &[u8]) -> Result<Contents, Error> {
    Contents::read(name, Span::new(&bytes, bytes.len() as u64))
}

pub fn read_wheel(bytes: &[u8]) -> Result<Vec<Contents>, Error> {
    let zip = Zip::open(Span::new(&bytes, bytes.len() as u64))?;
    zip.members().iter().map(|member| zip.with_member(member, |file| Contents::read(&member.name, file))?).collect()
}
