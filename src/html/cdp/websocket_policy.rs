//! The policy for a page's WebSockets. Chrome does not pause them as it does requests, but it can
//! take those that fit a URL pattern offline.

use std::net::IpAddr;

use serde_json::json;

use crate::data::Data;
use crate::net::{HostRule, Policy};
use crate::recording::MappedHost;

pub const COMMAND: &str = "Network.emulateNetworkConditionsByRule";

/// The parameters of [`COMMAND`], if the policy lists hosts or leaves out a scheme. The socket of
/// a mapped host is refused too, since it would go to the real one.
pub fn conditions(policy: &Policy, mapped: &[MappedHost]) -> Option<Data> {
    // The first pattern that fits decides.
    let mut rules = Vec::new();
    for (scheme, plain) in [("ws", "http"), ("wss", "https")] {
        let mut add = |authority: &str, offline: bool| {
            rules.push(json!({
                "urlPattern": format!("{scheme}://{authority}/*"), "offline": offline,
                "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1,
            }));
        };
        if !policy.allowed_schemes.iter().any(|allowed| allowed.eq_ignore_ascii_case(plain)) {
            add("*:*", true);
        }
        if !policy.blocked_hosts.is_empty() {
            // Other spellings of an IPv4 address.
            add(r"[\:\:ffff\:*]:*", true);
            add(r"[64\:ff9b\:\:*]:*", true);
        }
        mapped.iter().for_each(|mapped| add(&authority(&mapped.host), true));
        policy.blocked_hosts.iter().for_each(|rule| add(&authority(rule), true));
        policy.allowed_hosts.iter().for_each(|rule| add(&authority(rule), false));
        if !policy.allowed_hosts.is_empty() {
            add("*:*", true);
        }
    }
    (!rules.is_empty()).then(|| json!({"matchedNetworkConditions": rules}))
}

fn authority(rule: &HostRule) -> String {
    let url = rule.url();
    let host = match url.address().map(|address| address.to_canonical()) {
        Some(IpAddr::V4(address)) => address.to_string(),
        Some(IpAddr::V6(address)) => format!("[{address}]").replace(':', r"\:"),
        None => format!("{}{{.}}?", url.host().trim_end_matches('.')),
    };
    format!("{host}:{}", url.port().map_or("*".into(), |port| port.to_string()))
}
