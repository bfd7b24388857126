//! A test at an `http://` or `https://` address.

use std::sync::LazyLock;

use super::{Source, unlisted};
use crate::limits::{MAX_FILE_SIZE, MIB};
use crate::net::{self, Client, Request, Url};
use crate::text;

static CLIENT: LazyLock<Client> = LazyLock::new(|| Client::open(MAX_FILE_SIZE));

struct HttpFile {
    name: String,
    url: Url,
}

pub fn list(location: &str) -> Vec<Box<dyn Source>> {
    let name = net::without_credentials(location).into_owned();
    vec![match Url::parse(location) {
        Ok(url) => Box::new(HttpFile { name, url }),
        Err(error) => unlisted(name, error),
    }]
}

/// What a remote suite may name outside its own place: a web address, and nothing on this machine.
pub fn referred_to(url: Result<Url, net::UrlError>) -> Result<Box<dyn Source>, String> {
    match url {
        Ok(url) if url.is_http() => Ok(Box::new(HttpFile { name: url.to_string(), url })),
        Ok(_) => Err("a remote suite can refer only to relative paths and HTTP(S) URLs".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

impl Source for HttpFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn path(&self) -> &str {
        self.name.split(['?', '#']).next().unwrap_or(&self.name)
    }

    fn read(&self) -> Result<String, String> {
        let response =
            CLIENT.send(Request::get(self.url.clone())).map_err(|error| match error {
                net::Error::TooLarge(limit) => {
                    format!("the file is larger than the limit of {} MiB", limit / MIB)
                }
                error => error.to_string(),
            })?;
        if !response.is_success() {
            return Err(format!("the server answered {}", response.status_text()));
        }
        let text = text::decode(&response.body)?;
        // A sign-in page does not compile, which would pass for the error that a test expects.
        let is_html = response.header("content-type").is_some_and(|kind| kind.contains("html"));
        if is_html && text.trim_start().starts_with('<') {
            return Err("the server answered with an HTML page; use the raw file's URL".to_owned());
        }
        Ok(text)
    }

    fn resolve(&self, reference: &str) -> Result<Box<dyn Source>, String> {
        referred_to(self.url.join(reference))
    }
}
