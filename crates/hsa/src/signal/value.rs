//! Reading and changing a signal. Every call is sequentially consistent, whatever order its name asks for.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{self, SeqCst};

use anygpu_abi::shim::Plain;

use super::{Party, Signal};
use crate::call::Handle;
use crate::failure;

/// These calls have no status to fail with.
pub fn existing(signal: Handle) -> Arc<Signal> {
    Signal::get(signal).unwrap_or_else(|_| {
        failure::abort(format_args!("{} was given {signal:?}, which is no signal", anygpu_abi::call::current().name()))
    })
}

pub fn load(signal: Handle) -> Plain<i64> {
    let signal = existing(signal);
    Plain(signal.seen(signal.load(), Party::Host))
}

pub fn store(signal: Handle, value: i64) -> Plain<()> {
    existing(signal).store(value);
    Plain(())
}

pub fn exchange(signal: Handle, value: i64) -> Plain<i64> {
    let signal = existing(signal);
    Plain(signal.seen(signal.change(Party::Host, |held| held.swap(value, SeqCst)), Party::Host))
}

pub fn compare_and_swap(signal: Handle, expected: i64, value: i64) -> Plain<i64> {
    let signal = existing(signal);
    let (Ok(old) | Err(old)) =
        signal.change(Party::Host, |held| held.compare_exchange(expected, value, SeqCst, SeqCst));
    Plain(signal.seen(old, Party::Host))
}

fn update(signal: Handle, operation: fn(&AtomicI64, i64, Ordering) -> i64, value: i64) -> Plain<()> {
    existing(signal).change(Party::Host, |held| operation(held, value, SeqCst));
    Plain(())
}

pub fn add(signal: Handle, value: i64) -> Plain<()> {
    update(signal, AtomicI64::fetch_add, value)
}

pub fn subtract(signal: Handle, value: i64) -> Plain<()> {
    update(signal, AtomicI64::fetch_sub, value)
}

pub fn and(signal: Handle, value: i64) -> Plain<()> {
    update(signal, AtomicI64::fetch_and, value)
}

pub fn or(signal: Handle, value: i64) -> Plain<()> {
    update(signal, AtomicI64::fetch_or, value)
}

pub fn xor(signal: Handle, value: i64) -> Plain<()> {
    update(signal, AtomicI64::fetch_xor, value)
}
