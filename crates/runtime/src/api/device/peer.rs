//! Protection from one device to another's memory.

use anygpu_device::Link;

use crate::{Device, Error, Result, Runtime};

impl Runtime {
    /// Peers can reach each other's memory exactly when they have a link. A device has none to itself.
    pub fn link(&self, a: &Device, b: &Device) -> Option<Link> {
        (a.index != b.index).then(|| self.machine.link(a.index, b.index)).flatten()
    }

    /// Every change of peer access comes through here.
    pub fn set_peer_access(&self, device: &Device, peer: &Device, enable: bool) -> Result<()> {
        self.link(device, peer).ok_or(Error::InvalidDevice)?;
        let mut peers = device.peers.lock();
        self.platform.tell(|checker| checker.set_peer_access(device.ordinal, peer.ordinal, enable));
        if enable {
            Error::PeerAccessAlreadyEnabled.unless(peers.insert(peer.ordinal))
        } else {
            Error::PeerAccessNotEnabled.unless(peers.remove(&peer.ordinal))
        }
    }
}
