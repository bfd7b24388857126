//! The tests of a run, each with its id. Suites are read here; a `.fql` file is read by its worker.

mod selection;
mod test;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use foldhash::HashSet;

pub use selection::{Selection, Shard};
pub use test::{Body, ID_SEPARATOR, Test};

use crate::case::{self, Bounds, Files};
use crate::error::{Error, Result};
use crate::fql::ImportedFile;
use crate::limits::{self, Budget, Halt};
use crate::source::{self, FileKind, Source};
use crate::{net, serve, text};

/// The name of a project's file, which is never a test.
pub const PROJECT_FILE: &str = "lab.yaml";
/// A clone or a large folder may take longer than one test is allowed to.
const MIN_LISTING_TIME: Duration = Duration::from_secs(300);
/// Fewer are read in less time than it takes to start a thread.
const SUITES_A_THREAD: usize = 64;
/// Each thread reads its own copy of the imports and rows.
const MAX_THREADS: usize = 4;

/// Which tests to find.
pub struct Request {
    pub locations: Vec<String>,
    pub selection: Selection,
    /// Files that have another job, such as mock specs.
    pub not_tests: Vec<PathBuf>,
    /// The files that their specs refer to are no tests either.
    pub mocks: Vec<serve::Entry>,
    /// Bounds what a remote suite may refer to.
    pub policy: net::Policy,
    pub budget: Budget,
}

pub struct Plan {
    pub tests: Arc<[Test]>,
    /// Whether the selection has a test that is not skipped, on this shard or on another.
    pub has_unskipped_test: bool,
    /// The imports and rows that suites name, whether they could be read or not.
    pub support_files: HashSet<PathBuf>,
    /// About the selection.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn of_one(test: Test) -> Self {
        Self {
            tests: Arc::new([test]),
            has_unskipped_test: true,
            support_files: HashSet::default(),
            warnings: Vec::new(),
        }
    }
}

/// A file that was found, and the tests in it that a location names. None stands for all.
struct Found<'a> {
    source: Arc<dyn Source>,
    names: Vec<&'a str>,
}

impl Found<'_> {
    fn is_suite(&self) -> bool {
        FileKind::of(self.source.path()) == Some(FileKind::Suite)
    }
}

/// The files that are not excluded, each with its tests.
type Loaded<'a> = Vec<(&'a Found<'a>, Vec<Test>)>;

impl Request {
    /// Fails if there is no test on any shard. `imports` are the project's, and `files` has them.
    pub fn plan(&self, imports: &[Arc<ImportedFile>], mut files: Files) -> Result<Plan> {
        let found = self.find()?;
        let loaded = self.load_on_threads(&found, imports, &mut files)?;

        // A part of a spec reads as a broken suite. Without one, no spec is read a second time.
        let mut spec_files = Vec::new();
        if loaded.iter().flat_map(|(_, tests)| tests).any(Test::is_broken) {
            spec_files.extend(self.mocks.iter().flat_map(serve::spec_files));
        }
        let not_tests = NotTests::new(self.not_tests.iter().chain(&files.named).chain(&spec_files));
        let mut tests = Vec::new();
        for (file, mut own) in loaded {
            if self.selection.includes(&*file.source) && !not_tests.has(&*file.source) {
                keep_named(&mut own, file)?;
                tests.append(&mut own);
            }
        }
        let warnings = self.selection.check_against(&tests)?;
        tests.retain(|test| self.selection.wants(test));
        if tests.is_empty() {
            let files = text::count(found.len(), "file");
            return Err(Error::script(format_args!(
                "no tests found: the selection leaves none of {files}"
            )));
        }
        let has_unskipped_test = tests.iter().any(|test| test.skip().is_none());
        self.selection.shard.keep_own(&mut tests);
        Ok(Plan { tests: tests.into(), has_unskipped_test, support_files: files.named, warnings })
    }

    /// [`Self::load`], with the files dealt out to several threads if many of them are suites.
    fn load_on_threads<'a>(
        &self,
        found: &'a [Found<'a>],
        imports: &[Arc<ImportedFile>],
        files: &mut Files,
    ) -> Result<Loaded<'a>> {
        let mut thread_count =
            found.iter().filter(|file| file.is_suite()).count() / SUITES_A_THREAD;
        if thread_count > 1 {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            thread_count = thread_count.min(cores).min(MAX_THREADS);
        }
        let mut parts = found.chunks(found.len().div_ceil(thread_count.max(1)).max(1));
        let joined = crossbeam::scope(|scope| {
            let (first, mut others) = (parts.next().unwrap_or_default(), Vec::new());
            for part in parts {
                let mut own_files = files.clone();
                let load = move || (self.load(part, imports, &mut own_files), own_files.named);
                others.push((part, limits::spawn_scoped_worker(scope, load)));
            }
            let mut loaded = self.load(first, imports, files);
            for (part, thread) in others {
                match thread.ok().and_then(|thread| thread.join().ok()) {
                    Some((tests, named)) => {
                        loaded.extend(tests);
                        files.named.extend(named);
                    }
                    None => loaded.extend(self.load(part, imports, files)),
                }
            }
            loaded
        });
        joined.map_err(|_| Error::bug("a thread failed"))
    }

    /// A suite that is not included is read all the same, since what it imports is no test.
    fn load<'a>(
        &self,
        found: &'a [Found<'a>],
        imports: &[Arc<ImportedFile>],
        files: &mut Files,
    ) -> Loaded<'a> {
        let bounds = Bounds { budget: self.budget, announce: &|_| {} };
        let mut loaded = Vec::with_capacity(found.len());
        for file in found {
            if self.selection.excludes(&*file.source) {
                if file.is_suite() && file.source.local_path().is_some() {
                    let _ = bounds.run(|| case::suite::note_named(&*file.source, files));
                }
                continue;
            }
            let tests = match file.is_suite() {
                // It will not run, and the summary counts it as one test.
                true if limits::interrupted() => {
                    vec![Test::broken(&file.source, Halt::Interrupted.into())]
                }
                true => bounds
                    .run(|| test::of_suite(case::suite::read(&file.source, imports, files)?))
                    .unwrap_or_else(|error| vec![Test::broken(&file.source, error)]),
                false => vec![Test::of_script(&file.source)],
            };
            loaded.push((file, tests));
        }
        loaded
    }

    fn find(&self) -> Result<Vec<Found<'_>>> {
        let Budget { timeout, memory } = self.budget;
        let budget = Budget { timeout: timeout.max(MIN_LISTING_TIME), memory };
        let lister = source::Lister::new(&self.policy);
        let mut found = Vec::new();
        for (location, names) in by_file(&self.locations) {
            let mut sources =
                net::with_silence_limit(timeout, || budget.run(|| lister.list(location)));
            sources.retain(|source| source.path().rsplit('/').next() != Some(PROJECT_FILE));
            if sources.is_empty() {
                let location = net::without_credentials(location);
                return Err(Error::script(format_args!("no tests found in {location}"))
                    .note("a test ends in .fql, .yaml or .yml"));
            }
            found.extend(
                sources
                    .into_iter()
                    .map(|source| Found { source: source.into(), names: names.clone() }),
            );
        }
        Ok(found)
    }
}

/// Takes the `::NAME` off each location, and gathers the names that one file is given.
pub fn by_file(locations: &[String]) -> Vec<(&str, Vec<&str>)> {
    let mut files: Vec<(&str, Vec<&str>)> = Vec::new();
    for location in locations {
        let ends_suite = |&at: &usize| {
            let path = location[..at].split('?').next().unwrap_or_default();
            FileKind::of(path).is_some()
        };
        let Some(at) = location.match_indices(ID_SEPARATOR).map(|(at, _)| at).find(ends_suite)
        else {
            files.push((location, Vec::new()));
            continue;
        };
        let (file, name) = (&location[..at], &location[at + ID_SEPARATOR.len()..]);
        match files.iter_mut().find(|(known, names)| *known == file && !names.is_empty()) {
            Some((_, names)) => names.push(name),
            None => files.push((file, vec![name])),
        }
    }
    files
}

fn keep_named(tests: &mut Vec<Test>, file: &Found<'_>) -> Result<()> {
    if file.names.is_empty() || tests.iter().any(Test::is_broken) {
        return Ok(());
    }
    for &name in &file.names {
        if !tests.iter().any(|test| test.name() == Some(name)) {
            let error =
                Error::script(format_args!("no test in {} is named {name:?}", file.source.name()));
            return Err(error.suggest(text::nearest(name, tests.iter().filter_map(Test::name))));
        }
    }
    tests.retain(|test| test.name().is_some_and(|name| file.names.contains(&name)));
    Ok(())
}

/// The files that are not tests, though their names say so.
struct NotTests {
    identities: HashSet<PathBuf>,
    /// Their names, as given and behind any link. Only a namesake is worth a look at the disk.
    names: HashSet<std::ffi::OsString>,
}

impl NotTests {
    fn new<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut all = Self { identities: HashSet::default(), names: HashSet::default() };
        for path in paths {
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            all.names
                .extend([path, &real].into_iter().filter_map(|it| it.file_name()).map(Into::into));
            all.identities.insert(real);
        }
        all
    }

    fn has(&self, source: &dyn Source) -> bool {
        if self.identities.is_empty() || source.is_unlisted() {
            return false;
        }
        let path = source.local_path().unwrap_or(source.name().as_ref());
        let may_be_one =
            path.file_name().is_some_and(|name| self.names.contains(name)) || path.is_symlink();
        may_be_one && self.identities.contains(&case::identity(source))
    }
}
