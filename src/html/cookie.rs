//! Cookies, as scripts write them and as servers send them.

use jiff::tz::Offset;

use crate::date_layout;
use crate::fql::options::one_or_many;
use crate::fql::{DateTime, Error, Keys, Options, Result, Text, Value};
use crate::net::{self, header::parameter};

const FIELDS: [&str; 9] =
    ["name", "value", "path", "domain", "expires", "maxAge", "secure", "httpOnly", "sameSite"];
pub const KEYS: Keys = Keys::new(&FIELDS).or_by_name();
const SAME_SITE: [&str; 4] = ["", "Lax", "Strict", "None"];
const DATE_LAYOUTS: [&str; 3] =
    [date_layout::RFC_3339, "Mon, 02 Jan 2006 15:04:05 MST", "Mon, 02-Jan-2006 15:04:05 MST"];

/// An empty text stands for a field that is not set.
#[derive(Clone, Default)]
pub struct Cookie {
    pub name: Text,
    pub value: Text,
    pub path: Text,
    pub domain: Text,
    /// Unix time in seconds.
    pub expires: Option<i64>,
    pub max_age: i64,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: &'static str,
}

impl Cookie {
    /// One cookie, an array of them, or an object of them by name, as `page.cookies` is.
    pub fn list(value: &Value) -> Result<Vec<Self>> {
        let is_cookie = |value: &Value| value.as_object().is_some();
        let by_name = value.as_object().filter(|object| object.fields().values().all(is_cookie));
        let items = if by_name.is_some() { value.to_values()? } else { one_or_many(value) };
        items.iter().map(Self::from_value).collect()
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        let options = Options::new(value, "a cookie", &KEYS)?;
        let expires = options.get("expires", "a DateTime", |value| match value {
            Value::DateTime(moment) => Some(moment.unix_seconds()),
            _ => parse_date(value.as_str()?),
        })?;
        let cookie = Self {
            name: options.required_string("name")?,
            value: options.required_string("value")?,
            path: options.string("path")?.unwrap_or_default(),
            domain: options.string("domain")?.unwrap_or_default(),
            expires,
            max_age: options.whole("maxAge", i32::MIN.into(), i32::MAX.into())?.unwrap_or(0),
            secure: options.boolean("secure")?.unwrap_or(false),
            http_only: options.boolean("httpOnly")?.unwrap_or(false),
            same_site: options.choice("sameSite", &SAME_SITE)?,
        };
        crate::secrets::observe_cookie(&cookie.name, &cookie.value);
        // Either would turn one cookie into two in the header.
        if cookie.name.is_empty() || cookie.name.contains([';', '=']) || cookie.value.contains(';')
        {
            return Err(Error::invalid_argument(format_args!(
                "cookie `{}` needs a name without `;` or `=`, and a value without `;`",
                cookie.name
            )));
        }
        Ok(cookie)
    }

    /// Reads a `Set-Cookie` header.
    pub fn parse(header: &str) -> Option<Self> {
        let cookie = net::parse_set_cookie(header)?;
        // The parser drops a domain's leading dot, a negative age and a date in any zone but GMT.
        let as_written = |name| {
            header.split_once(';')?.1.rsplit(';').find_map(|attribute| parameter(attribute, name))
        };
        Some(Self {
            name: cookie.name().into(),
            value: cookie.value_trimmed().into(),
            path: cookie.path().unwrap_or_default().into(),
            domain: as_written("domain").unwrap_or_default().into(),
            expires: as_written("expires").and_then(parse_date),
            max_age: as_written("max-age").and_then(|age| age.parse().ok()).unwrap_or(0),
            secure: cookie.secure().unwrap_or(false),
            http_only: cookie.http_only().unwrap_or(false),
            same_site: cookie.same_site().map_or("", |rule| Self::same_site(&rule.to_string())),
        })
    }

    pub fn same_site(text: &str) -> &'static str {
        SAME_SITE.into_iter().find(|known| known.eq_ignore_ascii_case(text)).unwrap_or("")
    }

    pub fn to_value(&self) -> Value {
        let expires = self.expires.and_then(|seconds| {
            DateTime::from_nanoseconds(i128::from(seconds) * 1_000_000_000, Offset::UTC).ok()
        });
        let values: [Value; 9] = [
            self.name.clone().into(),
            self.value.clone().into(),
            self.path.clone().into(),
            self.domain.clone().into(),
            expires.into(),
            self.max_age.into(),
            self.secure.into(),
            self.http_only.into(),
            self.same_site.into(),
        ];
        Value::object(FIELDS.into_iter().zip(values))
    }
}

fn parse_date(text: &str) -> Option<i64> {
    let (civil, offset) =
        DATE_LAYOUTS.iter().find_map(|layout| date_layout::parse(layout, text).ok())?;
    Some(DateTime::from_civil(civil, offset).unix_seconds())
}

#[cfg(test)]
mod tests {
    use super::Cookie;

    #[test]
    fn a_header_gives_its_fields_as_written() {
        let header = "domain=\"a b\"; Path=/in; Domain=x.test; DOMAIN=.a.test; Max-Age=-5; secure; \
            SameSite=lax; Expires=Thu, 01 Jan 1970 00:01:00 UTC";
        let cookie = Cookie::parse(header).unwrap();
        let texts = [&*cookie.name, &cookie.value, &cookie.path, &cookie.domain, cookie.same_site];
        assert_eq!(texts, ["domain", "a b", "/in", ".a.test", "Lax"]);
        assert_eq!((cookie.expires, cookie.max_age), (Some(60), -5));
        assert!(cookie.secure && !cookie.http_only);
        assert_eq!(Cookie::parse("domain=a").unwrap().domain, "");
    }
}
