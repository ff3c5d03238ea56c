//! Passes a program's output on as it comes, and keeps its end.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::process::{ChildStderr, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

/// Of each stream. CI services refuse large reports.
const KEPT_BYTES: usize = 64 << 10;
const POLL_MILLISECONDS: i32 = 50;

/// The ends of what a program wrote.
#[derive(Default)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

pub struct Tees {
    has_ended: Arc<AtomicBool>,
    stdout: mpsc::Receiver<String>,
    stderr: mpsc::Receiver<String>,
}

impl Tees {
    pub fn start(stdout: ChildStdout, stderr: ChildStderr) -> io::Result<Self> {
        let has_ended = Arc::new(AtomicBool::new(false));
        let stdout = start(stdout, io::stdout(), has_ended.clone())?;
        let stderr = start(stderr, io::stderr(), has_ended.clone())?;
        Ok(Self { has_ended, stdout, stderr })
    }

    /// Call it when the program has ended. It does not wait for processes that the program left with the pipes.
    pub fn finish(self) -> Output {
        self.has_ended.store(true, SeqCst);
        Output { stdout: self.stdout.recv().unwrap_or_default(), stderr: self.stderr.recv().unwrap_or_default() }
    }
}

fn start(
    mut pipe: impl Read + AsRawFd + Send + 'static,
    copy: impl Write + Send + 'static,
    has_ended: Arc<AtomicBool>,
) -> io::Result<mpsc::Receiver<String>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut tee = Tee { copy, kept: VecDeque::new(), total_bytes: 0 };
        loop {
            let is_last_round = has_ended.load(SeqCst);
            let is_ready = wait_for_input(&pipe, if is_last_round { 0 } else { POLL_MILLISECONDS });
            let waiting = waiting_bytes(&pipe);
            let _ = io::copy(&mut (&mut pipe).take(waiting), &mut tee);
            let is_closed = is_ready && waiting == 0;
            if is_last_round || is_closed {
                break;
            }
        }
        let _ = sender.send(tee.text());
        let _ = io::copy(&mut pipe, &mut tee);
    })?;
    Ok(receiver)
}

/// Whether the pipe has bytes, or has been closed.
fn wait_for_input(pipe: &impl AsRawFd, milliseconds: i32) -> bool {
    let mut request = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: it is one valid request.
    unsafe { libc::poll(&mut request, 1, milliseconds) > 0 }
}

fn waiting_bytes(pipe: &impl AsRawFd) -> u64 {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one `int`.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut bytes) };
    bytes as u64
}

struct Tee<W> {
    copy: W,
    kept: VecDeque<u8>,
    total_bytes: usize,
}

impl<W> Tee<W> {
    fn text(&mut self) -> String {
        let left_out = self.total_bytes - self.kept.len();
        let text = String::from_utf8_lossy(self.kept.make_contiguous());
        if left_out == 0 { text.into_owned() } else { format!("[{left_out} earlier bytes are left out]\n{text}") }
    }
}

impl<W: Write> Write for Tee<W> {
    /// It never fails: the program goes on though the reader of the copy has gone.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.copy.write_all(bytes).and_then(|()| self.copy.flush());
        self.total_bytes += bytes.len();
        self.kept.extend(bytes);
        self.kept.drain(..self.kept.len().saturating_sub(KEPT_BYTES));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
