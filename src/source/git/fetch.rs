//! One shallow fetch, over any of the transports, that ends with a pack in memory.

use std::io::Read;
use std::ops::ControlFlow;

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

/// The commit or tag that `revision` names, and a pack with everything in it.
pub fn fetch(remote: &Remote, revision: Option<&str>) -> Result<(ObjectId, Vec<u8>)> {
    let command = match remote {
        Remote::Http(url) => return converse(http::transport(url)?, revision),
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
            .map_err(describe)?;
    let id = match revision.and_then(|name| ObjectId::from_hex(name.as_bytes()).ok()) {
        Some(id) => id,
        None => find_reference(&mut transport, &mut handshake, revision)?,
    };
    Ok((id, download(&mut transport, &handshake, id)?))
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
    reader.set_progress_handler(Some(Box::new(|_, _| ControlFlow::Continue(()))));
    let mut pack = Vec::new();
    reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut pack).map_err(Error::surroundings)?;
    if pack.len() > MAX_SIZE { Err(too_large()) } else { Ok(pack) }
}
