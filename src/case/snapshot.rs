//! Comparing a query's result with a JSON file, and writing that file.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::{Problem, Secrets};
use crate::data::{self, Data, Step};
use crate::limits::{MAX_FILE_SIZE, MIB};
use crate::source::{FileKind, Source};

const UPDATE_HINT: &str = "if the result is right, write it with --update-snapshots";

pub struct Snapshot {
    path: String,
    /// The segments of each path that is not compared. `*` stands for any key or index.
    ignored: Vec<Vec<String>>,
}

impl Snapshot {
    pub fn new(path: String, ignored: &[String]) -> Result<Self, &'static str> {
        let ignored: Vec<_> = ignored.iter().map(|path| segments(path)).collect();
        if FileKind::of(&path).is_some() {
            Err("a snapshot is a JSON file, and cannot be named like a test")
        } else if ignored.iter().any(Vec::is_empty) {
            Err("`ignore` cannot leave out the whole result")
        } else {
            Ok(Self { path, ignored })
        }
    }

    pub fn read(&self, suite: &dyn Source) -> Result<Data, Problem> {
        let text = suite.resolve(&self.path).and_then(|file| file.read());
        let parse = |text: String| data::yaml::parse_json(&text).map_err(|error| error.to_string());
        text.and_then(parse).map_err(|error| {
            Problem::new(format!("cannot read the snapshot {}: {error}", self.path))
                .note(UPDATE_HINT)
        })
    }

    pub fn compare(&self, suite: &dyn Source, result: &Data) -> Result<(), Problem> {
        let expected = self.read(suite)?;
        let differences = data::differences(&expected, result, |path| !self.ignores(path));
        if differences.is_empty() {
            return Ok(());
        }
        let problem = Problem::new(format!("the result differs from the snapshot {}", self.path));
        Err(Problem { notes: differences, ..problem }.note(UPDATE_HINT))
    }

    /// Writes `result` as the snapshot, and gives the name of the file.
    pub fn update(
        &self,
        suite: &dyn Source,
        result: &Data,
        secrets: &Secrets,
    ) -> Result<String, Problem> {
        let refuse =
            |why: &str| Problem::new(format!("cannot write the snapshot {}: {why}", self.path));
        let file = suite.resolve(&self.path).map_err(|error| refuse(&error))?;
        let path = suite.local_path().and(file.local_path());
        let path = path.ok_or_else(|| refuse("the result differs, and the suite is not local"))?;
        let text = format!("{result:#}\n");
        if secrets.occur_in(&text) {
            return Err(refuse("it would hold a secret"));
        }
        if text.len() > MAX_FILE_SIZE {
            return Err(refuse(&format!("it is past the limit of {} MiB", MAX_FILE_SIZE / MIB)));
        }
        replace_file(path, &text).map_err(|error| refuse(&error.to_string()))?;
        Ok(file.name().to_owned())
    }

    fn ignores(&self, path: &[Step<'_>]) -> bool {
        let matches = |(segment, step): (&String, &Step<'_>)| match step {
            _ if segment == "*" => true,
            Step::Key(key) => segment == key,
            Step::Index(index) => segment.parse() == Ok(*index),
        };
        self.ignored
            .iter()
            .any(|segments| segments.len() <= path.len() && segments.iter().zip(path).all(matches))
    }
}

/// Reads `items.*.id`, and also a path as a difference shows it: `$.items[0]["a.b"]`.
fn segments(path: &str) -> Vec<String> {
    let is_rooted = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
    let path = path.strip_prefix('$').filter(is_rooted).unwrap_or(path);
    let mut segments = Vec::new();
    for (index, part) in path.split('"').enumerate() {
        if index % 2 == 1 {
            segments.push(part.to_owned());
        } else {
            let names = part.split(['.', '[', ']']).filter(|name| !name.is_empty());
            segments.extend(names.map(str::to_owned));
        }
    }
    segments
}

/// Through a rename, so that the file is never half written.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let temporary = path.with_added_extension(format!("{:x}.tmp", fastrand::u64(..)));
    let mut file = fs::File::create_new(&temporary)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.and_then(|()| fs::rename(&temporary, &path)).inspect_err(|_| {
        let _ = fs::remove_file(&temporary);
    })
}
