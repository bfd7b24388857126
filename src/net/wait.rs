//! Waiting until services are ready: an HTTP status, or else a port that accepts connections.

use std::time::Duration;

use super::{Client, ConnectionSettings, Request, Stream, Url, stream};
use crate::duration;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, Budget, Halt};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

const WELL_KNOWN_PORTS: &[(&str, u16)] = &[
    ("amqp", 5672),
    ("amqps", 5671),
    ("mongodb", 27017),
    ("mysql", 3306),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("redis", 6379),
    ("rediss", 6379),
];

/// A service to wait for.
pub struct Dependency {
    url: Url,
    port: u16,
}

impl Dependency {
    /// The error does not quote the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).map_err(Error::usage)?;
        if url.host().is_empty() {
            return Err(Error::usage(
                "expected a URL such as http://host/health or tcp://host:port",
            ));
        }
        let well_known = WELL_KNOWN_PORTS.iter().find(|(scheme, _)| *scheme == url.scheme());
        let port = url.port_or_default().or(well_known.map(|&(_, port)| port));
        let port =
            port.ok_or_else(|| Error::usage(format!("a {} URL needs a port", url.scheme())))?;
        Ok(Self { url, port })
    }

    /// Waits for all at once, for `rounds` times `round`. No single probe outlasts a round.
    pub fn wait_for_all(
        all: &[Self],
        round: Duration,
        rounds: u32,
        connections: &ConnectionSettings,
    ) -> Result<()> {
        let budget = Budget { timeout: round.saturating_mul(rounds), memory: usize::MAX };
        let client = &Client::for_statuses().with_connections(connections);
        let failures = crossbeam::scope(|scope| {
            let waits = all.iter().map(|dependency| {
                let (cancel, wait) =
                    (limits::Cancel::current(), move || dependency.wait(client, round));
                scope.builder().spawn(move |_| cancel.obey(|| budget.run(wait)))
            });
            let outcomes = waits.collect::<Vec<_>>().into_iter().map(|wait| match wait {
                Ok(wait) => wait.join().unwrap_or_else(|_| Err(Error::bug("--wait failed"))),
                Err(error) => Err(Error::runtime(error).context("cannot wait")),
            });
            outcomes.filter_map(Result::err).reduce(|mut all, next| {
                all.message += &format!("\n{next}");
                all
            })
        });
        failures.map_err(|_| Error::bug("--wait failed"))?.map_or(Ok(()), Err)
    }

    fn wait(&self, client: &Client, round: Duration) -> Result<()> {
        let (mut pause, mut last_failure) = (FIRST_PAUSE, "no answer".to_owned());
        let halt = loop {
            match self.probe(client, round) {
                Ok(()) => return Ok(()),
                Err(super::Error::Halt(halt)) => break halt,
                Err(error) => last_failure = error.to_string(),
            }
            if let Err(halt) = limits::sleep(pause) {
                break halt;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        // A database URL may carry its password in the query.
        let url = self.url.clone().with_query(None);
        Err(match halt {
            Halt::Timeout(limit) => Error::surroundings(format!(
                "timed out after {} waiting for {url}: {last_failure}",
                duration::display(limit)
            )),
            halt => Error::new(ErrorKind::Limit(halt), format!("{halt} while waiting for {url}")),
        })
    }

    fn probe(&self, client: &Client, timeout: Duration) -> Result<(), super::Error> {
        if !self.url.is_http() {
            let connect = || Stream::connect(self.url.host(), self.port).map(drop);
            return stream::within(Some(timeout), connect);
        }
        let response = client.send(Request::get(self.url.clone()).timeout(timeout))?;
        match response.status {
            200..400 => Ok(()),
            _ => Err(super::Error::Network(format!("it answers {}", response.status_text()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_written_or_well_known() {
        let port = |text| Dependency::parse(text).map(|dependency| dependency.port);
        assert_eq!(port("postgres://user:secret@db/test"), Ok(5432));
        assert_eq!(port("REDIS://cache:7000"), Ok(7000));
        assert_eq!(port("https://app/health"), Ok(443));
        for text in ["tcp://db", "db:5432", "db", ""] {
            assert!(port(text).is_err(), "{text}");
        }
    }
}
