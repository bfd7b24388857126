//! The options of `DOCUMENT` and `PARSE`.

use std::time::Duration;

use encoding_rs::Encoding;

use super::browser::Pace;
use super::cookie::{self, Cookie};
use super::headers;
use super::route::{self, Route};
use super::stored::{self, StoredState};
use crate::fql::{Call, Error, Keys, Options, Result, Text, Value};
use crate::net::header;
use crate::pattern::Glob;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
pub const KEYS: Keys =
    Keys::new(&["driver", "timeout", "userAgent", "headers", "keepCookies", "charset"]).nesting(&[
        ("cookies", &cookie::KEYS),
        ("viewport", &Keys::new(&["width", "height", "scaleFactor", "mobile", "landscape"])),
        ("ignore", &IGNORE_KEYS),
        ("initScript", &Keys::new(&["source", "timing"])),
        ("routes", &Keys::NONE.including(&[&route::KEYS]).or_by_name()),
        ("state", &stored::KEYS),
    ]);
const IGNORE_KEYS: Keys = Keys::NONE.nesting(&[
    ("statusCodes", &Keys::new(&["code", "url"])),
    ("resources", &Keys::new(&["url", "type"])),
]);
/// What `userAgent: "*"` chooses from.
const PLATFORMS: [&str; 3] =
    ["Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64"];

#[derive(Default)]
pub struct Settings {
    pub in_browser: bool,
    pub timeout: Duration,
    pub user_agent: Option<Text>,
    pub headers: Vec<(String, String)>,
    pub cookies: Vec<Cookie>,
    pub keep_cookies: bool,
    pub viewport: Viewport,
    pub allowed_statuses: Vec<(i64, Option<Glob>)>,
    pub blocked_resources: Vec<BlockedResource>,
    pub charset: Option<&'static Encoding>,
    pub init_script: Option<InitScript>,
    pub routes: Vec<Route>,
    pub state: StoredState,
    pub pace: Pace,
}

pub struct Viewport {
    pub width: i64,
    pub height: i64,
    pub scale_factor: f64,
    pub mobile: bool,
    pub landscape: bool,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1600, height: 900, scale_factor: 1.0, mobile: false, landscape: false }
    }
}

/// A request is blocked if it fits each part that is given.
pub struct BlockedResource {
    pub url: Option<Glob>,
    pub kind: Option<Text>,
}

pub struct InitScript {
    pub source: Text,
    pub before_document: bool,
}

/// What a new page shows.
pub enum Content<'a> {
    Url(&'a str),
    Html(&'a str),
}

impl Settings {
    /// The options are the second argument: an object, or a driver's name.
    pub fn from_call(call: &Call<'_>) -> Result<Self> {
        let given = match call.value(1) {
            Value::Bool(_) => Value::None,
            driver @ Value::String(_) => Value::object([("driver", driver.clone())]),
            other => other.clone(),
        };
        let options = Options::new(&given, call.name, &KEYS)?;
        let in_browser = options.choice("driver", &["memory", "cdp"])? == "cdp";
        let ignore = options.nested("ignore")?;
        let init_script = init_script(&options)?;
        for key in ["initScript", "routes", "state"] {
            if !in_browser && !options.value(key).is_none() {
                return Err(Error::script(format_args!(
                    r#"not supported: {key} needs {{ driver: "cdp" }}"#
                )));
            }
        }
        Ok(Self {
            in_browser,
            timeout: (options.duration("timeout")?.filter(|timeout| !timeout.is_zero()))
                .unwrap_or(DEFAULT_TIMEOUT),
            user_agent: options
                .string("userAgent")?
                .filter(|name| !name.is_empty())
                .map(user_agent),
            headers: headers::read(&options, in_browser)?,
            cookies: Cookie::list(&options.value("cookies"))?,
            keep_cookies: options.boolean("keepCookies")?.unwrap_or(false),
            viewport: viewport(&options.nested("viewport")?)?,
            allowed_statuses: each(&ignore, "statusCodes", |rule| {
                let code = rule.whole("code", 100, 999)?.ok_or_else(|| rule.missing("code"))?;
                Ok((code, url_glob(rule)?))
            })?,
            blocked_resources: each(&ignore, "resources", |rule| {
                Ok(BlockedResource { url: url_glob(rule)?, kind: rule.string("type")? })
            })?,
            charset: options.get("charset", "the name of an encoding", |value| {
                let text = value.as_str()?;
                Encoding::for_label(text.as_bytes()).or_else(|| header::charset(text))
            })?,
            init_script,
            routes: routes(&options)?,
            state: StoredState::from_options(&options.nested("state")?)?,
            pace: call.context.service::<Pace>().map(|pace| *pace).unwrap_or_default(),
        })
    }
}

fn each<T>(options: &Options, key: &str, read: impl Fn(&Options) -> Result<T>) -> Result<Vec<T>> {
    options.nested_list(key)?.iter().map(read).collect()
}

fn url_glob(rule: &Options) -> Result<Option<Glob>> {
    rule.get("url", "a glob", |value| Glob::new(value.as_str()?).ok())
}

fn user_agent(name: Text) -> Text {
    if name != "*" {
        return name;
    }
    let (platform, version) =
        (PLATFORMS[fastrand::usize(..PLATFORMS.len())], fastrand::u8(140..156));
    let engine = "AppleWebKit/537.36 (KHTML, like Gecko)";
    format!("Mozilla/5.0 ({platform}) {engine} Chrome/{version}.0.0.0 Safari/537.36").into()
}

fn routes(options: &Options) -> Result<Vec<Route>> {
    let given =
        options.get("routes", "an Object of replies by glob", |it| it.as_object().cloned())?;
    let Some(given) = given else { return Ok(Vec::new()) };
    given.fields().iter().map(|(pattern, reply)| Route::from_value(pattern, reply)).collect()
}

fn viewport(options: &Options) -> Result<Viewport> {
    let size = |key| Ok::<_, Error>(options.whole(key, 0, 16_384)?.filter(|&size| size > 0));
    let scale_factor = options.number("scaleFactor")?.filter(|&scale| scale > 0.0);
    let default = Viewport::default();
    Ok(Viewport {
        width: size("width")?.unwrap_or(default.width),
        height: size("height")?.unwrap_or(default.height),
        scale_factor: scale_factor.unwrap_or(default.scale_factor),
        mobile: options.boolean("mobile")?.unwrap_or(default.mobile),
        landscape: options.boolean("landscape")?.unwrap_or(default.landscape),
    })
}

fn init_script(page: &Options) -> Result<Option<InitScript>> {
    if page.value("initScript").is_none() {
        return Ok(None);
    }
    let options = page.nested("initScript")?;
    let timing = options.choice("timing", &["afterNavigation", "beforeDocument"])?;
    let source = options.required_string("source")?;
    Ok(Some(InitScript { source, before_document: timing == "beforeDocument" }))
}
