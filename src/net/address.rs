//! IP addresses: the notations that they are written in, and the classes that a policy tells apart.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Public,
    Loopback,
    Private,
    LinkLocal,
    Unspecified,
    Multicast,
    Reserved,
    NonPublic,
}

/// Network, prefix length and class. The first match counts.
const IPV4_RANGES: &[([u8; 4], u32, Class)] = &[
    ([127, 0, 0, 0], 8, Class::Loopback),
    ([10, 0, 0, 0], 8, Class::Private),
    ([172, 16, 0, 0], 12, Class::Private),
    ([192, 168, 0, 0], 16, Class::Private),
    ([100, 64, 0, 0], 10, Class::Private),
    ([169, 254, 0, 0], 16, Class::LinkLocal),
    ([0, 0, 0, 0], 8, Class::Unspecified),
    ([224, 0, 0, 0], 4, Class::Multicast),
    ([240, 0, 0, 0], 4, Class::Reserved),
    ([192, 0, 0, 9], 32, Class::Public),
    ([192, 0, 0, 10], 32, Class::Public),
    ([192, 0, 0, 0], 24, Class::NonPublic),
    ([192, 0, 2, 0], 24, Class::NonPublic),
    ([192, 88, 99, 0], 24, Class::NonPublic),
    ([198, 18, 0, 0], 15, Class::NonPublic),
    ([198, 51, 100, 0], 24, Class::NonPublic),
    ([203, 0, 113, 0], 24, Class::NonPublic),
];

/// The same, by the first three groups of the network.
const IPV6_RANGES: &[([u16; 3], u32, Class)] = &[
    ([0xfc00, 0, 0], 7, Class::Private),
    ([0xfe80, 0, 0], 10, Class::LinkLocal),
    ([0xff00, 0, 0], 8, Class::Multicast),
    ([0xfec0, 0, 0], 10, Class::Reserved),
    ([0x2001, 0, 0], 32, Class::NonPublic),
    ([0x2001, 2, 0], 48, Class::NonPublic),
    ([0x2001, 0x10, 0], 28, Class::NonPublic),
    ([0x2001, 0xdb8, 0], 32, Class::NonPublic),
    ([0x2002, 0, 0], 16, Class::NonPublic),
    ([0x3fff, 0, 0], 20, Class::NonPublic),
    ([0x2000, 0, 0], 3, Class::Public),
];

pub fn classify(address: IpAddr) -> Class {
    match unwrap_ipv4(address) {
        IpAddr::V4(address) => IPV4_RANGES
            .iter()
            .find(|&&(network, length, _)| is_in_network(address.into(), network.into(), length))
            .map_or(Class::Public, |range| range.2),
        IpAddr::V6(Ipv6Addr::LOCALHOST) => Class::Loopback,
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Class::Unspecified,
        IpAddr::V6(address) => IPV6_RANGES
            .iter()
            .find(|&&([first, second, third], length, _)| {
                let network = Ipv6Addr::new(first, second, third, 0, 0, 0, 0, 0);
                is_in_network(address.into(), network.into(), length)
            })
            .map_or(Class::NonPublic, |range| range.2),
    }
}

/// Whether the two are of one family and share their first `length` bits.
pub fn is_in_network(address: IpAddr, network: IpAddr, length: u32) -> bool {
    match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length,
        _ => false,
    }
}

/// The IPv4 address inside a mapped or NAT64 one, which is where its packets end up.
pub fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(inner) if inner.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(inner.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

/// An address in any notation that resolvers and browsers accept: `127.1`, `0x7f000001`, `0177.1`.
pub fn parse_literal(host: &str) -> Option<IpAddr> {
    if let Ok(address) = host.parse() {
        return Some(address);
    }
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let numbers: Vec<u32> = bare_name(host).split('.').map(number).collect::<Option<_>>()?;
    let (&last, leading) = numbers.split_last()?;
    if leading.len() > 3 || last.leading_zeros() < 8 * leading.len() as u32 {
        return None;
    }
    let mut octets = last.to_be_bytes();
    for (octet, &number) in octets.iter_mut().zip(leading) {
        *octet = number.try_into().ok()?;
    }
    Some(octets.into())
}

/// A name without the dot that marks it as fully qualified.
pub fn bare_name(host: &str) -> &str {
    host.trim_end_matches('.')
}

/// `host` is in lower case.
pub fn is_localhost(host: &str) -> bool {
    bare_name(host).rsplit('.').next() == Some("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_have_their_class_in_every_notation() {
        for (class, hosts) in [
            (Class::Loopback, "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 127.0.0.1. ::1"),
            (Class::Loopback, "::ffff:127.0.0.1 64:ff9b::7f00:1"),
            (Class::Private, "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.127.0.1 fd00::1"),
            (Class::LinkLocal, "169.254.0.1 169.254.1 fe80::1 febf::1 ::ffff:a9fe:1"),
            (Class::Unspecified, "0 0.0.0.0 0.1.2.3 ::"),
            (Class::Multicast, "224.0.0.1 239.255.255.255 ff02::1"),
            (Class::Reserved, "240.0.0.1 255.255.255.255 fec0::1"),
            (Class::NonPublic, "192.0.0.8 192.0.2.1 198.19.0.1 203.0.113.1 ::2 4000::1"),
            (Class::NonPublic, "2001::1 2001:2::1 2001:1f::1 2001:db8::1 2002::1 3fff:fff::1"),
            (Class::Public, "172.15.255.255 172.32.0.0 100.128.0.0 192.0.0.9 2001:20::1 2a00::1"),
        ] {
            for host in hosts.split(' ') {
                assert_eq!(parse_literal(host).map(classify), Some(class), "{host}");
            }
        }
        for name in ["", "a.1", "1.2.3.4.5", "256.1", "1.2.3.256", "08.1", "4294967296", "1..1"] {
            assert_eq!(parse_literal(name), None, "{name}");
        }
    }
}
