//! The `replay` key, and the recording that an attempt uses.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::params::ROW;
use super::{Case, Row, Run};
use crate::data::yaml::{Node, Position};
use crate::data::{self, Data, Map};
use crate::error::{Error, Result};
use crate::recording::{File, Given, Library, Mode, Parameters, Replay, Tape};
use crate::runtime::Runtime;
use crate::source::{self, FileKind};
use crate::{prefix, secrets};

const KEYS: &[&str] = &["file", "ignore"];

/// Which recording a test uses.
#[derive(Clone, Default)]
pub enum Choice {
    /// That of `--replay`, if any.
    #[default]
    OfRun,
    None,
    Own(Replay, Position),
}

impl Choice {
    pub fn read(node: Node<'_>) -> Result<Self> {
        Ok(read_replay(node)?.map_or(Self::None, |replay| Self::Own(replay, node.position())))
    }
}

/// A file's name, a mapping with `file` and `ignore`, or `false`.
pub fn read_replay(node: Node<'_>) -> Result<Option<Replay>> {
    let (file, ignored) = match node.data {
        Data::Bool(false) => return Ok(None),
        Data::String(_) => (node, None),
        Data::Object(_) => {
            let section = node.section(KEYS)?;
            let file = section.get("file").ok_or_else(|| node.error("`replay` needs `file`"))?;
            (file, section.get("ignore"))
        }
        _ => {
            return Err(node.must_be("a file's name, a mapping with `file` and `ignore`, or false"));
        }
    };
    let ignored = ignored.into_iter().flat_map(Node::one_or_many);
    let ignored = ignored.map(|name| name.filled_text().map(String::from));
    Ok(Some(Replay { file: file.filled_text()?.into(), ignored: ignored.collect::<Result<_>>()? }))
}

impl Case {
    /// `for_run` is that of `--replay`.
    pub fn uses_recording(&self, for_run: Option<&Replay>) -> bool {
        match self.replay {
            Choice::OfRun => for_run.is_some(),
            Choice::None => false,
            Choice::Own(..) => true,
        }
    }

    /// An engine elsewhere would go to the network, and the test would seem to have been replayed.
    pub(super) fn check_runtime(&self, runtime: &dyn Runtime) -> Result<()> {
        match &self.replay {
            Choice::Own(_, position) if !runtime.is_built_in() => {
                let why =
                    "`replay` is not supported by remote runtimes, whose requests Lab does not see";
                Err(Error::usage(why).in_place(position.place()))
            }
            _ => Ok(()),
        }
    }

    /// Its own recording, if that is on this machine.
    pub fn recording_path(&self, row: Option<&Row>) -> Option<PathBuf> {
        let Choice::Own(replay, _) = &self.replay else { return None };
        self.source.resolve_local(&for_row(replay, row))
    }

    /// Nothing if the recording plays no part, as under `--live`. `name` is the test's.
    pub(super) fn tape(
        &self,
        run: &Run,
        name: Option<&str>,
        row: Option<&Row>,
    ) -> Result<Option<Tape>> {
        let library = &run.recordings;
        self.with_recording(library, row, &|file, replay| match library.mode {
            // A snapshot has the credentials of replies masked, so they must be known.
            Mode::Live => Ok(self.expectation.snapshot_path().map(|_| library.tape_in_memory())),
            _ => {
                let test = || self.name_in(file, name);
                library.tape(file, &test, &replay.ignored, self.parameters(run, row)).map(Some)
            }
        })
    }

    /// Fails if it would replay a file that is missing or is not HAR.
    pub fn check_recording(&self, library: &Library, row: Option<&Row>) -> Result<()> {
        if library.mode == Mode::Replay && self.skip.is_none() {
            self.with_recording(library, row, &|file, _| library.check(file).map(|()| None))?;
        }
        Ok(())
    }

    fn with_recording(
        &self,
        library: &Library,
        row: Option<&Row>,
        work: &dyn Fn(&File<'_>, &Replay) -> Result<Option<Tape>>,
    ) -> Result<Option<Tape>> {
        let (replay, position) = match (&self.replay, &library.for_run) {
            (Choice::Own(replay, position), _) => (replay, Some(position)),
            (Choice::OfRun, Some(replay)) => (replay, None),
            _ => return Ok(None),
        };
        let name = if position.is_some() { for_row(replay, row) } else { replay.file.clone() };
        let find = || {
            if FileKind::of(&name).is_some() {
                return Err(Error::usage(
                    "a recording is a HAR file, and cannot be named like a test",
                ));
            }
            let source = match position {
                Some(_) => self.source.resolve(&name)?,
                None => source::local(name.clone().into()),
            };
            let real = |path| library.real_path(path, self.source.local_path());
            Ok((source.local_path().map(real).transpose()?, source))
        };
        let found =
            find().map_err(|it| it.context(format_args!("cannot use the recording {name}")));
        let outcome = found.and_then(|(path, source)| {
            work(&File { name: source.name().into(), path, fetch: &|| source.read_bytes() }, replay)
        });
        outcome.map_err(|error| error.in_place(position.map(Position::place)))
    }

    /// What a recording calls this test. It is the same from whichever folder Lab starts.
    fn name_in(&self, recording: &File<'_>, name: Option<&str>) -> String {
        let own = self.source.local_path().unwrap_or(Path::new(self.source.name()));
        let folder = recording.path.as_deref().and_then(Path::parent);
        let mut id = match (own.canonicalize(), folder) {
            (Ok(own), Some(folder)) => relative(&own, folder),
            // A script that is no file, as that of `lab eval -e`.
            (Err(_), Some(_)) => self.source.name().to_owned(),
            (_, None) => relative(own, Path::new(&recording.name).parent().unwrap_or(own)),
        };
        if let Some(name) = name {
            id.extend(["::", name]);
        }
        secrets::mask_name(&mut id);
        id
    }

    pub(super) fn given(&self, run: &Run, row: Option<&Row>) -> Given {
        let mut scripts = String::new();
        for script in self.all_steps().filter_map(|step| step.script(&*self.source).ok()) {
            scripts += &script.text;
        }
        Given { credentials: self.credentials(row), scripts, parameters: self.parameters(run, row) }
    }

    fn parameters(&self, run: &Run, row: Option<&Row>) -> Parameters {
        let mut maps = vec![Arc::clone(&run.params)];
        maps.extend(self.params.iter().cloned());
        maps.extend(self.all_steps().map(|step| Arc::new(step.params.clone())));
        if let Some(row) = row.and_then(|row| data::from_json(row.json().as_bytes()).ok()) {
            maps.push(Arc::new(Map::from_iter([(ROW.to_owned(), row)])));
        }
        Parameters(maps)
    }

    /// The credentials in its own parameters and its row.
    pub(super) fn credentials(&self, row: Option<&Row>) -> Vec<String> {
        let row = row.and_then(|row| data::from_json(row.json().as_bytes()).ok());
        self.own_parameters()
            .chain(row.as_ref().and_then(Data::as_object).into_iter().flatten())
            .flat_map(|(name, value)| secrets::credentials_in_parameter(name, value))
            .collect()
    }
}

fn for_row(replay: &Replay, row: Option<&Row>) -> String {
    row.and_then(|row| row.fill(&replay.file)).unwrap_or_else(|| replay.file.clone())
}

/// The way from `folder` to `file`, with `/` on every system.
fn relative(file: &Path, folder: &Path) -> String {
    let shared = prefix::common_length(file.components(), folder.components());
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let steps = up.chain(file.components().skip(shared));
    Vec::from_iter(steps.map(|step| step.as_os_str().to_string_lossy())).join("/")
}
