//! Prints a kernel's `printf` calls through the program's own C streams. They come in packets, or else in a buffer.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

use anygpu_binary::CodeObject;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

#[derive(Default)]
pub struct Messages {
    open: HashMap<u64, Vec<u8>>,
    last_id: u64,
}

impl Messages {
    /// The first word says whether the packet begins or ends a message, how many words follow, and which message it is.
    pub fn receive(&mut self, words: &mut [u64; 8]) {
        let begins = words[0] & 1 != 0;
        let ends = words[0] & 2 != 0;
        let count = (words[0] >> 5 & 7) as usize;
        if begins {
            self.last_id += 1;
            words[0] = words[0] & 0xfe | self.last_id << 8;
        }
        let id = words[0] >> 8;
        self.open.entry(id).or_default().extend(words[1..=count].iter().flat_map(|word| word.to_le_bytes()));
        if let Some(message) = ends.then(|| self.open.remove(&id)).flatten() {
            let mut arguments = Arguments(&message);
            let to_stderr = arguments.word().is_some_and(|control| control & 1 == 1);
            let template = arguments.string().unwrap_or_default();
            words[0] = print(template.to_bytes(), arguments, to_stderr) as u64;
        }
    }
}

/// Prints the records that a kernel built with `-mprintf-kind=buffered` has left.
///
/// Each starts with 32 bits: whether it is for stderr, whether a hash stands for its format, and its size.
pub fn print_buffered(mut records: &[u8], code: &CodeObject) {
    while let Some(control) = records.first_chunk().copied().map(u32::from_le_bytes) {
        let size = control as usize >> 2;
        let Some(mut arguments) = records.get(4..size).map(Arguments) else { return };
        let template = if control & 2 == 0 {
            arguments.string().map(CStr::to_bytes)
        } else {
            arguments.word().and_then(|hash| code.format(hash))
        };
        print(template.unwrap_or_default(), arguments, control & 1 == 1);
        records = &records[size..];
    }
}

/// Gives the length of the text.
fn print(template: &[u8], arguments: Arguments, to_stderr: bool) -> usize {
    let text = format(template, arguments);
    // SAFETY: the streams are the C library's, and the text comes with its length.
    unsafe {
        let stream = if to_stderr { stderr } else { stdout };
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
        libc::fflush(stream);
    }
    text.len()
}

/// Words, and strings padded to whole words.
struct Arguments<'a>(&'a [u8]);

impl<'a> Arguments<'a> {
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn string(&mut self) -> Option<&'a CStr> {
        let string = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = self.0.get((string.count_bytes() + 1).next_multiple_of(8)..)?;
        Some(string)
    }
}

/// A conversion that cannot be made is printed as it stands.
fn format(mut rest: &[u8], mut arguments: Arguments) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        let Some(length) = rest[start + 1..].iter().position(|byte| !b"-+ #0123456789.*hljztL".contains(byte)) else {
            break;
        };
        let specifier = &rest[start..start + length + 2];
        text.extend(&rest[..start]);
        text.extend(convert(specifier, &mut arguments).unwrap_or_else(|| specifier.to_vec()));
        rest = &rest[start + specifier.len()..];
    }
    [text.as_slice(), rest].concat()
}

fn convert(specifier: &[u8], arguments: &mut Arguments) -> Option<Vec<u8>> {
    let mut filled = Vec::new();
    for &byte in specifier.iter().filter(|&&byte| byte != b'L') {
        match (byte, (byte == b'*').then(|| arguments.word())) {
            // A negative precision counts as none.
            (_, Some(number)) if (number? as c_int) < 0 && filled.ends_with(b".") => _ = filled.pop(),
            (_, Some(number)) => filled.extend((number? as c_int).to_string().bytes()),
            _ => filled.push(byte),
        }
    }
    let (&kind, is_wide) = (specifier.last()?, specifier.contains(&b'l'));
    let filled = CString::new(filled).ok()?;
    macro_rules! print_with {
        ($argument:expr) => {{
            let argument = $argument;
            // SAFETY: the format has one conversion, which takes an argument of this class, and the buffer has the size given.
            let print = |to: *mut u8, size| unsafe { libc::snprintf(to.cast(), size, filled.as_ptr(), argument) };
            let mut text = vec![0; usize::try_from(print(null_mut(), 0)).ok()? + 1];
            print(text.as_mut_ptr(), text.len());
            text.pop();
            Some(text)
        }};
    }
    match kind {
        b'%' => Some(vec![b'%']),
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' | b'p' => print_with!(arguments.word()?),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => print_with!(f64::from_bits(arguments.word()?)),
        b's' if !is_wide => print_with!(arguments.string()?.as_ptr()),
        b'n' => arguments.word().map(|_| Vec::new()),
        _ => None,
    }
}
