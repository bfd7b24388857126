//! `NET::REST::CLIENT`: what all requests to one API have in common.

use std::sync::Arc;
use std::time::Duration;

use super::query::{self, Settings};
use crate::fql::options::one_or_many;
use crate::fql::value::Query;
use crate::fql::{Call, Error, Host, Keys, Options, Result, Value};
use crate::net::{self, Client, CookieJar, Request, Response, Tls, Url, form, header};
use crate::sandbox::Sandbox;
#[cfg(feature = "schema")]
use crate::schema::{Contract, Exchange};
use crate::secrets;

const AUTH_KEYS: Keys = Keys::new(&["basic", "bearer"]);
const TLS_KEYS: Keys = Keys::new(&["ca", "cert", "key", "insecure"]);
pub const KEYS: Keys = Keys::new(&["baseUrl", "headers", "cookies", "openapi", "encoding"])
    .nesting(&[("auth", &AUTH_KEYS), ("tls", &TLS_KEYS)])
    .including(&[&query::SETTING_KEYS]);

pub struct RestClient {
    http: Arc<Client>,
    base: Url,
    headers: Vec<(String, String)>,
    jar: Option<CookieJar>,
    tls: Tls,
    #[cfg(feature = "schema")]
    contract: Option<Arc<Contract>>,
    pub timeout: Option<Duration>,
    pub query_settings: Settings,
}

pub fn create(call: &Call<'_>) -> Result<Value> {
    Ok(Value::host(match call.value(0) {
        Value::String(base) => RestClient::new(call, base)?,
        Value::Object(_) => RestClient::configured(call, &call.options(0, &KEYS)?)?,
        _ => return Err(call.wrong_type(0, "a String or an Object")),
    }))
}

impl RestClient {
    pub fn new(call: &Call<'_>, base: &str) -> Result<Self> {
        if base.is_empty() {
            return Err(Error::invalid_argument("baseUrl is required, as a String"));
        }
        let base = Url::parse(base).ok().filter(|base| !base.host().is_empty());
        Ok(Self {
            http: call.context.service()?,
            base: base.ok_or_else(|| Error::invalid_argument("baseUrl must be an absolute URL"))?,
            headers: Vec::new(),
            jar: None,
            tls: Tls::default(),
            #[cfg(feature = "schema")]
            contract: None,
            timeout: None,
            query_settings: Settings::default(),
        })
    }

    fn configured(call: &Call<'_>, config: &Options) -> Result<Self> {
        let mut client = Self::new(call, config.value("baseUrl").as_str().unwrap_or_default())?;
        client.timeout = timeout(config, None)?;
        client.query_settings = Settings::of_client(config)?;
        client.headers = config.pairs("headers")?;
        if !config.value("auth").is_none() {
            client.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
            client.headers.push(("Authorization".into(), authorization(&config.nested("auth")?)?));
        }
        client.jar = config.boolean("cookies")?.unwrap_or(false).then(CookieJar::default);
        if !config.value("tls").is_none() {
            client.tls = tls(&config.nested("tls")?, &*call.context.service()?)?;
        }
        match config.string("openapi")? {
            // A misspelt key must not switch the contract off.
            None if config.given("openapi").is_some() => {
                return Err(Error::invalid_argument("`openapi` must be a file's path, got NONE")
                    .note("for a client with no contract, leave the key out"));
            }
            None => {}
            #[cfg(feature = "schema")]
            Some(path) => client.contract = Some(Contract::load(call.context, &path)?),
            #[cfg(not(feature = "schema"))]
            Some(_) => {
                return Err(Error::runtime(
                    "`openapi`: this build of Lab lacks the `schema` feature",
                ));
            }
        }
        Ok(client)
    }

    /// A request with no body. `options` has `query` and `headers`.
    pub fn request(&self, method: &str, path: &str, options: &Options) -> Result<Request> {
        let url = with_query(self.resolve(path)?, options.pairs("query")?);
        let is_own_origin = url.same_origin(&self.base);
        let mut request = Request::new(method, url);
        request.headers = options.pairs("headers")?;
        // A header that the request sets to NONE takes the client's away.
        let own = options.value("headers");
        let own_value = |name: &str| {
            let fields = own.as_object()?.fields();
            let found = fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.clone())
        };
        let inherited = self.headers.iter().filter(|(name, _)| {
            own_value(name).is_none() && (is_own_origin || secrets::is_public_header(name))
        });
        request.headers.extend(inherited.cloned());
        if !matches!(own_value("cookie"), Some(Value::None)) {
            request.jar.clone_from(&self.jar);
        }
        request.tls = self.tls.clone();
        if !is_own_origin {
            request.tls = request.tls.without_identity();
        }
        Ok(request)
    }

    /// As a link is resolved, except that `users:batchGet` is a path and has no scheme.
    fn resolve(&self, path: &str) -> Result<Url> {
        Ok(match net::split_scheme(path.trim_start()) {
            Some((_, rest)) if !rest.starts_with("//") => self.base.join(&format!("./{path}"))?,
            _ => self.base.join(path)?,
        })
    }

    /// A reply of any status is `Ok`, if it fits the client's contract.
    pub fn send(&self, request: Request) -> Result<Response> {
        #[cfg(feature = "schema")]
        if let Some(contract) = &self.contract {
            let method = request.method.clone();
            let response = self.http.send(request)?;
            judge(contract, &self.base, &method, &response)?;
            return Ok(response);
        }
        Ok(self.http.send(request)?)
    }
}

impl Host for RestClient {
    fn type_name(&self) -> &'static str {
        "RESTClient"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok("<http.client>".into())
    }

    fn query(&self, query: &Query) -> Result<Value> {
        query::answer(self, query)
    }
}

/// Zero takes the inherited timeout away.
pub fn timeout(options: &Options, inherited: Option<Duration>) -> Result<Option<Duration>> {
    Ok(options.duration("timeout")?.or(inherited).filter(|limit| !limit.is_zero()))
}

fn authorization(auth: &Options) -> Result<String> {
    let basic = auth.get("basic", "[user, password]", |value| match &one_or_many(value)[..] {
        [user, password] if !user.is_none() && !password.is_none() => {
            user.to_text().ok().zip(password.to_text().ok())
        }
        _ => None,
    });
    // The usual error would show the password.
    let basic = basic.map_err(|_| Error::invalid_argument("`basic` must be [user, password]"))?;
    match (basic, auth.string("bearer")?) {
        (Some((user, password)), None) => {
            secrets::observe_sent("password", &password);
            Ok(header::basic_authorization(&user, &password))
        }
        (None, Some(token)) => Ok(format!("Bearer {token}")),
        _ => {
            Err(Error::invalid_argument("`auth` needs either `basic` or `bearer`, other than NONE"))
        }
    }
}

fn tls(options: &Options, sandbox: &Sandbox) -> Result<Tls> {
    let invalid = |key: &str, path: &str, cause: Error| {
        Error::invalid_argument(format_args!("`{key}` of `tls`: {path}: {cause}"))
    };
    let path = |key| {
        let path = options.string(key)?;
        if path.as_ref().is_some_and(|path| path.contains("-----BEGIN")) {
            let detail = format_args!("`{key}` of `tls` is a file's path, and not its content");
            return Err(Error::invalid_argument(detail));
        }
        Ok(path)
    };
    let mut tls = Tls::default();
    if let Some(insecure) = options.boolean("insecure")? {
        tls = tls.with_insecure(insecure);
    }
    if let Some(ca) = path("ca")? {
        let pem = sandbox.read(&ca)?;
        tls = tls.with_only_authorities(&pem).map_err(|cause| invalid("ca", &ca, cause))?;
        tls.files.authorities = Some(sandbox.full_path(&ca).into());
    }
    match (path("cert")?, path("key")?) {
        (Some(certificate), key) => {
            let key = key.as_ref().unwrap_or(&certificate);
            tls = tls
                .with_identity(&sandbox.read(&certificate)?, &sandbox.read(key)?)
                .map_err(|cause| invalid("cert", &certificate, cause))?;
            tls.files.certificate = Some(sandbox.full_path(&certificate).into());
            tls.files.key = Some(sandbox.full_path(key).into());
        }
        (None, Some(_)) => return Err(options.missing("cert")),
        (None, None) => {}
    }
    Ok(tls)
}

/// Adds to the end of the URL's query. What the path had keeps its order and its spelling.
fn with_query(url: Url, added: Vec<(String, String)>) -> Url {
    if added.is_empty() {
        return url;
    }
    let query = match url.query().unwrap_or_default() {
        "" => form::encode(added),
        written => format!("{written}&{}", form::encode(added)),
    };
    url.with_query(Some(&query))
}

/// Judges each reply of the API at `base`, its redirects too.
#[cfg(feature = "schema")]
fn judge(contract: &Contract, base: &Url, first_method: &str, last: &Response) -> Result<()> {
    let upgraded = base.clone().with_scheme("https");
    let is_own = |reply: &Response| reply.url.same_origin(base) || reply.url.same_origin(&upgraded);
    let mut method = first_method;
    let mut replies = last.redirects.iter().chain([last]).peekable();
    while let Some(reply) = replies.next() {
        let next = replies.peek().copied();
        let next_method = net::method_after_redirect(method, reply.status);
        // Frameworks add a slash or go to https in this way, and no spec declares it.
        let only_moves = matches!(reply.status, 301 | 307 | 308)
            && next_method == method
            && next.is_some_and(is_own);
        if is_own(reply) && !only_moves {
            let headers = reply.headers().map(|(name, value)| (name.into(), value.into_owned()));
            contract.judge(&Exchange {
                method,
                path: reply.url.path(),
                status: reply.status,
                headers: &headers.collect::<Vec<_>>(),
                body: next.is_none().then_some(&reply.body),
            })?;
        }
        method = next_method;
    }
    Ok(())
}
