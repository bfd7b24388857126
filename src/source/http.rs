//! A test at an `http://` or `https://` address.

use std::sync::Arc;

use super::{Source, unlisted};
use crate::error::{Error, Result};
use crate::limits::MAX_FILE_SIZE;
use crate::net::{self, Client, Policy, Request, Url};
use crate::text;

struct HttpFile {
    name: String,
    url: Url,
    /// The client for its own origin, if the user named that.
    home: Option<Arc<Client>>,
    /// For an address that a remote suite chose, and the user did not.
    guarded: Arc<Client>,
}

/// All of a run's addresses share these, so that each does not hold a connection of its own open.
pub struct Clients {
    open: Arc<Client>,
    guarded: Arc<Client>,
}

impl Clients {
    pub fn new(policy: &Policy) -> Self {
        let open = Client::open(MAX_FILE_SIZE).with_connections(&policy.connections);
        Self { open: Arc::new(open), guarded: Arc::new(Client::new(policy.clone())) }
    }
}

pub fn list(location: &str, clients: &Clients) -> Vec<Box<dyn Source>> {
    let name = net::without_credentials(location).into_owned();
    let (home, guarded) = (Some(Arc::clone(&clients.open)), Arc::clone(&clients.guarded));
    vec![match Url::parse(location) {
        Ok(url) => Box::new(HttpFile { name, url, home, guarded }),
        Err(error) => unlisted(name, Error::usage(error)),
    }]
}

/// What a remote suite may name: a web address, and nothing on this machine. Away from the suite's
/// `home`, it reaches no more than its scripts do.
pub fn referred_to(
    url: Result<Url, net::UrlError>,
    home: Option<(&Url, &Arc<Client>)>,
    guarded: &Arc<Client>,
) -> Result<Box<dyn Source>> {
    let url = url.map_err(Error::usage)?;
    if !url.is_http() {
        return Err(Error::usage(
            "a remote suite can refer only to relative paths and HTTP(S) URLs",
        ));
    }
    let name = net::without_credentials(&url.to_string()).into_owned();
    let home =
        home.filter(|(home, _)| home.same_origin(&url)).map(|(_, client)| Arc::clone(client));
    Ok(Box::new(HttpFile { name, url, home, guarded: Arc::clone(guarded) }))
}

impl HttpFile {
    fn fetch(&self) -> Result<net::Response> {
        let client = self.home.as_ref().unwrap_or(&self.guarded);
        let response =
            client.send(Request::get(self.url.clone())).map_err(|error| match error {
                net::Error::TooLarge(MAX_FILE_SIZE) => Error::usage(text::too_large()),
                error => error.into(),
            })?;
        if !response.is_success() {
            return Err(Error::surroundings(format!(
                "the server answered {}",
                response.status_text()
            )));
        }
        Ok(response)
    }
}

impl Source for HttpFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn path(&self) -> &str {
        self.name.split(['?', '#']).next().unwrap_or(&self.name)
    }

    fn read(&self) -> Result<String> {
        let response = self.fetch()?;
        let text = text::read(&*response.body).map_err(Error::usage)?;
        // A sign-in page does not compile, which would pass for the error that a test expects.
        let is_html = response.header("content-type").is_some_and(|kind| kind.contains("html"));
        if is_html && text.trim_start().starts_with('<') {
            return Err(Error::usage(
                "the server answered with an HTML page; use the raw file's URL",
            ));
        }
        Ok(text)
    }

    fn read_bytes(&self) -> Result<Vec<u8>> {
        text::read_bytes(&*self.fetch()?.body).map_err(Error::usage)
    }

    fn resolve(&self, reference: &str) -> Result<Box<dyn Source>> {
        let home = self.home.as_ref().map(|client| (&self.url, client));
        referred_to(self.url.join(reference), home, &self.guarded)
    }
}
