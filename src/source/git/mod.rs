//! Tests in a git repository. One commit is fetched into memory, so nothing is written to disk.

mod commit;
mod fetch;
mod http;
mod location;
mod netrc;
mod pack;
mod process;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use gix::objs::tree::EntryKind;

use self::commit::{Commit, Node};
use self::location::Location;
use self::pack::Pack;
use super::{FileKind, Glob, Source, unlisted};
use crate::error::{Error, Result};
use crate::limits::{self, MIB};
use crate::net::{self, Client, Policy, Url};
use crate::{duration, text};

/// The largest download, and the largest object in it.
const MAX_SIZE: usize = 256 * MIB;
/// A few trees that each name the next many times stand for any number of paths.
const MAX_PATHS: usize = 1_000_000;

struct Repository {
    /// The location up to its `//`.
    name: String,
    commit: Commit,
    /// For `ref`s to web addresses.
    guarded: Arc<Client>,
}

struct GitFile {
    repository: Arc<Repository>,
    name: String,
}

pub fn list(location: &str, policy: &Policy) -> Vec<Box<dyn Source>> {
    list_files(location, policy).unwrap_or_else(|error| {
        let error = match limits::check_exactly() {
            Err(limits::Halt::Timeout(limit)) => {
                let limit = duration::display(limit);
                Error::surroundings(format!("timed out after {limit} (see --timeout)"))
            }
            Err(halt) => halt.into(),
            Ok(()) => error,
        };
        vec![unlisted(net::without_credentials(location), error.context("git"))]
    })
}

fn list_files(location: &str, policy: &Policy) -> Result<Vec<Box<dyn Source>>> {
    let Location { name, remote, revision, path, filter } = Location::parse(location)?;
    let (id, pack) = fetch::fetch(&remote, revision.as_deref(), &policy.connections)?;
    let commit = Commit::new(Pack::new(pack)?, id)?;
    let paths = walk(&commit, path, filter.as_ref())?;
    let guarded = Arc::new(Client::new(policy.clone()));
    let repository = Arc::new(Repository { name, commit, guarded });
    Ok(paths.iter().map(|path| GitFile::at(&repository, path)).collect())
}

/// The tests at a path, in the order and by the rules of a walk on disk.
fn walk(commit: &Commit, start: String, filter: Option<&Glob>) -> Result<Vec<String>> {
    let is_wanted = |path: &str| filter.is_none_or(|filter| filter.matches(path));
    if commit.find(&start)?.1.kind != EntryKind::Tree {
        return Ok(is_wanted(&start).then_some(start).into_iter().collect());
    }
    let (mut tests, mut entered, mut visits) = (Vec::new(), HashSet::new(), 0);
    // Linked folders wait until last, so that a test is named by its real path if it has one.
    let mut links = VecDeque::from([start]);
    while let Some(link) = links.pop_front() {
        let (real_path, node) = commit.find(&link)?;
        let mut pending: Vec<(String, String, Node)> = vec![(link, real_path, node)];
        while let Some((path, real_path, node)) = pending.pop() {
            limits::check()?;
            visits += 1;
            if visits > MAX_PATHS {
                return Err(Error::usage(format!(
                    "the folder has more than the limit of {MAX_PATHS} paths"
                )));
            }
            let is_folder = |(_, target): (String, Node)| target.kind == EntryKind::Tree;
            match node.kind {
                EntryKind::Tree if entered.insert(real_path.clone()) => {
                    let children = commit.children(node).rev();
                    pending.extend(
                        children.map(|(name, &child)| {
                            (join(&path, name), join(&real_path, name), child)
                        }),
                    );
                }
                // It may hold tests, which a green run would vouch for. It fails when it is read.
                EntryKind::Commit if filter.is_none_or(|filter| filter.may_match_under(&path)) => {
                    tests.push(path);
                }
                EntryKind::Tree | EntryKind::Commit => {}
                EntryKind::Link if commit.find(&path).is_ok_and(is_folder) => links.push_back(path),
                // A broken link is listed, and fails when it is read.
                _ if FileKind::of(&path).is_some() && is_wanted(&path) => tests.push(path),
                _ => {}
            }
        }
    }
    Ok(tests)
}

impl GitFile {
    fn at(repository: &Arc<Repository>, path: &str) -> Box<dyn Source> {
        let name = format!("{}//{path}", repository.name);
        Box::new(Self { repository: Arc::clone(repository), name })
    }

    fn path_in_commit(&self) -> &str {
        &self.name[self.repository.name.len() + "//".len()..]
    }
}

impl Source for GitFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn read(&self) -> Result<String> {
        text::decode(&self.read_bytes()?).map(String::from).map_err(Error::usage)
    }

    fn read_bytes(&self) -> Result<Vec<u8>> {
        let commit = &self.repository.commit;
        match commit.find(self.path_in_commit())? {
            (_, node) if node.kind == EntryKind::Tree => {
                Err(Error::usage("it is not a regular file"))
            }
            (_, node) => text::read_bytes(&*commit.content(node)?).map_err(Error::usage),
        }
    }

    fn resolve(&self, reference: &str) -> Result<Box<dyn Source>> {
        if super::scheme(reference).is_some() {
            return super::http::referred_to(Url::parse(reference), None, &self.repository.guarded);
        }
        let folder = self.path_in_commit().rsplit_once('/').map_or("", |(folder, _)| folder);
        let path = match reference.strip_prefix('/') {
            Some(from_root) => from_root.to_owned(),
            None => join(folder, reference.trim_start_matches("./")),
        };
        Ok(Self::at(&self.repository, &path))
    }
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn too_large() -> Error {
    Error::usage(format!("the commit is larger than the limit of {} MiB", MAX_SIZE / MIB))
}

/// The root cause. What gix wraps around it names only its own steps.
fn describe(error: gix::Error) -> Error {
    Error::surroundings(error.probable_cause())
}
