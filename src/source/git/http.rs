//! Git's smart HTTP protocol on our own client, which keeps the credentials to itself.

use std::cell::RefCell;
use std::io::{self, BufRead, Cursor, Read, Write};
use std::rc::Rc;

use gix_transport::Protocol;
use gix_transport::client::blocking_io::http::{
    GetResponse, Http, PostBodyDataKind, PostResponse, Transport,
};

use super::{MAX_SIZE, describe, netrc, too_large};
use crate::error::Result;
use crate::net::{self, Client, ConnectionSettings, Request, Response, Url};
use crate::{secrets, text};

pub fn transport(url: &Url, connections: &ConnectionSettings) -> Result<Transport<Adapter>> {
    let client = Rc::new(Client::open(MAX_SIZE).with_connections(connections));
    let adapter = Adapter { client, repository: url.clone() };
    let shown = gix::url::parse(url.to_string().as_str()).map_err(describe)?;
    Ok(Transport::new_http(adapter, shown, Protocol::V2, false))
}

pub struct Adapter {
    client: Rc<Client>,
    /// It follows a redirect of the first request, as git does.
    repository: Url,
}

impl Adapter {
    /// Sends the first request, and again with what `.netrc` has for a server that asks who we are.
    fn log_in(&self, mut request: Request) -> io::Result<Response> {
        let response = send(&self.client, request.clone())?;
        if response.status != 401 || response.url.credentials().is_some() {
            return Ok(response);
        }
        let host = response.url.host();
        let found = netrc::credentials(host, host == request.url.host());
        let Some((login, password)) = found.map_err(io::Error::other)? else { return Ok(response) };
        secrets::observe("password", &password);
        request.url = response.url.or_credentials(&login, &password);
        send(&self.client, request)
    }

    fn request(
        &self,
        method: &str,
        url: &str,
        base: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Request {
        let endpoint = url.strip_prefix(base).unwrap_or(url).trim_start_matches('/');
        let (endpoint, query) =
            endpoint.split_once('?').map_or((endpoint, None), |(a, b)| (a, Some(b)));
        let path = format!("{}/{endpoint}", self.repository.path().trim_end_matches('/'));
        let url = self.repository.clone().with_path(&path).with_query(query);
        headers.into_iter().fold(Request::new(method, url), |request, line| {
            match line.as_ref().split_once(": ") {
                Some((name, value)) => request.header(name, value),
                None => request,
            }
        })
    }
}

impl Http for Adapter {
    type Headers = Deferred;
    type ResponseBody = Deferred;
    type PostBody = PostBody;

    fn get(
        &mut self,
        url: &str,
        base: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<GetResponse<Deferred, Deferred>> {
        let request = self.request("GET", url, base, headers);
        let response = self.log_in(request).and_then(accept).map_err(gix::Error::from_error)?;
        if let Some(path) = response.url.path().strip_suffix("/info/refs") {
            self.repository = response.url.clone().with_path(path);
        }
        let [headers, body] = parts(response).map(|bytes| Deferred::new(|| Ok(bytes)));
        Ok(GetResponse { headers, body })
    }

    /// gix writes the body after this returns, so the request goes out when its reply is first read.
    fn post(
        &mut self,
        url: &str,
        base: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _: PostBodyDataKind,
    ) -> gix::Result<PostResponse<Deferred, Deferred, PostBody>> {
        let (client, request) = (Rc::clone(&self.client), self.request("POST", url, base, headers));
        let (sent, received) = (Rc::<RefCell<Vec<u8>>>::default(), Rc::new(RefCell::default()));
        let (post_body, for_body) = (PostBody(Rc::clone(&sent)), Rc::clone(&received));
        let headers = Deferred::new(move || {
            let [headers, body] = parts(send(&client, request.body(sent.take())).and_then(accept)?);
            received.replace(body);
            Ok(headers)
        });
        Ok(PostResponse { post_body, headers, body: Deferred::new(move || Ok(for_body.take())) })
    }

    fn configure(&mut self, _: &dyn std::any::Any) -> gix::Result<()> {
        Ok(())
    }
}

fn send(client: &Client, request: Request) -> io::Result<Response> {
    client.send(request).map_err(|error| match error {
        net::Error::TooLarge(_) => io::Error::other(too_large()),
        error => error.into(),
    })
}

/// Any status but 2xx is an error.
fn accept(response: Response) -> io::Result<Response> {
    let hint = match response.status {
        _ if response.is_success() => return Ok(response),
        401 | 403 => "; put valid credentials in the URL as `user:token@host`, or in ~/.netrc",
        404 => "; there is no such repository, or it needs credentials",
        _ => "",
    };
    let mut message = format!("the server answered {}", response.status_text());
    // Hosts explain a refusal in plain text. An HTML page is meant for a browser.
    let reason = text::preview(&response.body, 400);
    if !reason.is_empty() && !reason.starts_with('<') {
        message += &format!(" ({reason})");
    }
    Err(io::Error::other(message + hint))
}

/// The one header that gix reads, and the body.
fn parts(response: Response) -> [Vec<u8>; 2] {
    let content_type = response.header("content-type").unwrap_or_default();
    let media_type = net::header::essence(&content_type);
    [format!("content-type: {media_type}\n").into_bytes(), response.body]
}

/// Bytes that are produced on the first read.
pub struct Deferred {
    produce: Option<Box<dyn FnOnce() -> io::Result<Vec<u8>>>>,
    bytes: Cursor<Vec<u8>>,
}

impl Deferred {
    fn new(produce: impl FnOnce() -> io::Result<Vec<u8>> + 'static) -> Self {
        Self { produce: Some(Box::new(produce)), bytes: Cursor::default() }
    }
}

impl BufRead for Deferred {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Some(produce) = self.produce.take() {
            self.bytes = Cursor::new(produce()?);
        }
        self.bytes.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.bytes.consume(amount);
    }
}

impl Read for Deferred {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.bytes.read(buffer)
    }
}

pub struct PostBody(Rc<RefCell<Vec<u8>>>);

impl Write for PostBody {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
