//! The addresses behind a name, and which of them may be used.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ipnet::{Ipv4Net, Ipv6Net};
use socket2::SockAddr;
use throng_message::{Fault, FaultKind, Timings};
use throng_model::{ConnectTo, IpFamily, Resolve, Route};
use tokio::sync::OnceCell;

use crate::failure::not_sent;
use crate::runtime::unblock;

const ANSWER_LIFE: Duration = Duration::from_secs(60);
const FAILURE_LIFE: Duration = Duration::from_secs(1);
const MOST_NAMES: usize = 10_000;

type Answer = OnceCell<(Result<Vec<IpAddr>, Fault>, Instant)>;

thread_local! {
    /// Users that want one name at once share one question, so that a load test does not test the resolver.
    static ANSWERS: RefCell<HashMap<String, Rc<Answer>>> = RefCell::default();
}

/// The host and port to connect to, after `connect-to`.
pub fn redirected<'a>(host: &'a str, port: u16, route: &'a Route) -> (&'a str, u16) {
    let applies = |rule: &&ConnectTo| {
        rule.host.as_ref().is_none_or(|named| named == host)
            && rule.port.is_none_or(|named| named == port)
    };
    match route.connect_to.iter().find(applies) {
        Some(rule) => (rule.to_host.as_deref().unwrap_or(host), rule.to_port.unwrap_or(port)),
        None => (host, port),
    }
}

pub fn literal(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub async fn find(
    host: &str,
    port: u16,
    route: &Route,
    timings: &mut Timings,
) -> Result<Vec<SockAddr>, Fault> {
    let applies = |rule: &&Resolve| rule.port == port && (rule.host == host || rule.host == "*");
    let mut addresses = match route.resolve.iter().find(applies) {
        Some(rule) => rule.addresses.clone(),
        None => {
            let asked = Instant::now();
            let addresses = lookup(host).await?;
            timings.dns = literal(host).is_none().then(|| asked.elapsed());
            addresses
        }
    };
    if let Some(list) = &route.allow {
        super::fence::sift(
            list,
            (host, port),
            !route.resolve.iter().any(|rule| applies(&rule)),
            &mut addresses,
        )?;
    }
    if route.public_only && !addresses.iter().all(|&address| is_public(address)) {
        return Err(not_sent(format!("{host} is a private address")));
    }
    addresses.retain(|address| {
        route.family.is_none_or(|family| (family == IpFamily::V4) == address.is_ipv4())
    });
    if addresses.is_empty() {
        return Err(Fault::new(
            FaultKind::Dns,
            format!("{host} has no address of the IP version that was asked for"),
        ));
    }
    Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port).into()).collect())
}

pub async fn lookup(host: &str) -> Result<Vec<IpAddr>, Fault> {
    if let Some(address) = literal(host) {
        return Ok(vec![address]);
    }
    if host == "localhost" || host.ends_with(".localhost") {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    let answer = ANSWERS.with_borrow_mut(|answers| {
        if answers.len() >= MOST_NAMES {
            answers.clear();
        }
        let answer = answers.entry(host.to_owned()).or_default();
        if answer.get().is_some_and(|(_, expires)| *expires <= Instant::now()) {
            *answer = Rc::default();
        }
        Rc::clone(answer)
    });
    let host = host.to_owned();
    answer.get_or_init(|| unblock(move || ask_the_system(&host))).await.0.clone()
}

fn ask_the_system(host: &str) -> (Result<Vec<IpAddr>, Fault>, Instant) {
    match (host, 0).to_socket_addrs() {
        Ok(found) => {
            (Ok(found.map(|address| address.ip()).collect()), Instant::now() + ANSWER_LIFE)
        }
        Err(error) => {
            let kind = if throng_system::socket::is_out_of_files(&error) {
                FaultKind::OutOfFiles
            } else {
                FaultKind::Dns
            };
            (Err(Fault::new(kind, format!("{host}: {error}"))), Instant::now() + FAILURE_LIFE)
        }
    }
}

/// Whether an address is on the public internet, by IANA's registries of special addresses.
pub fn is_public(address: IpAddr) -> bool {
    let v4 = |address: Ipv4Addr, [a, b, c]: [u8; 3], bits| {
        Ipv4Net::new_assert([a, b, c, 0].into(), bits).contains(&address)
    };
    let v6 = |address: Ipv6Addr, [a, b]: [u16; 2], bits| {
        Ipv6Net::new_assert([a, b, 0, 0, 0, 0, 0, 0].into(), bits).contains(&address)
    };
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let special = [
                ([0, 0, 0], 8),
                ([100, 64, 0], 10),
                ([192, 0, 0], 24),
                ([198, 18, 0], 15),
                ([224, 0, 0], 3),
            ];
            !(address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation()
                || special.into_iter().any(|(network, bits)| v4(address, network, bits)))
        }
        // NAT64 and 6to4 addresses carry an IPv4 address.
        IpAddr::V6(address) if v6(address, [0x64, 0xff9b], 96) => {
            is_public(Ipv4Addr::from(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) if v6(address, [0x2002, 0], 16) => {
            is_public(Ipv4Addr::from((address.to_bits() >> 80) as u32).into())
        }
        IpAddr::V6(address) => {
            v6(address, [0x2000, 0], 3)
                && !v6(address, [0x2001, 0], 23)
                && !v6(address, [0x2001, 0xdb8], 32)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known_in_every_wrapping() {
        let private = "127.0.0.2 0.0.0.0 10.1.1.1 172.31.0.1 169.254.1.1 100.64.0.1 ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 \
                       64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "2600::1", "64:ff9b::ac20:1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
