//! One shallow fetch, over any of the transports, that ends with a pack in memory.

use std::cell::RefCell;
use std::io::Read;
use std::ops::ControlFlow;
use std::rc::Rc;

use gix::ObjectId;
use gix::protocol::fetch::{Arguments, Response};
use gix::protocol::ls_refs::RefPrefixes;
use gix::protocol::{Command, Handshake, LsRefsCommand};
use gix::utils::progress::Discard;
use gix_transport::Service;
use gix_transport::client::blocking_io::Transport;

use super::location::Remote;
use super::{MAX_SIZE, describe, http, process, too_large};
use crate::error::{Error, Result};
use crate::net::ConnectionSettings;
use crate::text;

const MAX_COMPLAINT: usize = 400;

/// The commit or tag that `revision` names, and a pack with everything in it.
pub fn fetch(
    remote: &Remote,
    revision: Option<&str>,
    connections: &ConnectionSettings,
) -> Result<(ObjectId, Vec<u8>)> {
    let command = match remote {
        Remote::Http(url) => return converse(http::transport(url, connections)?, revision),
        Remote::Ssh(url) => process::ssh(url)?,
        Remote::Local(path) => process::local(path),
    };
    process::run(command, |transport| converse(transport, revision))
}

fn converse(mut transport: impl Transport, revision: Option<&str>) -> Result<(ObjectId, Vec<u8>)> {
    let no_credentials = |_| Ok(None);
    let service = Service::UploadPack;
    let mut handshake =
        gix::protocol::handshake(&mut transport, service, no_credentials, Vec::new(), &mut Discard)
            .map_err(|error| match describe(error) {
                // The old protocol lists its references at once, and gix fails on their ids.
                error if error.message.contains("sized 64") => unsupported_hash(),
                error => error,
            })?;
    let format = handshake.capabilities.capability("object-format");
    if format.and_then(|format| format.value()).is_some_and(|name| name != "sha1") {
        return Err(unsupported_hash());
    }
    let id = match revision.and_then(|name| ObjectId::from_hex(name.as_bytes()).ok()) {
        Some(id) => id,
        None => find_reference(&mut transport, &mut handshake, revision)?,
    };
    Ok((id, download(&mut transport, &handshake, id)?))
}

fn unsupported_hash() -> Error {
    Error::surroundings(
        "the repository has SHA-256 ids, and Lab reads only SHA-1; clone it and run the folder",
    )
}

fn find_reference(
    transport: &mut impl Transport,
    handshake: &mut Handshake,
    revision: Option<&str>,
) -> Result<ObjectId> {
    let name = revision.unwrap_or("HEAD");
    // In the order that git tries them.
    let candidates = ["", "refs/", "refs/tags/", "refs/heads/"].map(|start| [start, name].concat());
    let references = match handshake.refs.take() {
        Some(advertised) => advertised,
        None => {
            let mut prefixes = RefPrefixes::new();
            prefixes.extend(candidates.iter().map(|name| name.as_str().into()));
            let agent = gix::protocol::agent("ferret-lab");
            LsRefsCommand::new(Some(prefixes), &handshake.capabilities, ("agent", Some(agent)))
                .invoke_blocking(transport, &mut Discard, false)
                .map_err(describe)?
        }
    };
    let found = candidates.iter().find_map(|candidate| {
        let mut references = references.iter().map(|reference| reference.unpack());
        let (_, target, peeled) = references.find(|(name, ..)| *name == candidate.as_str())?;
        target.or(peeled)
    });
    found.map(ToOwned::to_owned).ok_or_else(|| {
        Error::usage(match revision {
            None => "the repository has no default branch; name one with `@branch`".to_owned(),
            Some(name) if name.len() >= 6 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                format!("no branch or tag is named `{name}`; a commit needs its full id")
            }
            Some(name) if name.contains([':', '=']) => {
                format!("no branch or tag is named `{name}`; a folder goes after `//`, as in repo.git@v1//tests")
            }
            Some(name) => format!("no branch or tag is named `{name}`"),
        })
    })
}

fn download(
    transport: &mut impl Transport,
    handshake: &Handshake,
    id: ObjectId,
) -> Result<Vec<u8>> {
    let version = handshake.server_protocol_version;
    let mut features = Command::Fetch.default_features(version, &handshake.capabilities);
    // Without these, every protocol version answers with sections in the clear and then one pack.
    features.retain(|(name, _)| !matches!(*name, "sideband-all" | "packfile-uris" | "no-done"));
    let has_side_band = version == gix_transport::Protocol::V2
        || features.iter().any(|(name, _)| name.starts_with("side-band"));
    if !has_side_band {
        return Err(Error::surroundings("the server's git is too old: it lacks `side-band`"));
    }
    let mut arguments = Arguments::new(version, features, false);
    arguments.want(id);
    if arguments.can_use_deepen() {
        arguments.deepen(1);
    }
    let mut reader =
        arguments.send(transport, true).map_err(gix::Error::from_error).map_err(describe)?;
    let response = Response::from_line_reader(version, &mut reader, true, false);
    if !response.map_err(describe)?.has_pack() {
        return Err(Error::surroundings(format!("the server did not send {id}")));
    }
    // Setting a handler is what separates the pack from the server's progress messages.
    let complaints = Rc::new(RefCell::new(Vec::new()));
    let heard = Rc::clone(&complaints);
    reader.set_progress_handler(Some(Box::new(move |is_error, message| {
        // The cause often comes as progress, before an error that only says "aborting".
        let is_cause = message.starts_with(b"fatal:") || message.starts_with(b"error:");
        let mut heard = heard.borrow_mut();
        if is_error || (is_cause && heard.len() < MAX_COMPLAINT) {
            heard.extend(message);
            heard.push(b' ');
        }
        if is_error { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })));
    let mut pack = Vec::new();
    if let Err(error) = reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut pack) {
        return Err(match text::preview(&complaints.borrow(), MAX_COMPLAINT) {
            said if said.is_empty() => Error::surroundings(error),
            said => Error::surroundings(format!("the server says: {said}")),
        });
    }
    if pack.len() > MAX_SIZE { Err(too_large()) } else { Ok(pack) }
}
