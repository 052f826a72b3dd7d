//! Which addresses reelq may call.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// HTTPS to a public address.
    Public,
    /// Also HTTP or HTTPS on loopback.
    PublicAndLoopback,
}

impl Reach {
    /// Judges what the URL itself shows. A host name is judged again when it is resolved.
    pub fn allows_url(self, url: &Url) -> bool {
        let ip = match url.host() {
            None => return false,
            Some(Host::Ipv4(ip)) => IpAddr::V4(ip),
            Some(Host::Ipv6(ip)) => IpAddr::V6(ip),
            Some(Host::Domain("localhost")) => Ipv4Addr::LOCALHOST.into(),
            Some(Host::Domain(_)) => return url.scheme() == "https",
        };
        self.allows_ip(ip) && (url.scheme() == "https" || (url.scheme() == "http" && ip.is_loopback()))
    }

    pub fn allows_ip(self, ip: IpAddr) -> bool {
        match ip.to_canonical() {
            ip if ip.is_loopback() => self == Self::PublicAndLoopback,
            IpAddr::V4(ip) => is_public_v4(ip),
            IpAddr::V6(ip) => is_public_v6(ip),
        }
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // "This network", carrier-grade NAT, protocol assignments, benchmarking, then multicast and reserved.
    let special =
        matches!(ip.octets(), [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]);
    !(special || ip.is_private() || ip.is_link_local() || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    // Global unicast, less protocol assignments (Teredo among them), documentation, and 6to4.
    match ip.segments() {
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}
