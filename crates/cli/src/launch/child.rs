//! A child process that stands in this one's place: it gets our signals, dies with us, and we die as it did.
//!
//! Signals are blocked and fetched, not handled, so the child inherits the dispositions that we were given.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;

use libc::{c_int, sigset_t};

/// The signals by which a person or a CI service ends a job.
const STOP_REQUESTS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// Signals are taken over when the first child starts, and stay so.
static TAKEN_OVER: LazyLock<TakenOver> = LazyLock::new(|| {
    // The last two stop a background job as a whole when it uses the terminal.
    let left_alone = [libc::SIGKILL, libc::SIGSTOP, libc::SIGTTIN, libc::SIGTTOU];
    let blocked = signal_set((1..=libc::SIGRTMAX()).filter(|signal| !left_alone.contains(signal)));
    let inherited_mask = change_mask(libc::SIG_BLOCK, &blocked);
    // SAFETY: it installs no handler. While SIGCHLD is ignored, no status is kept.
    let inherited_sigchld = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    TakenOver { blocked, inherited_mask, inherited_sigchld }
});

#[derive(Clone, Copy)]
struct TakenOver {
    blocked: sigset_t,
    inherited_mask: sigset_t,
    inherited_sigchld: libc::sighandler_t,
}

pub struct Child {
    process: std::process::Child,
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
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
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

/// Whether a signal asks this process to end. One that it was started ignoring, as by `nohup`, does not.
pub fn is_stop_request(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and without a new one the call only reads.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    };
    STOP_REQUESTS.contains(&signal) && action.sa_sigaction != libc::SIG_IGN
}

/// A request to end that has come while no child was being waited for.
pub fn pending_stop_request() -> Option<c_int> {
    let mut pending = signal_set([]);
    // SAFETY: the set is valid.
    unsafe { libc::sigpending(&mut pending) };
    // SAFETY: as above.
    let is_pending = |signal| unsafe { libc::sigismember(&pending, signal) } == 1;
    STOP_REQUESTS.into_iter().find(|&signal| is_pending(signal) && is_stop_request(signal))
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let TakenOver { inherited_mask, inherited_sigchld, .. } = *TAKEN_OVER;
        let parent = std::process::id();
        // SAFETY: between fork and exec, the closure makes only system calls.
        unsafe {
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
        Ok(Self { process: command.spawn()? })
    }

    /// Its pipes, if it was given any.
    pub fn take_output(&mut self) -> Option<(ChildStdout, ChildStderr)> {
        self.process.stdout.take().zip(self.process.stderr.take())
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.process.try_wait()
    }

    /// Waits for a signal that is meant for the child. It returns early, with none, if the child ends.
    pub fn next_signal(&self, longest: Duration) -> Option<Signal> {
        let timeout = libc::timespec { tv_sec: longest.as_secs() as _, tv_nsec: longest.subsec_nanos().into() };
        // SAFETY: the pointers are to valid values, and zeros are a valid `siginfo_t`.
        let (number, info) = unsafe {
            let mut info = std::mem::zeroed();
            (libc::sigtimedwait(&TAKEN_OVER.blocked, &mut info, &timeout), info)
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
