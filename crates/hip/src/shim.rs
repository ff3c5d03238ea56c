//! Makes a C function of a handler.

use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::SystemTime;

use anygpu_runtime::{Error, Handle, Result, Runtime, thread};

use crate::call::{self, Call};
use crate::types::{dim3, hipExtent, hipMemLocation, hipPitchedPtr};

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry(pub *const ());

// SAFETY: it points at code.
unsafe impl Sync for Entry {}

pub const fn entry<const SONAME: u32, const INDEX: usize, F: Handler<SONAME, INDEX, Shape> + Copy, Shape>(
    _: F,
) -> Entry {
    F::ENTRY
}

/// `Shape` tells the implementations apart: the parameter types, and whether the runtime comes first.
pub trait Handler<const SONAME: u32, const INDEX: usize, Shape> {
    const ENTRY: Entry;
}

/// A type that C passes as it is.
pub trait Parameter: Copy + Debug {}

macro_rules! parameters {
    ($($type:ty),*) => { $(impl Parameter for $type {})* };
}

parameters!(u8, u16, i32, u32, u64, usize, f32, dim3, hipExtent, hipMemLocation, hipPitchedPtr);
impl<T> Parameter for Handle<T> {}

/// What a handler returns.
pub trait Reply: Debug {
    type C;

    /// The reply when the handler could not run, or panicked.
    fn failure(error: Error) -> Self;

    fn into_c(self) -> Self::C;
}

/// A status that does not become the last error.
pub struct Unrecorded(pub Result<()>);

/// Anything but a status.
pub struct Plain<T>(pub T);

pub fn code(result: Result<()>) -> i32 {
    result.map_or_else(|error| error as i32, |()| 0)
}

impl Reply for Result<()> {
    type C = i32;

    fn failure(error: Error) -> Self {
        Err(error)
    }

    fn into_c(self) -> i32 {
        thread::record(self);
        code(self)
    }
}

impl Reply for Unrecorded {
    type C = i32;

    fn failure(error: Error) -> Self {
        Self(Err(error))
    }

    fn into_c(self) -> i32 {
        code(self.0)
    }
}

impl<T: Debug + Default> Reply for Plain<T> {
    type C = T;

    fn failure(_: Error) -> Self {
        Self(T::default())
    }

    fn into_c(self) -> T {
        self.0
    }
}

impl Debug for Unrecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Debug> Debug for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Every call passes through here, and no panic gets out.
#[inline(never)]
fn serve<R: Reply>(call: Call, arguments: &[&dyn Debug], handler: &dyn Fn() -> Result<R>) -> R::C {
    let outer = call::CURRENT.replace(call);
    // The first call finds out whether calls are recorded.
    let start = call::started().is_none_or(|runtime| runtime.diagnostics().records_calls()).then(SystemTime::now);
    let reply = catch_unwind(AssertUnwindSafe(handler)).unwrap_or(Err(Error::Unknown)).unwrap_or_else(R::failure);
    if let Some(start) = start {
        record(call, arguments, &reply, start);
    }
    call::CURRENT.set(outer);
    reply.into_c()
}

fn record(call: Call, arguments: &[&dyn Debug], reply: &dyn Debug, start: SystemTime) {
    let Some(diagnostics) = call::started().map(Runtime::diagnostics).filter(|found| found.records_calls()) else {
        return;
    };
    let arguments: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
    let reply = format!("{reply:?}");
    let reply = match reply.strip_prefix("Err(") {
        Some(error) => format!("hipError{}", error.trim_end_matches(')')),
        None => reply.replace("Ok(())", "hipSuccess"),
    };
    diagnostics.record_call(call.name(), arguments.join(", "), reply, start);
}

/// The one value of a function item's type.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and `entry` was given a value of it, which may be copied.
    unsafe { std::mem::zeroed() }
}

macro_rules! handlers {
    () => { handlers!(@both); };
    ($first:ident $($rest:ident)*) => {
        handlers!(@both $first $($rest)*);
        handlers!($($rest)*);
    };
    (@both $($P:ident)*) => {
        handlers!(@one [] [] $($P)*);
        handlers!(@one [&'static Runtime,] [call::runtime()?,] $($P)*);
    };
    (@one [$($Runtime:tt)*] [$($runtime:tt)*] $($P:ident)*) => {
        impl<const SONAME: u32, const INDEX: usize, Function, R, $($P,)*> Handler<SONAME, INDEX, (($($Runtime)*), ($($P,)*))>
            for Function
        where
            Function: Copy + Fn($($Runtime)* $($P),*) -> R,
            R: Reply,
            $($P: Parameter,)*
        {
            const ENTRY: Entry = {
                extern "C" fn shim<const SONAME: u32, const INDEX: usize, Function, R, $($P,)*>($($P: $P),*) -> R::C
                where
                    Function: Copy + Fn($($Runtime)* $($P),*) -> R,
                    R: Reply,
                    $($P: Parameter,)*
                {
                    invoke::<Function, R, $($P,)*>(Call { soname: SONAME, index: INDEX }, $($P),*)
                }

                // The sonames share this part.
                #[inline(never)]
                fn invoke<Function, R, $($P,)*>(call: Call, $($P: $P),*) -> R::C
                where
                    Function: Copy + Fn($($Runtime)* $($P),*) -> R,
                    R: Reply,
                    $($P: Parameter,)*
                {
                    serve(call, &[$(&$P),*], &|| Ok(conjure::<Function>()($($runtime)* $($P),*)))
                }

                Entry(shim::<SONAME, INDEX, Function, R, $($P,)*> as *const ())
            };
        }
    };
}

handlers!(A B C D E F G H I J K L M N);
