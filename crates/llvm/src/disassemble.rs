//! AMD machine code to text.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use parking_lot::Mutex;

use crate::Error;
use crate::api::{self, Owned};

pub struct Disassembler {
    context: Mutex<Context>,
}

struct Context(Owned);

// SAFETY: LLVM's context is tied to no thread.
unsafe impl Send for Context {}

impl Disassembler {
    /// The process's one disassembler for that kind of code, since making one takes far longer than using it.
    ///
    /// LLVM aborts the process on a `processor` that it cannot disassemble, so pass only gfx9 and later.
    pub fn shared(processor: &str, wave_size: u32) -> Result<&'static Self, Error> {
        static MADE: Mutex<Vec<(String, u32, &Disassembler)>> = Mutex::new(Vec::new());
        let mut made = MADE.lock();
        if let Some(known) = made.iter().find(|known| known.0 == processor && known.1 == wave_size) {
            return Ok(known.2);
        }
        let new = Box::leak(Box::new(Self::new(processor, wave_size)?));
        made.push((processor.to_owned(), wave_size, new));
        Ok(new)
    }

    fn new(processor: &str, wave_size: u32) -> Result<Self, Error> {
        let api = api::get()?;
        let unknown = || Error::UnknownTarget(processor.to_owned());
        let cpu = CString::new(processor).map_err(|_| unknown())?;
        // Unless asked for halves of registers, LLVM takes gfx12's `v1.h` for `v129`, or for no instruction.
        let halves =
            if ["gfx11", "gfx12"].iter().any(|start| processor.starts_with(start)) { ",+real-true16" } else { "" };
        let features = CString::new(format!("+wavefrontsize{wave_size}{halves}")).map_err(|_| unknown())?;
        let (triple, none) = (c"amdgcn-amd-amdhsa", null_mut());
        // SAFETY: the strings outlive the call, and the callbacks are optional.
        let context =
            unsafe { (api.create_disassembler)(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), none, 0, none, none) };
        if context.is_null() {
            return Err(unknown());
        }
        Ok(Self { context: Mutex::new(Context(Owned(context, api.dispose_disassembler))) })
    }

    /// The text and length of the instruction that `bytes` start with, if they start with one.
    pub fn instruction(&self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 512];
        let from = bytes.as_ptr();
        let to = text.as_mut_ptr().cast();
        // This also prepares the calling thread for LLVM.
        let api = api::get().expect("LLVM made the context");
        let context = self.context.lock();
        // SAFETY: both buffers come with their lengths.
        let length = unsafe { (api.disassemble)(context.0.0, from, bytes.len() as u64, 0, to, text.len()) };
        let text = CStr::from_bytes_until_nul(&text).ok().filter(|_| length > 0)?;
        Some((text.to_string_lossy().trim().to_owned(), length))
    }
}
