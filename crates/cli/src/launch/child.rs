//! A child process that stands in this one's place: it gets our signals, dies with us, and we die as it did.
//!
//! Signals are blocked and fetched, not handled, so the child inherits the dispositions that we were given.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::time::Duration;

use libc::{c_int, sigset_t};

pub struct Child {
    process: std::process::Child,
    blocked: sigset_t,
}

pub struct Signal {
    pub number: c_int,
    /// A key such as Ctrl-C signals the whole foreground group, so the child has that signal already.
    from_keyboard: bool,
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeros are an empty set, and adding an invalid number only fails.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Returns the mask as it was.
fn change_mask(how: c_int, signals: &sigset_t) -> sigset_t {
    let mut before = signal_set([]);
    // SAFETY: both are valid sets.
    unsafe { libc::pthread_sigmask(how, signals, &mut before) };
    before
}

pub fn send(process: u32, signal: c_int) {
    // SAFETY: it touches no memory.
    unsafe { libc::kill(process as libc::pid_t, signal) };
}

/// Lets a signal have its default effect on this process.
fn suffer(signal: c_int) {
    let before = change_mask(libc::SIG_UNBLOCK, &signal_set([signal]));
    send(std::process::id(), signal);
    change_mask(libc::SIG_SETMASK, &before);
}

/// Ends this process by the signal that ended the child. If it cannot, as in a container's first process, it returns
/// the status that a shell would report.
pub fn end_by_signal(signal: c_int) -> u8 {
    // SAFETY: these change only how this process dies. A core dump of ours would hide the child's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
    }
    suffer(signal);
    128 + signal as u8
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        // The last two stop a background job as a whole when it uses the terminal.
        let left_alone = [libc::SIGKILL, libc::SIGSTOP, libc::SIGTTIN, libc::SIGTTOU];
        let blocked = signal_set((1..=libc::SIGRTMAX()).filter(|signal| !left_alone.contains(signal)));
        let inherited_mask = change_mask(libc::SIG_BLOCK, &blocked);
        let parent = std::process::id();
        // SAFETY: between fork and exec, the closure makes only system calls. While SIGCHLD is ignored, no status is kept.
        unsafe {
            let inherited_sigchld = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if std::os::unix::process::parent_id() != parent {
                    libc::raise(libc::SIGKILL);
                }
                libc::signal(libc::SIGCHLD, inherited_sigchld);
                libc::pthread_sigmask(libc::SIG_SETMASK, &inherited_mask, null_mut());
                Ok(())
            });
        }
        Ok(Self { process: command.spawn()?, blocked })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.process.try_wait()
    }

    /// Waits for a signal that is meant for the child. It returns early, with none, if the child ends.
    pub fn next_signal(&self, patience: Duration) -> Option<Signal> {
        let timeout = libc::timespec { tv_sec: patience.as_secs() as _, tv_nsec: patience.subsec_nanos().into() };
        // SAFETY: the pointers are to valid values, and zeros are a valid `siginfo_t`.
        let (number, info) = unsafe {
            let mut info = std::mem::zeroed();
            (libc::sigtimedwait(&self.blocked, &mut info, &timeout), info)
        };
        // SAFETY: the field is a plain integer, whichever kind of signal this is.
        let own = info.si_code == libc::SI_USER && unsafe { info.si_pid() } as u32 == std::process::id();
        let key = [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGWINCH].contains(&number);
        // Our own write to a closed stderr raises SIGPIPE, which is not the child's affair.
        (number > 0 && number != libc::SIGCHLD && !own)
            .then_some(Signal { number, from_keyboard: key && info.si_code == libc::SI_KERNEL })
    }

    pub fn pass_on(&self, signal: &Signal) {
        if !signal.from_keyboard {
            send(self.id(), signal.number);
        }
        if signal.number == libc::SIGTSTP {
            suffer(libc::SIGTSTP);
        }
    }
}
