//! The recordings of one run: each file is read once, and written once, when the run ends.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};

use super::entry::{Answer, NO_TEST, Recording, Take};
use super::hosts::{self, MappedHost};
use super::parameters::Parameters;
use super::player::Shelved;
use super::scrub::{self, Given};
use super::tape::{Hosts, Tape};
use super::{har, merge};
use crate::data::Map;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Cancel, MIB};
use crate::lock::lock;
use crate::net::Url;
use crate::platform;
use crate::sandbox::KeptFiles;
use crate::{secrets, text};

/// Of one file. When the files in memory are larger together, the least recently used are let go.
const MAX_SIZE: usize = 512 * MIB;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Replay,
    Record,
    Live,
}

/// A recording as a suite or a flag names it.
#[derive(Clone)]
pub struct Replay {
    pub file: String,
    /// The names whose values do not count in a request.
    pub ignored: Vec<String>,
}

/// What the flags say.
#[derive(Clone, Default)]
pub struct Settings {
    pub mode: Mode,
    /// For the tests that name no recording. Its path starts at the working folder.
    pub for_run: Option<Replay>,
    pub mapped: Vec<MappedHost>,
}

/// A recording that a test may use.
pub struct File<'a> {
    pub name: String,
    /// The real path, if it is on this machine.
    pub path: Option<PathBuf>,
    /// Gives the content of one that is not.
    pub fetch: &'a dyn Fn() -> Result<Vec<u8>>,
}

/// Its clones share what has been read and recorded.
#[derive(Clone)]
pub struct Library {
    pub mode: Mode,
    pub for_run: Option<Replay>,
    files: KeptFiles,
    /// The real path of each file that was named, by that name and the folder of the test.
    real_paths: Arc<Mutex<BTreeMap<[PathBuf; 2], PathBuf>>>,
    hosts: Arc<Hosts>,
    /// By path or name, the most recently used last.
    shelf: Arc<Mutex<Shelf>>,
    drafts: Arc<Mutex<BTreeMap<PathBuf, Draft>>>,
}

type Shelf = Vec<(PathBuf, Arc<OnceLock<Loaded>>)>;

/// With the size of its file.
type Loaded = Result<(Arc<Shelved>, usize)>;

/// What the tests have recorded for one file.
#[derive(Default)]
struct Draft {
    name: String,
    /// By the test's name. They are masked when the run ends, since a later test may declare a secret.
    takes: BTreeMap<String, Take>,
    given: HashMap<String, Given>,
    /// The tests whose take is from an attempt that passed.
    passed: HashSet<String>,
    bodies: Bodies,
}

/// Many tests load the same large files.
type Bodies = HashSet<Arc<Vec<u8>>>;

impl Settings {
    /// Gives the mapped hosts the URLs of Lab's servers. `lab` is the start of `@lab`.
    pub fn resolve(&mut self, lab: &Map) -> Result<()> {
        self.mapped.iter_mut().try_for_each(|host| host.resolve(lab))
    }
}

impl Library {
    pub fn new(settings: Settings, files: KeptFiles, lab: &Map) -> Self {
        let Settings { mode, for_run, mapped } = settings;
        let own = hosts::servers(lab).into_iter().filter_map(|(_, url)| Url::parse(url).ok());
        let hosts = Arc::new(Hosts {
            mapped,
            own: own.collect(),
            copies: Vec::new(),
            client: Arc::default(),
        });
        Self {
            mode,
            for_run,
            files,
            real_paths: Arc::default(),
            hosts,
            shelf: Arc::default(),
            drafts: Arc::default(),
        }
    }

    /// For attempts that find one of Lab's servers at `new` in place of `old`.
    pub fn move_server(&mut self, old: &str, new: &str) -> Result<()> {
        let hosts = Arc::make_mut(&mut self.hosts);
        hosts.mapped.iter_mut().for_each(|host| host.move_target(old, new));
        let old = Url::parse(old)?;
        hosts.copies.retain(|copy| !copy.same_origin(&old));
        hosts.copies.push(Url::parse(new)?);
        Ok(())
    }

    pub fn maps_a_host_to(&self, url: &str) -> bool {
        self.hosts.mapped.iter().any(|host| host.target() == url)
    }

    /// [`KeptFiles::real_path`], which is worked out once for all the tests of a folder.
    pub fn real_path(&self, path: &Path, suite: Option<&Path>) -> Result<PathBuf> {
        let Some(folder) = suite.and_then(Path::parent) else {
            return self.files.real_path(path, None);
        };
        let key = [path.to_owned(), folder.to_owned()];
        if let Some(real) = lock(&self.real_paths).get(&key) {
            return Ok(real.clone());
        }
        let real = self.files.real_path(path, suite)?;
        lock(&self.real_paths).insert(key, real.clone());
        Ok(real)
    }

    /// For an attempt that neither replays nor records. It needs one only if a host is mapped.
    pub fn tape_without_file(&self) -> Option<Tape> {
        (!self.hosts.mapped.is_empty()).then(|| Tape::passing(&self.hosts))
    }

    /// For an attempt whose traffic is kept until it ends, and never written.
    pub fn tape_in_memory(&self) -> Tape {
        Tape::recording(&self.hosts, None)
    }

    /// For an attempt at the test whose name `test` gives. It fails now if the file cannot be read,
    /// or could not be written.
    pub fn tape(
        &self,
        file: &File<'_>,
        test: &dyn Fn() -> String,
        ignored: &[String],
        parameters: Parameters,
    ) -> Result<Tape> {
        if self.mode == Mode::Replay {
            let shelved = self.read(file)?;
            // Another program's file names no test.
            let test = (!shelved.recording.is_foreign).then(test);
            return Ok(Tape::replaying(
                &self.hosts,
                shelved,
                &file.name,
                test.as_deref(),
                ignored,
                parameters,
            ));
        }
        let test = test();
        let refuse =
            |error: Error| error.context(format_args!("cannot write the recording {}", file.name));
        let Some(path) = &file.path else {
            return Err(refuse(Error::usage("the suite is not local")));
        };
        self.files.check_writable().map_err(refuse)?;
        let old = self.shelved(file, &|| read_old(path).map_err(refuse))?;
        let has_earlier = [&*test, NO_TEST].iter().any(|it| old.recording.takes.contains_key(*it));
        let target = Target { name: file.name.clone(), path: path.clone(), test, has_earlier };
        Ok(Tape::recording(&self.hosts, Some(target)))
    }

    /// Fails if the file is missing or is not HAR.
    pub fn check(&self, file: &File<'_>) -> Result<()> {
        self.read(file).map(drop)
    }

    fn read(&self, file: &File<'_>) -> Result<Arc<Shelved>> {
        let read = || match &file.path {
            Some(path) if !path.exists() => {
                Err(Error::usage("there is no such file").note("make it with --record"))
            }
            Some(path) => read_local(path),
            None => {
                let bytes = (file.fetch)()?;
                let beside = |_: &str| Err(Error::usage("its body is in another file"));
                Ok((har::read(&bytes, &beside)?, bytes.len()))
            }
        };
        let unreadable =
            |error: Error| error.context(format_args!("cannot read the recording {}", file.name));
        self.shelved(file, &|| read().map_err(unreadable))
    }

    fn shelved(
        &self,
        file: &File<'_>,
        read: &dyn Fn() -> Result<(Recording, usize)>,
    ) -> Result<Arc<Shelved>> {
        let key = file.path.clone().unwrap_or_else(|| file.name.clone().into());
        let mut shelf = lock(&self.shelf);
        let slot = match shelf.iter().rposition(|(own, _)| *own == key) {
            Some(at) => shelf.remove(at).1,
            None => {
                let size = |slot: &OnceLock<Loaded>| slot.get()?.as_ref().ok().map(|it| it.1);
                let mut total: usize = shelf.iter().filter_map(|(_, slot)| size(slot)).sum();
                while total > MAX_SIZE && !shelf.is_empty() {
                    total = total.saturating_sub(size(&shelf.remove(0).1).unwrap_or(0));
                }
                Arc::default()
            }
        };
        shelf.push((key, Arc::clone(&slot)));
        drop(shelf);
        // The other tests that need it wait here.
        let loaded = slot.get_or_init(|| read().map(|(it, size)| (Shelved::new(it).into(), size)));
        loaded.clone().map(|(shelved, _)| shelved)
    }

    /// Keeps what an attempt has recorded, unless that would replace something better. Gives a
    /// warning if the file stays as it was.
    pub fn keep(&self, tape: &Tape, failure: Option<&Error>, given: Given) -> Option<Error> {
        let (target, mut take) = tape.take()?;
        let mut drafts = lock(&self.drafts);
        if drafts.get(&target.path).is_some_and(|draft| draft.passed.contains(&target.test)) {
            return None;
        }
        // A first recording is of use for mending the script, if the site did answer.
        if failure.is_some_and(|failure| target.has_earlier || failure.kind != ErrorKind::Script) {
            let name = &target.name;
            return Some(Error::script(format_args!("a failed attempt is not recorded in {name}")));
        }
        let draft = drafts.entry(target.path.clone()).or_default();
        draft.name.clone_from(&target.name);
        share_bodies(&mut take, &mut draft.bodies);
        if failure.is_none() {
            draft.passed.insert(target.test.clone());
        }
        draft.given.insert(target.test.clone(), given);
        draft.takes.insert(target.test.clone(), take);
        None
    }

    /// Writes each file that a test has recorded for. Gives its name, and a line about it.
    pub fn save(&self) -> Vec<(String, Result<String>)> {
        lock(&self.shelf).clear();
        lock(&self.real_paths).clear();
        let mut outcomes = Vec::new();
        for (path, draft) in std::mem::take(&mut *lock(&self.drafts)) {
            let mut name = draft.name.clone();
            secrets::mask_name(&mut name);
            let count = draft.takes.values().map(|take| take.entries.len()).sum();
            // What is finished is written, even after a signal.
            let outcome = match Cancel::new().obey(|| self.write(&path, draft)) {
                Ok(()) => Ok(format!("recorded {} in {name}", text::count(count, "request"))),
                Err(error) => Err(error.context(format_args!("cannot write the recording {name}"))),
            };
            outcomes.push((name, outcome));
        }
        outcomes
    }

    fn write(&self, path: &Path, draft: Draft) -> Result<()> {
        let Draft { mut takes, given, mut bodies, .. } = draft;
        for (test, take) in &mut takes {
            scrub::scrub(take, &given[test])?;
            share_bodies(take, &mut bodies);
        }
        drop(bodies);
        // Another shard may be writing the same file. Not every file system can lock a folder.
        let folder = path.parent().unwrap_or(path);
        let _turn = fs::create_dir_all(folder).and_then(|()| platform::lock_folder(folder));
        let (mut recording, _) = read_old(path)?;
        if recording.is_foreign {
            recording
                .takes
                .values_mut()
                .try_for_each(|take| scrub::scrub(take, &Given::default()))?;
        }
        merge::update(&mut recording, takes);
        let content = har::write(&recording);
        if content.len() > MAX_SIZE {
            return Err(too_large());
        }
        self.files.replace(path, content.as_bytes())
    }
}

/// Where an attempt's traffic is to go.
pub struct Target {
    name: String,
    path: PathBuf,
    test: String,
    /// Whether the file has entries that the test may be using.
    has_earlier: bool,
}

fn share_bodies(take: &mut Take, bodies: &mut Bodies) {
    for entry in &mut take.entries {
        if let Answer::Reply(reply) = &mut Arc::make_mut(entry).answer {
            bodies.insert(Arc::clone(&reply.body));
            reply.body = bodies.get(&reply.body).cloned().unwrap_or_default();
        }
    }
}

/// The file that is about to be written. One of another format must not be replaced.
fn read_old(path: &Path) -> Result<(Recording, usize)> {
    if path.metadata().map_or(true, |metadata| metadata.is_file() && metadata.len() == 0) {
        return Ok((Recording::default(), 0));
    }
    read_local(path).map_err(|error| {
        let error = error.context("the file exists, and Lab cannot read it");
        error.note("if it is a damaged recording, delete it first")
    })
}

fn read_local(path: &Path) -> Result<(Recording, usize)> {
    let bytes = read_regular_file(path, MAX_SIZE)?;
    let size = std::cell::Cell::new(bytes.len());
    let beside = |name: &str| {
        let folder = path.parent().unwrap_or(path);
        let unreadable = |error: Error| error.context(format_args!("cannot read its body {name}"));
        let file = folder.join(name).canonicalize().map_err(Error::usage).map_err(unreadable)?;
        if !file.starts_with(folder) {
            return Err(unreadable(Error::usage("it is outside the recording's folder")));
        }
        let body = read_regular_file(&file, MAX_SIZE - size.get()).map_err(unreadable)?;
        size.set(size.get() + body.len());
        Ok(body)
    };
    Ok((har::read(&bytes, &beside)?, size.get()))
}

fn read_regular_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let metadata = path.metadata().map_err(Error::usage)?;
    // Opening a pipe would block past any deadline.
    if !metadata.is_file() {
        return Err(Error::usage("it is not a regular file"));
    }
    let bytes = text::read_file_within(path, limit);
    bytes.map_err(|error| Error::of_read(error, Error::usage))?.ok_or_else(too_large)
}

fn too_large() -> Error {
    Error::usage(format_args!("it is larger than the limit of {} MiB", MAX_SIZE / MIB))
}
