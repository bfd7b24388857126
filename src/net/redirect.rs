//! What a request keeps when it is redirected.

use super::{Request, Url, policy};
use crate::secrets;

const BODY_HEADERS: &[&str] =
    &["content-encoding", "content-language", "content-length", "content-location", "content-type"];

/// Another origin gets no credentials: no header that may hold one, and no client certificate.
pub fn apply(request: &mut Request, status: u16, mut target: Url) {
    if status <= 303 {
        request.method = method_after_redirect(&request.method, status).to_owned();
        request.body.clear();
        request.parts.clear();
        request.headers.retain(|(name, _)| !policy::contains(BODY_HEADERS, name));
    }
    let upgraded = || request.url.clone().with_scheme("https");
    if target.same_origin(&request.url) || target.same_origin(&upgraded()) {
        target.inherit_credentials(&request.url);
    } else {
        request.headers.retain(|(name, _)| secrets::is_public_header(name));
        request.tls = request.tls.clone().without_identity();
    }
    request.url = target;
}

pub fn method_after_redirect(method: &str, status: u16) -> &str {
    if status <= 303 && method != "HEAD" { "GET" } else { method }
}

/// As browsers do it: another origin learns only ours, since a path or query may hold a token.
pub fn referrer(source: &Url, target: &Url) -> Option<String> {
    if source.same_origin(target) {
        Some(source.origin() + &source.request_target())
    } else {
        (source.scheme() == "http" || target.scheme() == "https").then(|| source.origin() + "/")
    }
}
