//! How one process gets open files from another: it shows a [`Ticket`] at that process's socket.
//!
//! The socket is in the abstract namespace, so it needs no folder and ends with its process. Only processes of the same
//! user are served or believed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use anygpu_backend::MOST_SHARED_FILES;
use parking_lot::Mutex;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

/// For an owner that is stopped. It includes the time to move a large allocation.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const ROOM_FOR_FILES: usize = rustix::cmsg_space!(ScmRights(MOST_SHARED_FILES));

/// Unlike any other process's, whatever namespaces of process ids there are.
static THIS_PROCESS: LazyLock<u64> = LazyLock::new(random);
static OFFERS: Mutex<BTreeMap<u64, Arc<Pack>>> = Mutex::new(BTreeMap::new());

type Pack = dyn Fn() -> Option<Parcel> + Send + Sync;

/// Names something that a process offers. It is plain bytes, which may travel any way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    process: u64,
    key: u64,
}

/// What a ticket is good for. The first word says what kind of thing it is.
pub(crate) struct Parcel {
    pub words: [u64; 4],
    pub files: Vec<File>,
}

/// Its ticket is good until it is dropped.
pub(crate) struct Offer(Ticket);

impl Ticket {
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.key) << 64 | u128::from(self.process)).to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let both = u128::from_le_bytes(bytes);
        Self { process: both as u64, key: (both >> 64) as u64 }
    }

    pub fn is_from_this_process(self) -> bool {
        self.process == *THIS_PROCESS
    }

    /// Gives nothing if the offer or its process is gone, or never was.
    pub(super) fn redeem(self) -> io::Result<Option<Parcel>> {
        let Ok(mut socket) = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name(self.process))?) else {
            return Ok(None);
        };
        socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        if !is_same_user(&socket) || net::send(&socket, &self.key.to_le_bytes(), SendFlags::NOSIGNAL).is_err() {
            return Ok(None);
        }
        receive(&mut socket)
    }
}

impl Offer {
    /// `pack` is called on another thread, each time that the ticket is shown.
    pub fn new(pack: impl Fn() -> Option<Parcel> + Send + Sync + 'static) -> io::Result<Self> {
        let ticket = Ticket { process: listen()?, key: random() };
        OFFERS.lock().insert(ticket.key, Arc::new(pack));
        Ok(Self(ticket))
    }

    pub fn ticket(&self) -> Ticket {
        self.0
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _dropped_without_the_lock = OFFERS.lock().remove(&self.0.key);
    }
}

pub(crate) fn random() -> u64 {
    let mut bytes = [0; 8];
    retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))
        .expect("Linux has random numbers");
    u64::from_le_bytes(bytes)
}

fn name(process: u64) -> String {
    format!("anygpu-{process:016x}")
}

fn is_same_user(socket: &UnixStream) -> bool {
    net::sockopt::socket_peercred(socket).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

pub(super) fn this_process() -> u64 {
    *THIS_PROCESS
}

/// Whether a process that has called [`listen`] has ended.
pub(super) fn has_ended(process: u64) -> bool {
    let knock = || {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::connect(socket, &SocketAddrUnix::new_abstract_name(name(process).as_bytes())?)
    };
    process != this_process() && knock() == Err(Errno::CONNREFUSED)
}

/// Opens this process's socket, unless it is open, and gives the process's name.
pub(super) fn listen() -> io::Result<u64> {
    static STARTED: OnceLock<Result<(), String>> = OnceLock::new();
    let started = STARTED.get_or_init(|| start_serving().map_err(|error| error.to_string()));
    started.clone().map(|()| this_process()).map_err(io::Error::other)
}

fn start_serving() -> io::Result<()> {
    static LISTENER: AtomicI32 = AtomicI32::new(-1);
    /// In a forked child the socket would outlive this process, with nobody to answer.
    extern "C" fn close_in_child() {
        // SAFETY: the listener's thread does not exist in the child, so nothing else uses the descriptor.
        unsafe { libc::close(LISTENER.swap(-1, Relaxed)) };
    }
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name(this_process()))?)?;
    let descriptor = listener.as_raw_fd();
    let serve = move || {
        for visitor in listener.incoming() {
            match visitor {
                // A visitor that goes away harms only itself.
                Ok(socket) => drop(answer(socket)),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    };
    std::thread::Builder::new().name("anygpu sharing".into()).spawn(serve)?;
    LISTENER.store(descriptor, Relaxed);
    // SAFETY: the handler only closes a descriptor, and this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) };
    Ok(())
}

fn answer(mut socket: UnixStream) -> io::Result<()> {
    if !is_same_user(&socket) {
        return Ok(());
    }
    // A visitor that is stopped must not hold up the others for long.
    socket.set_read_timeout(Some(ANSWER_TIMEOUT / 6))?;
    let mut key = [0; 8];
    socket.read_exact(&mut key)?;
    let pack = OFFERS.lock().get(&u64::from_le_bytes(key)).cloned();
    let Some(parcel) = pack.and_then(|pack| pack()) else { return Ok(()) };
    let descriptors: Vec<_> = parcel.files.iter().map(File::as_fd).collect();
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_FILES];
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let words = parcel.words.map(u64::to_le_bytes);
    retry_on_intr(|| net::sendmsg(&socket, &[IoSlice::new(words.as_flattened())], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

fn receive(socket: &mut UnixStream) -> io::Result<Option<Parcel>> {
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_FILES];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let mut words = [[0; 8]; 4];
    let mut buffers = [IoSliceMut::new(words.as_flattened_mut())];
    let received = match retry_on_intr(|| net::recvmsg(&*socket, &mut buffers, &mut control, RecvFlags::CMSG_CLOEXEC)) {
        Err(Errno::CONNRESET) => return Ok(None),
        Err(Errno::AGAIN) => return Err(io::Error::other("the process that made the handle does not answer")),
        other => other?,
    };
    if received.flags.contains(ReturnFlags::CTRUNC) {
        return Err(Errno::MFILE.into());
    }
    let mut files = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            files.extend(descriptors.map(File::from));
        }
    }
    Ok((received.bytes == size_of_val(&words)).then(|| Parcel { words: words.map(u64::from_le_bytes), files }))
}
