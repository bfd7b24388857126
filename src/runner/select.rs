//! Choosing among the tests that were found: by pattern, then by shard.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::source::{Glob, Source};

pub struct Selection {
    include: Vec<Glob>,
    exclude: Vec<Glob>,
    /// The real paths of files that have another job, such as mock specs.
    not_tests: Vec<PathBuf>,
    /// This part, from 0, of so many.
    shard: (usize, usize),
}

impl Selection {
    pub fn new(
        include: &[&str],
        exclude: &[&str],
        shard: &str,
        not_tests: &[PathBuf],
    ) -> Result<Self> {
        // An empty pattern is what an unset variable leaves in a CI script.
        let globs = |patterns: &[&str]| {
            let given = patterns.iter().filter(|pattern| !pattern.is_empty());
            given.map(|pattern| anywhere(pattern)).collect::<Result<_, _>>()
        };
        Ok(Self {
            include: globs(include)?,
            exclude: globs(exclude)?,
            not_tests: not_tests.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            shard: parse_shard(shard).ok_or_else(|| {
                Error::usage(format!(
                    "invalid --shard: expected I/N with I from 1 to N, got {shard:?}"
                ))
            })?,
        })
    }

    /// Fails if there is nothing to run on any shard.
    pub fn apply(&self, mut files: Vec<Box<dyn Source>>) -> Result<Vec<Box<dyn Source>>> {
        let found = files.len();
        files.retain(|file| file.is_unlisted() || self.wants(&**file));
        if files.is_empty() {
            return Err(Error::script(format!(
                "no tests found: the selection leaves none of {found} files"
            )));
        }
        let (part, parts) = self.shard;
        if parts > 1 {
            // By name, because `find` and a shell's `*` give locations in each machine's own order.
            let mut order: Vec<_> =
                (0..files.len()).filter(|&at| !files[at].is_unlisted()).collect();
            order.sort_by_key(|&at| files[at].name());
            let taken: HashSet<_> = order.into_iter().skip(part).step_by(parts).collect();
            let mut places = 0..;
            files.retain(|file| {
                places.next().is_some_and(|at| taken.contains(&at)) || file.is_unlisted()
            });
        }
        Ok(files)
    }

    fn wants(&self, file: &dyn Source) -> bool {
        let matches = |glob: &Glob| glob.matches(file.path());
        let has_other_job = |other: &PathBuf| {
            let namesake = file.local_path().filter(|path| path.extension() == other.extension());
            namesake.is_some_and(|path| path.canonicalize().is_ok_and(|path| path == *other))
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
            && !self.not_tests.iter().any(has_other_job)
    }
}

/// Matches the end of a test's path, or of a folder above it.
fn anywhere(pattern: &str) -> Result<Glob> {
    Glob::new(pattern)?;
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    Glob::new(&format!("{{,**/}}{pattern}{{,/**}}"))
}

fn parse_shard(text: &str) -> Option<(usize, usize)> {
    let (part, parts) = if text.is_empty() { ("1", "1") } else { text.split_once('/')? };
    let (part, parts): (usize, usize) = (part.parse().ok()?, parts.parse().ok()?);
    (1..=parts).contains(&part).then(|| (part - 1, parts))
}
