//! Finds the socket that listens at an address, on Linux.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use ownenv_base::paths;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

/// The inode of the socket that a connection would reach. `process` is the directory under `/proc` of the one that
/// connects, which may have a network of its own.
pub(super) fn tcp_listener(process: &Path, address: &SocketAddr) -> io::Result<Option<u64>> {
    let network = |process: &Path| process.join("ns/net").read_link().ok();
    if network(process).is_some_and(|theirs| Some(theirs) == network("/proc/self".as_ref()))
        && let Some(inode) = ask_kernel(address)
    {
        return Ok(Some(inode));
    }
    Ok(in_table(&process.join("net/tcp"), address)?.or(in_table(&process.join("net/tcp6"), address)?))
}

/// Asks as `ss` does, which takes microseconds where the tables take a millisecond. That counts in a suite that starts
/// a server for each request. `None` proves nothing: a sandbox or the kernel may not allow the question.
fn ask_kernel(address: &SocketAddr) -> Option<u64> {
    // The layouts are those of sock_diag(7).
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const REQUEST_SIZE: u32 = 72;
    const INODE_AT: usize = 84;
    const TCP: u8 = 6;
    let (family, mut ip) = match address.ip() {
        IpAddr::V4(ip) => (AddressFamily::INET, ip.octets().to_vec()),
        IpAddr::V6(ip) => (AddressFamily::INET6, ip.octets().to_vec()),
    };
    ip.resize(16, 0);
    let header =
        [&REQUEST_SIZE.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &NLM_F_REQUEST.to_ne_bytes(), &[0; 8]];
    let (kind, any_state, any_cookie) = ([family.as_raw() as u8, TCP, 0, 0], [0xff; 4], [0xff; 8]);
    // No connection has the other end's port 0, so only a listener can match.
    let (other_port, any_interface) = ([0; 2], [0; 4]);
    let body =
        [&kind[..], &any_state, &address.port().to_be_bytes(), &other_port, &ip, &ip, &any_interface, &any_cookie];

    let socket =
        socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG)).ok()?;
    send(&socket, &[header.concat(), body.concat()].concat(), SendFlags::empty()).ok()?;
    let mut answer = [0; 256];
    recv(&socket, &mut answer, RecvFlags::DONTWAIT).ok()?;
    let inode = u32::from_ne_bytes(*answer[INODE_AT..].first_chunk()?);
    (answer[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && inode != 0).then_some(inode.into())
}

/// The table has every connection of the machine, and takes milliseconds to write. But the listeners come first, so it
/// is read a line at a time, and no further than those.
fn in_table(table: &Path, wanted: &SocketAddr) -> io::Result<Option<u64>> {
    const LISTEN: &str = "0A";
    let file = match File::open(table) {
        // A kernel without IPv6 has no table for it.
        Err(error) if paths::is_absence(&error) && table.ends_with("tcp6") => return Ok(None),
        file => file?,
    };
    for line in BufReader::with_capacity(150, file).lines().skip(1) {
        let line = line?;
        let [_, local, _, LISTEN, _, _, _, _, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            break;
        };
        let reaches = |(ip, port): (IpAddr, u16)| {
            port == wanted.port()
                && (ip.to_canonical() == wanted.ip() || ip.is_unspecified() && (ip.is_ipv6() || wanted.is_ipv4()))
        };
        if parse_address(local).is_some_and(reaches) {
            return Ok(inode.parse().ok());
        }
    }
    Ok(None)
}

/// `0100007F:1F90` is 127.0.0.1:8080. Each group of eight digits is in the machine's own byte order.
fn parse_address(text: &str) -> Option<(IpAddr, u16)> {
    let (ip, port) = text.split_once(':')?;
    let groups =
        (0..ip.len()).step_by(8).map(|at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes()));
    let bytes = groups.collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&*bytes)
        .map(|ip| Ipv4Addr::from(ip).into())
        .or(<[u8; 16]>::try_from(&*bytes).map(|ip| Ipv6Addr::from(ip).into()));
    Some((ip.ok()?, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn the_kernel_and_the_tables_name_the_same_listener() {
        for (bound, reached) in
            [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.2"), ("::", "127.0.0.1"), ("::1", "::1")]
        {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let inode = Some(rustix::fs::fstat(&listener).unwrap().st_ino);
            let address = SocketAddr::new(reached.parse().unwrap(), listener.local_addr().unwrap().port());
            let listed = |table: &str| in_table(table.as_ref(), &address).unwrap();
            assert_eq!(ask_kernel(&address), inode, "{bound}");
            assert_eq!(listed("/proc/net/tcp").or(listed("/proc/net/tcp6")), inode, "{bound}");
        }
    }

    #[test]
    fn a_listener_at_another_address_is_not_reached() {
        let listener = TcpListener::bind("127.0.0.2:0").unwrap();
        let address = SocketAddr::from(([127, 0, 0, 3], listener.local_addr().unwrap().port()));
        assert_eq!(tcp_listener("/proc/self".as_ref(), &address).unwrap(), None);
    }
}
