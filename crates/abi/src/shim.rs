//! Makes a C function of a handler.
#![allow(non_snake_case, reason = "the macro names a parameter as it names its type")]
#![allow(clippy::too_many_arguments, reason = "shims keep their handlers' signatures")]

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::SystemTime;

use anygpu_runtime::{Error, Handle, Runtime, thread};

pub use crate::call::Entry;
use crate::call::{self, Call, Exports};
use crate::process;

pub const fn entry<Soname: Exports, const INDEX: usize, F: Handler<Soname, INDEX, Shape> + Copy, Shape>(_: F) -> Entry {
    F::ENTRY
}

/// `Shape` tells the implementations apart: the parameter types, and whether the runtime comes first.
pub trait Handler<Soname: Exports, const INDEX: usize, Shape> {
    const ENTRY: Entry;
}

/// A type that C passes as it is.
pub trait Parameter: Copy + Debug {}

macro_rules! parameters {
    ($($type:ty),*) => { $(impl Parameter for $type {})* };
}

parameters!(u8, u16, i32, u32, i64, u64, usize, f32);
impl<T> Parameter for Handle<T> {}

/// What a handler returns.
pub trait Reply {
    type C;

    /// The reply when the handler could not run, or panicked.
    fn failure(error: Error) -> Self;

    fn into_c(self) -> Self::C;

    /// As the log and the trace show it.
    fn describe(&self) -> String;
}

/// A library's error codes. A handler returns `Result<(), S>`, and C gets 0 for success.
///
/// It is made from HIP's when the runtime does not start, a pointer is null (`InvalidValue`) or the handler panics.
pub trait Status: Copy + From<Error> {
    /// The name of the code 0.
    const SUCCESS: &str;

    fn code(self) -> i32;

    fn name(self) -> String;

    /// Hears how each call ended.
    fn record(_: Result<(), Self>) {}
}

impl Status for Error {
    const SUCCESS: &str = "hipSuccess";

    fn code(self) -> i32 {
        self as i32
    }

    fn name(self) -> String {
        format!("hipError{self:?}")
    }

    fn record(result: Result<(), Self>) {
        thread::record(result);
        note_told(result);
    }
}

fn note_told(result: Result<(), Error>) {
    if let Err(error) = result
        && let Some(runtime) = process::started()
    {
        runtime.diagnostics().failures.told(error);
    }
}

/// A status that does not become the last error.
pub struct Unrecorded(pub Result<(), Error>);

/// Anything but a status.
pub struct Plain<T>(pub T);

pub fn code<S: Status>(result: Result<(), S>) -> i32 {
    result.map_or_else(S::code, |()| 0)
}

impl<S: Status> Reply for Result<(), S> {
    type C = i32;

    fn failure(error: Error) -> Self {
        Err(error.into())
    }

    fn into_c(self) -> i32 {
        S::record(self);
        code(self)
    }

    fn describe(&self) -> String {
        self.map_or_else(S::name, |()| S::SUCCESS.to_owned())
    }
}

impl Reply for Unrecorded {
    type C = i32;

    fn failure(error: Error) -> Self {
        Self(Err(error))
    }

    fn into_c(self) -> i32 {
        note_told(self.0);
        code(self.0)
    }

    fn describe(&self) -> String {
        self.0.describe()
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

    fn describe(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// Every call passes through here, and no panic gets out.
#[inline(never)]
fn serve<R: Reply>(call: Call, arguments: &[&dyn Debug], handler: &dyn Fn() -> Result<R, Error>) -> R::C {
    let outer = call::CURRENT.replace(Some(call));
    // The first call finds out whether calls are recorded.
    let start = process::started().is_none_or(|runtime| runtime.diagnostics().records_calls()).then(SystemTime::now);
    let reply = catch_unwind(AssertUnwindSafe(handler)).unwrap_or(Err(Error::Unknown)).unwrap_or_else(R::failure);
    if let Some(start) = start {
        record(call, arguments, &|| reply.describe(), start);
    }
    call::CURRENT.set(outer);
    reply.into_c()
}

fn record(call: Call, arguments: &[&dyn Debug], reply: &dyn Fn() -> String, start: SystemTime) {
    let Some(diagnostics) = process::started().map(Runtime::diagnostics).filter(|found| found.records_calls()) else {
        return;
    };
    let arguments: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
    diagnostics.record_call(call.name(), arguments.join(", "), reply(), start);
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
        // A callback.
        impl<R, $($P,)*> Parameter for Option<extern "C" fn($($P),*) -> R> {}
        handlers!(@one [] [] $($P)*);
        handlers!(@one [&'static Runtime,] [process::runtime()?,] $($P)*);
    };
    (@one [$($Runtime:tt)*] [$($runtime:tt)*] $($P:ident)*) => {
        impl<Soname: Exports, const INDEX: usize, Function, R, $($P,)*> Handler<Soname, INDEX, (($($Runtime)*), ($($P,)*))>
            for Function
        where
            Function: Copy + Fn($($Runtime)* $($P),*) -> R,
            R: Reply,
            $($P: Parameter,)*
        {
            const ENTRY: Entry = {
                extern "C" fn shim<Soname: Exports, const INDEX: usize, Function, R, $($P,)*>($($P: $P),*) -> R::C
                where
                    Function: Copy + Fn($($Runtime)* $($P),*) -> R,
                    R: Reply,
                    $($P: Parameter,)*
                {
                    invoke::<Function, R, $($P,)*>(Call { table: Soname::table(), index: INDEX }, $($P),*)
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

                Entry(shim::<Soname, INDEX, Function, R, $($P,)*> as *const ())
            };
        }
    };
}

handlers!(A B C D E F G H I J K L M N);
