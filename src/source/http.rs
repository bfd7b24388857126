//! A test at an `http://` or `https://` address.

use std::sync::{Arc, LazyLock};

use super::{Source, unlisted};
use crate::error::{Error, Result};
use crate::limits::MAX_FILE_SIZE;
use crate::net::{self, Client, Policy, Request, Url};
use crate::text;

static CLIENT: LazyLock<Client> = LazyLock::new(|| Client::open(MAX_FILE_SIZE));

struct HttpFile {
    name: String,
    url: Url,
    /// For an address that a remote suite chose, and the user did not.
    guarded: Arc<Client>,
    is_foreign: bool,
}

pub fn list(location: &str, policy: &Policy) -> Vec<Box<dyn Source>> {
    let name = net::without_credentials(location).into_owned();
    let guarded = Arc::new(Client::new(policy.clone()));
    vec![match Url::parse(location) {
        Ok(url) => Box::new(HttpFile { name, url, guarded, is_foreign: false }),
        Err(error) => unlisted(name, Error::usage(error)),
    }]
}

/// What a remote suite may name: a web address, and nothing on this machine. Away from the suite's
/// `home`, it reaches no more than its scripts do.
pub fn referred_to(
    url: Result<Url, net::UrlError>,
    home: Option<&Url>,
    guarded: &Arc<Client>,
) -> Result<Box<dyn Source>> {
    let url = url.map_err(Error::usage)?;
    if !url.is_http() {
        return Err(Error::usage(
            "a remote suite can refer only to relative paths and HTTP(S) URLs",
        ));
    }
    let name = net::without_credentials(&url.to_string()).into_owned();
    let is_foreign = !home.is_some_and(|home| home.same_origin(&url));
    Ok(Box::new(HttpFile { name, url, guarded: Arc::clone(guarded), is_foreign }))
}

impl Source for HttpFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn path(&self) -> &str {
        self.name.split(['?', '#']).next().unwrap_or(&self.name)
    }

    fn read(&self) -> Result<String> {
        let client = if self.is_foreign { &*self.guarded } else { &*CLIENT };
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

    fn resolve(&self, reference: &str) -> Result<Box<dyn Source>> {
        referred_to(self.url.join(reference), Some(&self.url), &self.guarded)
    }
}
