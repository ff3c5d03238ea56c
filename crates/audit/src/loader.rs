//! The entry points that glibc's dynamic loader calls. See rtld-audit(7).

use core::ffi::{c_char, c_int, c_long, c_uint};
use core::ptr::{null, null_mut};
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::link_map::LinkMap;
use crate::path::Path;
use crate::sys::{self, Strings};
use crate::{frees, names, paths, static_tls};

/// Where our files are, with a final slash.
static FOLDER: Path = Path::empty();
/// Null once the program's first libraries are loaded.
static ARGUMENTS: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());
static ENVIRONMENT: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());
static KEEPS_HIP: AtomicBool = AtomicBool::new(false);
static IS_CHECKED: AtomicBool = AtomicBool::new(false);

#[cfg(standalone)]
#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(c_int, Strings, Strings) = start;

/// The library's constructor, to which glibc passes the arguments of `main`.
///
/// # Safety
/// They are this process's own, and no other code has run yet.
pub unsafe extern "C" fn start(count: c_int, arguments: Strings, environment: Strings) {
    static TOOL: Path = Path::empty();
    ARGUMENTS.store(arguments, Relaxed);
    ENVIRONMENT.store(environment, Relaxed);
    // SAFETY: both arrays are writable, and hold C strings up to a null pointer.
    unsafe {
        let Some(folder) = sys::strings(environment).find_map(|text| names::own_folder(sys::bytes(text))) else {
            return;
        };
        FOLDER.set(&[folder]);
        KEEPS_HIP.store(sys::strings(environment).any(|text| names::keeps_hip(sys::bytes(text))), Relaxed);
        IS_CHECKED.store(sys::strings(environment).any(|text| names::asks_for_checks(sys::bytes(text))), Relaxed);
        if let Some(machine) = sys::strings(environment).find_map(|text| names::machine(sys::bytes(text))) {
            paths::set_tree(folder, machine);
        }
        TOOL.set(&[folder, names::TOOL_FILE.as_bytes()]);

        if count > 0
            && let Some((position, name)) = names::tool(sys::bytes(*arguments), sys::bytes(*arguments.add(1)))
            && let Some(tool) = TOOL.get()
        {
            let rest = arguments.add(position);
            let original = rest.replace(name.as_ptr());
            sys::execve(tool, rest, environment);
            rest.write(original);
        }
    }
}

/// The interface that we use is the same in every version, so we agree to the loader's.
#[cfg_attr(standalone, unsafe(no_mangle))]
pub extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// # Safety
/// `name` is a C string.
#[cfg_attr(standalone, unsafe(no_mangle))]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, _stage: c_uint) -> *const c_char {
    // The loader holds its lock, and has copied this by the time that it asks about another library.
    static REPLACEMENT: Path = Path::empty();
    let Some(folder) = FOLDER.get() else { return name };
    // SAFETY: both are C strings.
    let (folder, asked) = unsafe { (sys::bytes(folder), sys::bytes(name)) };
    let Some([library, extension, version]) = names::library(asked) else { return name };
    if KEEPS_HIP.load(Relaxed) && names::is_same(library, b"libamdhip64") {
        // An outer run may have put our folder on the search path. Null makes the loader pass over it.
        return if names::after(asked, folder).is_some() { null() } else { name };
    }
    let [library, extension, version] = match version {
        [] if names::is_same(library, b"libamd_smi") => installed_smi(asked).unwrap_or([library, extension, version]),
        _ => [library, extension, version],
    };
    REPLACEMENT.set(&[folder, library, extension, version]);
    REPLACEMENT.get().unwrap_or(name)
}

/// Python's `amdsmi` loads its library with no version, yet fits only the one that it was installed with.
fn installed_smi(asked: &[u8]) -> Option<[&'static [u8]; 3]> {
    let path = Path::empty();
    [asked, b"/opt/rocm/lib/libamd_smi.so"].into_iter().find_map(|link| {
        let is_link = path.set(&[link]) && path.follow_link();
        names::library(path.bytes()).filter(|[_, _, version]| is_link && !version.is_empty())
    })
}

/// # Safety
/// Only the loader may call it.
#[cfg_attr(standalone, unsafe(no_mangle))]
pub unsafe extern "C" fn la_objopen(library: &LinkMap, namespace: c_long, _cookie: *mut usize) -> c_uint {
    const LM_ID_BASE: c_long = 0;
    // SAFETY: the loader names each library by a C string.
    let name = unsafe { sys::bytes(library.name) };
    // SAFETY: the library has just been mapped.
    unsafe {
        if namespace == LM_ID_BASE && names::is_part_of_glibc(name, b"libc") {
            paths::install(library);
            if IS_CHECKED.load(Relaxed) {
                frees::install(library);
            }
        } else if namespace == LM_ID_BASE && names::is_part_of_glibc(name, b"libdl") {
            paths::note_libdl(library);
        } else if namespace == LM_ID_BASE && names::is_part_of_glibc(name, b"libpthread") {
            paths::install_in_libpthread(library);
        }
    }
    let arguments = ARGUMENTS.load(Relaxed);
    if !arguments.is_null() {
        // SAFETY: the program's constructors run only after `la_activity` has cleared the arguments.
        unsafe { static_tls::make_room(library, arguments, ENVIRONMENT.load(Relaxed)) };
    }
    // No symbol bindings are audited, so calls cost nothing extra.
    0
}

#[cfg_attr(standalone, unsafe(no_mangle))]
pub extern "C" fn la_activity(_cookie: *mut usize, activity: c_uint) {
    const LA_ACT_CONSISTENT: c_uint = 0;
    if activity == LA_ACT_CONSISTENT {
        ARGUMENTS.store(null_mut(), Relaxed);
    }
}
