//! Reads and writes that never block, one system call each.

use std::io::{self, IoSlice};

use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags};
use socket2::Socket;

// `recv` and `send` skip the file layer that `read` and `write` go through. The flag saves setting
// each new socket non-blocking on Linux; elsewhere a socket inherits that from its listener.

#[inline]
pub fn receive(socket: &Socket, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, buffer, RecvFlags::DONTWAIT)?.0)
}

#[inline]
pub fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::net::send(socket, bytes, SendFlags::DONTWAIT)?)
}

#[inline]
pub fn send_parts(socket: &Socket, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    /// `IOV_MAX`: the kernel refuses more.
    const MOST_PARTS: usize = 1024;
    if let [part] = parts {
        return send(socket, part);
    }
    let parts = &parts[..parts.len().min(MOST_PARTS)];
    let control = &mut SendAncillaryBuffer::default();
    Ok(rustix::net::sendmsg(socket, parts, control, SendFlags::DONTWAIT)?)
}
