//! What stands in for each of libc's functions. For a path that is not ours, a hook only calls the original.
//!
//! Every function here has the same contract: its arguments are those that the program passed to the original.

use core::ffi::{c_char, c_int};

use super::libc::{self, Arguments, Original};
use super::symbols::Table;
use super::{listing, live, place};
use crate::path::Path;
use crate::sys;

/// Gives each name a hook that calls the expression with the original and the arguments. A name that glibc has in two
/// versions is listed twice, the second time with a 1.
macro_rules! hooks {
    ($table:ident; $($($name:literal $([$nth:literal])?),+ => $serve:expr;)*) => {$($({
        static ORIGINAL: Original = Original::unknown();
        unsafe extern "C" fn hook(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            let serve: unsafe fn(&Original, Arguments) -> usize = $serve;
            // SAFETY: see the module's doc.
            unsafe { serve(&ORIGINAL, [a, b, c, d, e, f]) }
        }
        // SAFETY: the caller's promise.
        unsafe { replace($table, $name, 0 $(+ $nth)?, &ORIGINAL, hook as *const () as usize) };
    })+)*};
}

/// # Safety
/// The table is libc's, and writable.
pub unsafe fn install(table: &Table) {
    hooks! { table;
        "open", "open64", "__open", "__open64", "__open_2", "__open64_2" => |f, a| by_path(f, a, 0, Use::Open);
        "openat", "openat64", "__openat_2", "__openat64_2" => |f, a| by_base(f, a, 1, Use::Open);
        "creat", "creat64" => |f, a| by_path(f, a, 0, Use::Create);
        "fopen", "fopen64", "freopen", "freopen64" => |f, a| by_path(f, a, 0, Use::OpenStream);
        "stat", "stat64", "lstat", "lstat64", "statfs", "statfs64", "statvfs", "statvfs64",
        "access", "eaccess", "euidaccess", "getxattr", "lgetxattr", "listxattr", "llistxattr"
            => |f, a| by_path(f, a, 0, Use::Inspect);
        "__xstat", "__xstat64", "__lxstat", "__lxstat64" => |f, a| by_path(f, a, 1, Use::Inspect);
        "fstatat", "fstatat64", "statx", "faccessat" => |f, a| by_base(f, a, 1, Use::Inspect);
        "__fxstatat", "__fxstatat64" => |f, a| by_base(f, a, 2, Use::Inspect);
        "opendir", "scandir", "scandir64", "chdir", "readlink", "__readlink_chk",
        "ftw", "ftw64", "nftw", "nftw"[1], "nftw64", "nftw64"[1] => |f, a| by_path(f, a, 0, Use::Follow);
        "scandirat", "scandirat64", "readlinkat", "__readlinkat_chk" => |f, a| by_base(f, a, 1, Use::Follow);
        "realpath", "realpath"[1], "__realpath_chk", "canonicalize_file_name" => resolve;
        "getcwd", "__getcwd_chk", "get_current_dir_name" => working_folder;
        "glob", "glob"[1], "glob64", "glob64"[1] => glob;
        "readdir", "readdir64" => read_folder;
        "closedir", "rewinddir" => end_listing;
    }
    for (name, hook) in FOR_GLOB.iter() {
        if let Some(function) = table.function(name, 0) {
            hook.set(function.address());
        }
    }
}

/// # Safety
/// The table is libpthread's, and writable.
pub unsafe fn install_in_libpthread(table: &Table) {
    hooks! { table;
        "open", "open64", "__open", "__open64" => |f, a| by_path(f, a, 0, Use::Open);
    }
}

#[inline(never)]
unsafe fn replace(table: &Table, name: &str, nth: usize, original: &Original, hook: usize) {
    if let Some(function) = table.function(name, nth) {
        original.set(function.address());
        // SAFETY: the promise of `install`'s caller.
        unsafe { function.replace(hook) };
    }
}

/// What a call does with its path.
#[derive(Clone, Copy)]
enum Use {
    /// With the flags in the next argument.
    Open,
    /// With the mode in the next argument.
    OpenStream,
    Create,
    Inspect,
    /// It concerns folders and links only.
    Follow,
}

/// `position` is that of the path among the arguments.
#[inline(always)]
fn by_path(original: &Original, arguments: Arguments, position: usize, purpose: Use) -> usize {
    pass(original, arguments, sys::AT_FDCWD, position, purpose)
}

/// The argument before the path is the folder that it is relative to.
#[inline(always)]
fn by_base(original: &Original, arguments: Arguments, position: usize, purpose: Use) -> usize {
    pass(original, arguments, arguments[position - 1] as c_int, position, purpose)
}

#[inline(always)]
fn pass(original: &Original, arguments: Arguments, base: c_int, position: usize, purpose: Use) -> usize {
    // SAFETY: see the module's doc.
    unsafe {
        if place::needs_a_look(sys::bytes_up_to(arguments[position] as *const c_char, place::TELLING_BYTES)) {
            return redirect(original, arguments, base, position, purpose).unwrap_or_else(|number| {
                libc::set_errno(number);
                if let Use::OpenStream = purpose { 0 } else { usize::MAX }
            });
        }
        original.call(arguments)
    }
}

/// Returns the original's result, or the number of an error that keeps it from being called.
#[inline(never)]
unsafe fn redirect(
    original: &Original,
    mut arguments: Arguments,
    base: c_int,
    position: usize,
    purpose: Use,
) -> Result<usize, c_int> {
    const EACCES: c_int = 13;
    const EINVAL: c_int = 22;
    const O_NOFOLLOW: usize = if cfg!(target_arch = "x86_64") { 0o400_000 } else { 0o100_000 };
    let Some([path, next, ..]) = arguments.get_mut(position..) else { return Err(EINVAL) };
    let found = Path::empty();
    let mut descriptor = None;
    // SAFETY: see the module's doc. The new path outlives the call.
    unsafe {
        if place::find(base, sys::bytes(*path as *const c_char), &found) {
            *path = found.as_ptr() as usize;
            match purpose {
                Use::Follow => {}
                _ if place::is_node(&found) => *path = place::NODE.as_ptr() as usize,
                Use::Inspect => {}
                // As for any user but root, who would here spoil the tree for later runs.
                _ if writes(purpose, *next) => return Err(EACCES),
                _ if place::is_live(found.bytes()) => {
                    let opened = live::open(&found)?;
                    found.set_to_descriptor(opened);
                    descriptor = Some(opened);
                    if let Use::Open = purpose {
                        *next &= !O_NOFOLLOW;
                    }
                }
                _ => {}
            }
        }
        let result = original.call(arguments);
        if let Some(descriptor) = descriptor {
            sys::close(descriptor);
        }
        Ok(result)
    }
}

unsafe fn writes(purpose: Use, flags_or_mode: usize) -> bool {
    const O_ACCMODE_CREAT_TRUNC: usize = 0o1103;
    match purpose {
        Use::Open => flags_or_mode & O_ACCMODE_CREAT_TRUNC != 0,
        Use::OpenStream => {
            // SAFETY: a mode is a C string.
            let mode = unsafe { sys::bytes(flags_or_mode as *const c_char) };
            matches!(mode, [b'w' | b'a', ..] | [_, b'+', ..] | [_, _, b'+', ..])
        }
        _ => true,
    }
}

unsafe fn resolve(original: &Original, arguments: Arguments) -> usize {
    // SAFETY: these return null or a writable C string.
    unsafe { hide_tree(by_path(original, arguments, 0, Use::Follow)) }
}

unsafe fn working_folder(original: &Original, arguments: Arguments) -> usize {
    // SAFETY: as above.
    unsafe { hide_tree(original.call(arguments)) }
}

/// Takes the tree's own path from the front of a result.
unsafe fn hide_tree(result: usize) -> usize {
    if place::is_near() {
        // SAFETY: the string only gets shorter.
        unsafe {
            let path = sys::bytes(result as *const c_char);
            let (length, shown) = (path.len(), place::outside_tree(path).len());
            let text = result as *mut u8;
            for at in (0..=shown).take_while(|_| shown < length) {
                *text.add(at) = *text.add(length - shown + at);
            }
        }
    }
    result
}

unsafe fn read_folder(original: &Original, arguments: Arguments) -> usize {
    // SAFETY: see the module's doc. The result is null, or an entry in the stream's buffer.
    unsafe {
        let entry = original.call(arguments);
        if !place::is_near() {
            return entry;
        }
        match (entry as *const listing::Entry).as_ref() {
            Some(found) => {
                listing::correct_type(arguments[0], found);
                entry
            }
            None => listing::next_entry(arguments[0]).map_or(0, |ours| core::ptr::from_ref(ours) as usize),
        }
    }
}

unsafe fn end_listing(original: &Original, arguments: Arguments) -> usize {
    if place::is_near() {
        listing::forget(arguments[0]);
    }
    // SAFETY: see the module's doc.
    unsafe { original.call(arguments) }
}

/// The hooks for folders, in the order in which `glob_t` has them.
static FOR_GLOB: [(&str, Original); 3] =
    [("closedir", Original::unknown()), ("readdir64", Original::unknown()), ("opendir", Original::unknown())];

/// glibc's `glob` calls its own functions directly, unless it is given others.
unsafe fn glob(original: &Original, mut arguments: Arguments) -> usize {
    const GLOB_ALTDIRFUNC: usize = 1 << 9;
    const FIRST_FUNCTION: usize = 4;
    let [pattern, flags, _, result, ..] = &mut arguments;
    // SAFETY: the result is a `glob_t`, which ends in five functions.
    unsafe {
        if *flags & GLOB_ALTDIRFUNC == 0 && *result != 0 && place::needs_a_look(sys::bytes(*pattern as *const c_char)) {
            *flags |= GLOB_ALTDIRFUNC;
            let statuses = [status::<{ sys::AT_SYMLINK_NOFOLLOW }> as *const (), status::<0> as *const ()];
            let functions = FOR_GLOB.iter().map(|(_, hook)| hook.address()).chain(statuses.map(|hook| hook as usize));
            for (position, function) in (FIRST_FUNCTION..).zip(functions) {
                *(*result as *mut usize).add(position) = function;
            }
        }
        original.call(arguments)
    }
}

/// `stat` or `lstat`, which an older libc does not export.
unsafe extern "C" fn status<const FLAGS: usize>(path: *const c_char, out: usize) -> c_int {
    let found = Path::empty();
    // SAFETY: glibc passes a C string, and a `struct stat`, whose layout is the kernel's.
    let result = unsafe {
        let path = if place::find(sys::AT_FDCWD, sys::bytes(path), &found) { found.as_ptr() } else { path };
        sys::system_call(sys::NEWFSTATAT, [sys::AT_FDCWD as usize, path as usize, out, FLAGS, 0, 0])
    };
    if result < 0 {
        libc::set_errno(-result as c_int);
        return -1;
    }
    0
}
