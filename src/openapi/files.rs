//! The files of a schema or a spec. Each is read when it is first needed, and only from a place
//! that is allowed.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::{io, iter};

use foldhash::HashMap;
use url::Url;

use super::location::{INLINE, Location, ROOT, not_fetched, without_root};
use super::{Part, invalid};
use crate::data::yaml::Document;
use crate::data::{self, Data};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, MIB};
use crate::lock::lock;
use crate::net::percent_decode;
use crate::sandbox::Sandbox;
use crate::{platform, prefix, text};

const MAX_SIZE: usize = 128 * MIB;

pub struct Files {
    places: Places,
    /// The number in `read` of each file.
    numbers: Mutex<HashMap<Url, usize>>,
    read: AppendOnly<File>,
}

/// Where files may be read.
enum Places {
    /// The file policy's root, for a script. URLs start with [`ROOT`].
    Policy(Arc<Sandbox>),
    /// Any of these folders, for a mock. URLs hold real paths.
    Folders(Vec<(PathBuf, Sandbox)>),
}

struct File {
    url: Url,
    /// A hash of its bytes, if it could be read.
    fingerprint: Option<u64>,
    data: Result<Data>,
}

impl Files {
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        Self::within(Places::Policy(sandbox))
    }

    /// Reads a spec that a flag names. It may refer to files in its own folder and in `root`.
    pub fn of_mock(spec: &Path, root: &Path) -> Result<(Self, Location)> {
        let name = spec.display().to_string();
        let unreadable = |error: io::Error| invalid(format_args!("{name}: {error}"));
        let bytes = text::read_file_within(spec, MAX_SIZE)
            .map_err(|error| Error::of_read(error, unreadable))?;
        let data = parse(&name, bytes.ok_or_else(|| too_large(&name))?)?;

        let folder = Path::new(".").join(spec).with_file_name(".");
        let folder = platform::real_path(&folder).map_err(unreadable)?;
        let url = Url::from_file_path(folder.join(spec.file_name().unwrap_or_default()))
            .map_err(|()| invalid(format_args!("{name}: the path has no URL")))?;
        let folders =
            iter::once(folder).chain(platform::real_path(&Path::new(".").join(root)).ok());
        let folders = folders.map(|folder| (folder.clone(), Sandbox::new(folder, true)));
        let files = Self::within(Places::Folders(folders.collect()));
        files.add(
            &mut files.numbers(),
            File { url: url.clone(), fingerprint: None, data: Ok(data) },
        );
        Ok((files, Location::of_url(url)))
    }

    fn within(places: Places) -> Self {
        Self { places, numbers: Mutex::default(), read: AppendOnly::default() }
    }

    pub fn add_inline(&self, schema: Data) -> Result<Location> {
        let location = Location::of_path(INLINE)?;
        let file = File { url: location.file.clone(), fingerprint: None, data: Ok(schema) };
        self.add(&mut self.numbers(), file);
        Ok(location)
    }

    /// All of a file.
    pub fn top(&self, url: &Url) -> Result<Part<'_>> {
        let mut numbers = self.numbers();
        let file = match numbers.get(url).and_then(|&number| self.read.get(number)) {
            Some(file) => file,
            None => {
                let bytes = self.bytes(url);
                let fingerprint = bytes.as_deref().ok().map(fingerprint);
                let data = bytes.and_then(|bytes| parse(&without_root(url.as_str()), bytes));
                // One test's deadline says nothing about the file.
                if let Some(error) = data.as_ref().err().filter(|error| error.is_limit()) {
                    return Err(error.clone());
                }
                self.add(&mut numbers, File { url: url.clone(), fingerprint, data })
            }
        };
        Ok(Part::top(self, &file.url, file.data.as_ref().map_err(Error::clone)?))
    }

    pub fn at(&self, location: &Location) -> Result<Part<'_>> {
        self.top(&location.file)?.find(&location.pointer)
    }

    /// A file as it is on the disk now.
    pub fn bytes(&self, url: &Url) -> Result<Vec<u8>> {
        // On Windows, a spec in a shared folder has a host.
        if url.scheme() != "file" || url.has_host() && self.path(url).is_none() {
            return Err(not_fetched(url.as_str()));
        }
        let name = || without_root(url.as_str());
        let bytes = match &self.places {
            Places::Policy(sandbox) => {
                let path = match url.as_str().strip_prefix(ROOT) {
                    Some(path) => percent_decode(path).into_owned(),
                    // The policy refuses it in its own words.
                    None => format!("..{}", percent_decode(url.path())),
                };
                sandbox.read_within(&path, MAX_SIZE).map_err(|error| match error.kind {
                    ErrorKind::Script => invalid(error)
                        .note("the path starts at --policy-fs-root, by default the working folder"),
                    _ => error,
                })?
            }
            Places::Folders(folders) => {
                let path = url.to_file_path().unwrap_or_default();
                let mut outcome = Err(invalid(format_args!(
                    "{} is outside both the spec's folder and --policy-fs-root",
                    name()
                )));
                for (folder, sandbox) in folders {
                    if let (Err(_), Ok(path)) = (&outcome, path.strip_prefix(folder)) {
                        outcome = sandbox.read_within(&path.to_string_lossy(), MAX_SIZE);
                    }
                }
                outcome?
            }
        };
        bytes.ok_or_else(|| too_large(&name()))
    }

    /// The files of a mock that were read, or could not be.
    pub fn paths(&self) -> Vec<PathBuf> {
        let spec = self.iter().take(1).filter_map(|file| file.url.to_file_path().ok());
        spec.chain(self.iter().skip(1).filter_map(|file| self.path(&file.url))).collect()
    }

    /// Why each file that could not be read was not.
    pub fn failures(&self) -> impl Iterator<Item = &Error> {
        self.iter().filter_map(|file| file.data.as_ref().err())
    }

    /// The path of a file that a mock may read.
    pub(super) fn path(&self, url: &Url) -> Option<PathBuf> {
        let Places::Folders(folders) = &self.places else { return None };
        let path = url.to_file_path().ok()?;
        folders.iter().any(|(folder, _)| path.starts_with(folder)).then_some(path)
    }

    /// Whether a mock's file, or the one that it links to, is or lies under a name such as `.env`.
    /// The names that lead to the mock's own folders do not count.
    pub(super) fn is_hidden(&self, url: &Url) -> bool {
        let Places::Folders(folders) = &self.places else { return false };
        let Some(path) = self.path(url).and_then(|it| platform::real_path(&it).ok()) else {
            return false;
        };
        folders.iter().all(|(folder, _)| {
            let shared = prefix::common_length(path.iter(), folder.iter());
            path.iter().skip(shared).any(|name| name.as_encoded_bytes().starts_with(b"."))
        })
    }

    /// Whether no file has changed since it was read. A test may write a spec that it downloaded.
    pub fn are_current(&self) -> bool {
        self.iter()
            .filter(|file| !file.url.path().ends_with(INLINE))
            .all(|file| self.bytes(&file.url).as_deref().ok().map(fingerprint) == file.fingerprint)
    }

    fn iter(&self) -> impl Iterator<Item = &File> {
        (0..).map_while(|number| self.read.get(number))
    }

    fn numbers(&self) -> MutexGuard<'_, HashMap<Url, usize>> {
        lock(&self.numbers)
    }

    fn add(&self, numbers: &mut HashMap<Url, usize>, file: File) -> &File {
        let number = numbers.len();
        numbers.insert(file.url.clone(), number);
        self.read.slot(number).get_or_init(|| file)
    }
}

/// A list that grows while its items are borrowed. Block `n` has room for 2^n of them.
struct AppendOnly<T>([OnceLock<Box<[OnceLock<T>]>>; 32]);

impl<T> Default for AppendOnly<T> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; 32])
    }
}

impl<T> AppendOnly<T> {
    fn slot(&self, number: usize) -> &OnceLock<T> {
        let block = (number + 1).ilog2() as usize;
        let slots =
            self.0[block].get_or_init(|| (0..1 << block).map(|_| OnceLock::new()).collect());
        &slots[number + 1 - slots.len()]
    }

    fn get(&self, number: usize) -> Option<&T> {
        self.slot(number).get()
    }
}

fn fingerprint(bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(bytes)
}

fn too_large(name: &str) -> Error {
    invalid(format_args!("{name}: the file is larger than the limit of {} MiB", MAX_SIZE / MIB))
}

fn parse(name: &str, bytes: Vec<u8>) -> Result<Data> {
    let in_file = |problem: String| invalid(format_args!("{name}: {problem}"));
    if bytes.len() > MAX_SIZE {
        return Err(too_large(name));
    }
    let text = text::decode(&bytes).map_err(|error| in_file(error.to_string()))?.into_owned();
    drop(bytes);
    let is_json = name.to_ascii_lowercase().ends_with(".json");
    // YAML may start with a brace too.
    if is_json || text.trim_start().starts_with('{') {
        let parsed = data::from_large_json_file(&text);
        limits::check()?;
        if is_json || parsed.is_ok() {
            return parsed.map_err(|error| in_file(format!("invalid JSON: {error}")));
        }
    }
    Document::parse(name, text).map(Document::into_data).map_err(|error| match &error.place {
        _ if error.is_limit() => error,
        Some(place) => {
            let has_template = place.excerpt.contains("{{");
            let hint = if has_template { "; a template needs quotes around it" } else { "" };
            in_file(format!("{error} at line {} column {}{hint}", place.line, place.column))
        }
        None => in_file(error.to_string()),
    })
}
