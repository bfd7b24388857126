//! Cookies that replies set, kept for later requests by the rules of RFC 6265.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use cookie_store::{CookieStore, RawCookie};

use super::{Request, Response};
use crate::lock::lock;
use crate::sort;

/// Its clones share their cookies.
#[derive(Clone, Default)]
pub struct CookieJar(Arc<Mutex<CookieStore>>);

impl CookieJar {
    fn lock(&self) -> MutexGuard<'_, CookieStore> {
        lock(&self.0)
    }

    /// Like a browser, it passes over a cookie that is malformed or meant for another site.
    pub(super) fn store(&self, response: &Response) {
        for header in response.set_cookies() {
            let Some(mut cookie) = parse_set_cookie(&header) else { continue };
            if cookie.domain() == Some(response.url.host()) && response.url.address().is_some() {
                cookie.unset_domain();
            }
            let is_top_level = |domain: &str| {
                !domain.is_empty()
                    && !domain.trim_end_matches('.').contains('.')
                    && !domain.eq_ignore_ascii_case(response.url.host())
            };
            // U+FFFD stands for a byte that cannot be sent back.
            if !cookie.domain().is_some_and(is_top_level) && !cookie.value().contains('\u{fffd}') {
                let _ = self.lock().insert_raw(&cookie, response.url.as_parsed());
            }
        }
    }

    /// The request's own cookies, then the jar's of other names. `None` if the jar has none for it.
    pub(super) fn header_for(&self, request: &Request) -> Option<String> {
        let store = self.lock();
        let mut stored = store.matches(request.url.as_parsed());
        if stored.is_empty() {
            return None;
        }
        sort::by_key(&mut stored, |cookie| Reverse(cookie.path.len()));
        let headers = request.headers.iter().filter(|(name, _)| is_cookie_header(name));
        let own: Vec<_> = headers.flat_map(|(_, value)| pairs(value)).collect();
        stored.retain(|cookie| !own.iter().any(|pair| name_of(pair) == cookie.name()));
        let stored = stored.iter().map(|cookie| format!("{}={}", cookie.name(), cookie.value()));
        Some(own.into_iter().map(String::from).chain(stored).collect::<Vec<_>>().join("; "))
    }
}

/// Takes the cookies that `response` sets anew, or deletes, out of a request's own headers.
pub fn remove_replaced(headers: &mut Vec<(String, String)>, response: &Response) {
    let replaced: Vec<_> = response.cookies().map(|(name, _)| name).collect();
    headers.retain_mut(|(name, value)| {
        if replaced.is_empty() || !is_cookie_header(name) {
            return true;
        }
        let kept = pairs(value).filter(|pair| !replaced.iter().any(|name| name == name_of(pair)));
        *value = kept.collect::<Vec<_>>().join("; ");
        !value.is_empty()
    });
}

pub fn parse_set_cookie(header: &str) -> Option<RawCookie<'_>> {
    RawCookie::parse(header).ok()
}

/// Of a `Set-Cookie` value. One that deletes its cookie has an empty value, whatever it says.
pub fn name_and_value(header: &str) -> Option<(String, String)> {
    let cookie = parse_set_cookie(header)?;
    let is_deleted = match cookie.max_age() {
        Some(age) => !age.is_positive(),
        None => cookie.expires_datetime().is_some_and(|end| end <= SystemTime::now()),
    };
    let value = if is_deleted { "" } else { cookie.value() };
    Some((cookie.name().to_owned(), value.to_owned()))
}

/// The Unix time in the `Expires` of a `Set-Cookie` value, unless a `Max-Age` overrides it.
pub fn cookie_expiry(header: &str) -> Option<i64> {
    let cookie = parse_set_cookie(header).filter(|cookie| cookie.max_age().is_none())?;
    Some(cookie.expires_datetime()?.unix_timestamp())
}

fn is_cookie_header(name: &str) -> bool {
    name.eq_ignore_ascii_case("cookie")
}

fn pairs(header: &str) -> impl Iterator<Item = &str> {
    header.split(';').map(str::trim).filter(|pair| !pair.is_empty())
}

fn name_of(pair: &str) -> &str {
    pair.split('=').next().unwrap_or(pair).trim_end()
}
