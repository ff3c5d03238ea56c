//! The calling thread's Python frames, for CPython 3.10 to 3.13.
//!
//! Frameworks call HIP without the GIL and with locks of their own, so taking the GIL could deadlock. The frames are
//! read as they lie instead: a thread's own do not change while it is in a call, and they keep their code alive.

use std::ffi::{CStr, c_int, c_ulong};
use std::sync::LazyLock;

use anygpu_session::finding::Frame;

use crate::Address;

const MOST_FRAMES: usize = 12;
/// Beyond these, frames in installed packages are left out.
const INNERMOST: usize = 3;
/// Where every object has its type. Builds that have it elsewhere get no frames.
const TYPE: usize = 8;
/// Where a string has its length and its flags.
const LENGTH: usize = 16;
const FLAGS: usize = 32;

/// Offsets, as in CPython's headers.
struct Layout {
    /// From the thread's state to its innermost frame.
    to_frame: &'static [usize],
    previous: usize,
    code: usize,
    position: Position,
    /// A code object's file, which its name follows.
    file: usize,
    /// The characters of an ASCII string, and of any other.
    characters: [usize; 2],
}

enum Position {
    /// The frame has the number of its instruction there.
    Index(usize),
    /// It points at it, and the code object has its instructions at this offset.
    Pointer(usize),
}

const INSTRUCTION_POINTER: usize = 56;

#[rustfmt::skip]
const LAYOUTS: [(&str, Layout); 4] = [
    ("3.10.", Layout { to_frame: &[24], previous: 24, code: 32, position: Position::Index(96), file: 104, characters: [48, 72] }),
    ("3.11.", Layout { to_frame: &[56, 8], previous: 48, code: 32, position: Position::Pointer(184), file: 112, characters: [48, 72] }),
    ("3.12.", Layout { to_frame: &[56, 0], previous: 8, code: 0, position: Position::Pointer(192), file: 112, characters: [40, 56] }),
    ("3.13.", Layout { to_frame: &[72], previous: 8, code: 0, position: Position::Pointer(200), file: 112, characters: [40, 56] }),
];

struct Python {
    layout: &'static Layout,
    code_type: usize,
    is_initialised: extern "C" fn() -> c_int,
    thread_state: extern "C" fn() -> usize,
    line_of: extern "C" fn(usize, c_int) -> c_int,
}

static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);

/// An address in the interpreter's code.
pub fn interpreter() -> Option<Address> {
    PYTHON.as_ref().map(|python| python.line_of as usize as Address)
}

pub fn capture() -> Vec<Frame> {
    let python = PYTHON.as_ref().filter(|python| (python.is_initialised)() != 0);
    // SAFETY: the layout is that of this version, and the frames are the calling thread's.
    python.map(|python| unsafe { python.frames() }).unwrap_or_default()
}

/// # Safety
/// A `T` lies there.
unsafe fn field<T: Copy>(object: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { ((object + offset) as *const T).read() }
}

impl Python {
    fn find() -> Option<Self> {
        /// # Safety
        /// `T` is the type of a pointer to the symbol.
        unsafe fn symbol<T>(name: &CStr) -> Option<T> {
            // SAFETY: the caller's promise.
            unsafe {
                let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
                (!address.is_null()).then(|| std::mem::transmute_copy(&address))
            }
        }
        // SAFETY: the types are those of CPython's API, and none of these calls needs the GIL.
        unsafe {
            // `Py_GetVersion` writes a shared buffer, so the constant is better where there is one.
            let version = match symbol::<*const c_ulong>(c"Py_Version") {
                Some(number) => format!("{}.{}.", *number >> 24, *number >> 16 & 255),
                None => CStr::from_ptr(symbol::<extern "C" fn() -> _>(c"Py_GetVersion")?()).to_string_lossy().into(),
            };
            let is_plain_build = symbol::<usize>(c"_Py_RefTotal").is_none();
            Some(Self {
                layout: &LAYOUTS.iter().find(|(start, _)| is_plain_build && version.starts_with(start))?.1,
                code_type: symbol(c"PyCode_Type")?,
                is_initialised: symbol(c"Py_IsInitialized")?,
                thread_state: symbol(c"PyGILState_GetThisThreadState")?,
                line_of: symbol(c"PyCode_Addr2Line")?,
            })
        }
    }

    /// # Safety
    /// The interpreter is running.
    unsafe fn frames(&self) -> Vec<Frame> {
        // SAFETY: the caller's promise. Each pointer is null or leads to what the layout says.
        unsafe {
            let follow = |object: usize, offset| Some(field::<usize>(object, offset)).filter(|&next| next != 0);
            let state = Some((self.thread_state)()).filter(|&state| state != 0);
            let first = self.layout.to_frame.iter().fold(state, |object, &offset| follow(object?, offset));
            let all = std::iter::successors(first, |&frame| follow(frame, self.layout.previous));
            let described = all.filter_map(|frame| self.describe(frame)).enumerate();
            let kept = described.filter(|(depth, frame)| *depth < INNERMOST || !frame.is_in_library());
            kept.map(|(_, frame)| frame).take(MOST_FRAMES).collect()
        }
    }

    /// # Safety
    /// It is a frame of the calling thread.
    unsafe fn describe(&self, frame: usize) -> Option<Frame> {
        // SAFETY: the caller's promise, and the code's type is tested before its fields are read.
        unsafe {
            let code = field::<usize>(frame, self.layout.code);
            (code != 0 && field::<usize>(code, TYPE) == self.code_type).then_some(())?;
            let offset = match self.layout.position {
                Position::Index(index) => 2 * field::<c_int>(frame, index),
                Position::Pointer(start) => {
                    field::<usize>(frame, INSTRUCTION_POINTER).wrapping_sub(code + start) as c_int
                }
            };
            // The interpreter's own frames have a made-up name.
            let file = self.text(field(code, self.layout.file)).filter(|file| file != "<shim>")?;
            let line = u32::try_from((self.line_of)(code, offset)).ok().filter(|&line| line > 0)?;
            let function = self.text(field(code, self.layout.file + 8));
            Some(Frame { function, file: Some(file), line: Some(line), place: None })
        }
    }

    /// # Safety
    /// It is a live string.
    unsafe fn text(&self, string: usize) -> Option<String> {
        // SAFETY: the caller's promise. A compact string has its characters after its header.
        unsafe {
            let flags = field::<u32>(string, FLAGS);
            let (width, is_compact, is_ascii) = (flags as usize >> 2 & 7, flags >> 5 & 1 == 1, flags >> 6 & 1 == 1);
            let start = string + self.layout.characters[usize::from(!is_ascii)];
            let character = |index: usize| match width {
                1 => field::<u8>(start, index).into(),
                2 => field::<u16>(start, 2 * index).into(),
                _ => field::<u32>(start, 4 * index),
            };
            let characters = (0..field::<usize>(string, LENGTH)).map(character).map(char::from_u32);
            is_compact.then(|| characters.map(|one| one.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
        }
    }
}
