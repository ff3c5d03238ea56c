//! Runs a kernel's code, and turns a memory fault inside it into a return value.
//!
//! Programs and test frameworks replace the fault handlers at will, so ours is put in front only while kernels
//! are in flight, and passes on every fault that is not a kernel's.

use std::arch::naked_asm;
use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
const FAULTED: u32 = 1;
/// Linux's `si_code` for a page that is there, but may not be used so.
const SEGV_ACCERR: c_int = 2;
const LONGEST_INSTRUCTION: u64 = 16;

/// Where the access went, if the processor says.
#[derive(Clone, Copy)]
pub struct Fault(pub Option<u64>);

thread_local! {
    static CATCHER: Catcher =
        const { Catcher { way_out: Cell::new(0), is_cancelled: Cell::new(null()), fault: Cell::new(Fault(None)) } };
}

struct Catcher {
    /// While this thread is in a kernel's code, the stack pointer that leads back out of it.
    way_out: Cell<usize>,
    is_cancelled: Cell<*const AtomicBool>,
    fault: Cell<Fault>,
}

struct Handlers(UnsafeCell<[libc::sigaction; 2]>);

// SAFETY: written only under `WATCHERS`, and while ours is not the handler that would read it.
unsafe impl Sync for Handlers {}

// SAFETY: all zeros is the default action.
static PREVIOUS: Handlers = Handlers(UnsafeCell::new(unsafe { zeroed() }));
static WATCHERS: Mutex<usize> = Mutex::new(0);

/// The ways in which memory faults on purpose, in the order in which the handler asks them.
#[derive(Clone, Copy)]
pub enum Cause {
    Move,
    Trap,
    Hidden,
}

/// An access that has faulted.
pub struct Attempt {
    pub address: u64,
    /// Whether the page is there, but may not be used so.
    pub is_denied: bool,
    /// Where it was made, unless that is in a kernel's code.
    pub host_instruction: Option<u64>,
}

/// Runs in the handler, and says whether the access should be tried again.
type Remedy = fn(&Attempt) -> bool;

static REMEDIES: [OnceLock<Remedy>; 3] = [const { OnceLock::new() }; _];

impl Cause {
    /// Call it before the first fault of this cause can happen.
    pub fn remedy_with(self, remedy: Remedy) {
        REMEDIES[self as usize].get_or_init(|| remedy);
    }
}

/// Keeps our handler in front.
pub struct Watch(());

impl Watch {
    pub fn new() -> Self {
        let mut watchers = WATCHERS.lock();
        *watchers += 1;
        for (index, signal) in SIGNALS.into_iter().enumerate() {
            // SAFETY: the actions are valid, and see `Handlers`.
            unsafe {
                let (mut ours, mut current): (libc::sigaction, libc::sigaction) = (zeroed(), zeroed());
                libc::sigaction(signal, null_mut(), &mut current);
                (ours.sa_sigaction, ours.sa_flags) = (handler_address(), libc::SA_SIGINFO | libc::SA_ONSTACK);
                if current.sa_sigaction != ours.sa_sigaction {
                    (*PREVIOUS.0.get())[index] = current;
                    libc::sigaction(signal, &ours, null_mut());
                }
            }
        }
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watchers = WATCHERS.lock();
        *watchers -= 1;
        for (index, signal) in SIGNALS.into_iter().enumerate().filter(|_| *watchers == 0) {
            // SAFETY: as above. A handler that the program has installed since is left in place.
            unsafe {
                let mut current: libc::sigaction = zeroed();
                libc::sigaction(signal, null_mut(), &mut current);
                if current.sa_sigaction == handler_address() {
                    libc::sigaction(signal, &(*PREVIOUS.0.get())[index], null_mut());
                }
            }
        }
    }
}

fn handler_address() -> usize {
    handler as *const () as usize
}

/// Undoes what this thread may have inherited: blocked faults, and the float modes of a `-ffast-math` program.
pub fn prepare_thread() {
    thread_local!(static UNBLOCKED: Cell<bool> = const { Cell::new(false) });
    // SAFETY: the set is initialised before use, and Rust assumes the default float environment anyway.
    unsafe {
        if !UNBLOCKED.replace(true) {
            let mut set = zeroed();
            libc::sigemptyset(&mut set);
            for signal in SIGNALS {
                libc::sigaddset(&mut set, signal);
            }
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
        }
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x1f80u32, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("msr fpcr, xzr", options(nostack, nomem));
    }
}

/// Runs `work`, unless it faults. Once `is_cancelled` is set, code that has lost the right to run counts as a fault.
///
/// # Safety
/// A [`Watch`] is alive. Wherever `work` may fault it is abandoned, so there it must hold no lock and own nothing.
#[inline]
pub unsafe fn catch<Work: FnMut()>(is_cancelled: &AtomicBool, mut work: Work) -> Result<(), Fault> {
    extern "C" fn run<Work: FnMut()>(work: &mut Work) -> u32 {
        work();
        0
    }
    CATCHER.with(|catcher| {
        catcher.is_cancelled.set(is_cancelled);
        // SAFETY: the caller's promise, and `run` takes just such an argument.
        let outcome = unsafe { enter((&raw mut work).cast(), run::<Work> as *const (), catcher.way_out.as_ptr()) };
        catcher.way_out.set(0);
        if outcome == FAULTED { Err(catcher.fault.get()) } else { Ok(()) }
    })
}

/// Within [`catch`], does work of our own, in which a fault is not the kernel's.
pub fn uncaught<T>(work: impl FnOnce() -> T) -> T {
    CATCHER.with(|catcher| {
        let way_out = catcher.way_out.replace(0);
        let result = work();
        catcher.way_out.set(way_out);
        result
    })
}

/// Saves the registers that a callee must keep, records the stack pointer and calls `entry`.
#[unsafe(naked)]
unsafe extern "C" fn enter(argument: *mut c_void, entry: *const (), way_out: *mut usize) -> u32 {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov [rdx], rsp",
        "call rsi",
        "jmp {leave}",
        leave = sym leave,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-160]!",
        "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "mov x3, sp; str x3, [x2]",
        "blr x1",
        "b {leave}",
        leave = sym leave,
    );
}

/// The second half of [`enter`], which the handler can also send a thread to.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret");
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp], #160",
        "ret",
    );
}

/// The address of the instruction that a signal interrupted.
pub fn instruction_in(interrupted: &libc::ucontext_t) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return interrupted.uc_mcontext.gregs[libc::REG_RIP as usize] as u64;
    #[cfg(target_arch = "aarch64")]
    return interrupted.uc_mcontext.pc;
}

unsafe extern "C" fn handler(signal: c_int, info: *mut libc::siginfo_t, interrupted: *mut c_void) {
    // SAFETY: the kernel passes valid records, and `way_out` is the frame that `leave` expects.
    unsafe {
        let stack = CATCHER.with(|catcher| catcher.way_out.get());
        let sent_by_a_process = (*info).si_code <= 0;
        let instruction = instruction_in(&*interrupted.cast());
        let registers = &mut (*interrupted.cast::<libc::ucontext_t>()).uc_mcontext;
        let address = (*info).si_addr() as u64;
        let is_denied = signal == libc::SIGSEGV && (*info).si_code == SEGV_ACCERR;
        let attempt = Attempt { address, is_denied, host_instruction: (stack == 0).then_some(instruction) };
        if !sent_by_a_process && REMEDIES.iter().filter_map(OnceLock::get).any(|remedy| remedy(&attempt)) {
            return;
        }
        if stack == 0 || sent_by_a_process {
            return forward(signal, info, interrupted);
        }
        let is_fetch = (*info).si_code == SEGV_ACCERR && address.wrapping_sub(instruction) < LONGEST_INSTRUCTION;
        if is_fetch && !(*CATCHER.with(|catcher| catcher.is_cancelled.get())).load(Relaxed) {
            // Another launch of the same code is being stopped. This one tries again until that is over.
            libc::sched_yield();
            return;
        }
        CATCHER.with(|catcher| catcher.fault.set(Fault(((*info).si_code != libc::SI_KERNEL).then_some(address))));
        let exit = leave as *const () as usize;
        #[cfg(target_arch = "x86_64")]
        for (register, value) in [(libc::REG_RSP, stack), (libc::REG_RIP, exit), (libc::REG_RAX, FAULTED as usize)] {
            registers.gregs[register as usize] = value as i64;
        }
        #[cfg(target_arch = "aarch64")]
        {
            (registers.sp, registers.pc, registers.regs[0]) = (stack as u64, exit as u64, FAULTED.into());
        }
    }
}

/// Puts the program's own action back and lets the signal happen again, so that it sees just what it would have.
/// A handler that expects faults is called directly instead, which keeps ours in front.
unsafe fn forward(signal: c_int, info: *mut libc::siginfo_t, interrupted: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: the previous action is one that the program installed, and is called as its flags say.
    unsafe {
        let previous = &(*PREVIOUS.0.get())[usize::from(signal == SIGNALS[1])];
        let is_function = ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction);
        if is_function && previous.sa_flags & (libc::SA_SIGINFO | libc::SA_RESETHAND) == libc::SA_SIGINFO {
            return std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, interrupted);
        }
        libc::sigaction(signal, previous, null_mut());
        if (*info).si_code <= 0 {
            libc::raise(signal);
        }
    }
}
