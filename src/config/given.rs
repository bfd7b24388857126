//! The values that flags were given, each with its origin. They have been checked against their
//! flag's kind, so the getters cannot fail.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::flags::{self, Flag};
use super::{Arguments, Command, values};
use crate::data::yaml::Position;
use crate::duration;
use crate::error::{Error, Result};

/// Where a value comes from. A later one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Project,
    Environment,
    Variable,
    CommandLine,
}

/// One occurrence of a flag.
pub struct Setting {
    pub flag: &'static Flag,
    pub origin: Origin,
    /// The entries of a list, which may be none, or else the one value. Those from the project's
    /// file have their position in it.
    pub values: Vec<(String, Option<Position>)>,
}

#[derive(Default)]
pub struct Given {
    settings: Vec<Setting>,
    /// The project's folder, as a path from the working folder. It is empty if that is the same.
    pub project_folder: PathBuf,
    /// What was refused. The other settings are still read, so that a run that cannot start knows
    /// its reports.
    pub mistakes: Vec<Error>,
}

/// One value of a flag.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub flag: &'static Flag,
    pub text: &'a str,
    pub origin: Origin,
    position: Option<&'a Position>,
    project_folder: &'a Path,
}

impl<'a> Value<'a> {
    /// A path in the project's file starts at that file's folder.
    pub fn path(self, path: &Path) -> PathBuf {
        if self.origin > Origin::Environment || self.project_folder.as_os_str().is_empty() {
            return path.to_owned();
        }
        self.project_folder.join(path).components().collect()
    }

    /// [`Self::path`], which fails at its line if the project's file names a path that is not there.
    pub fn existing(self, path: &Path) -> Result<PathBuf> {
        let path = self.path(path);
        match path.metadata() {
            Err(error) if self.position.is_some() => {
                Err(self.invalid(format_args!("{}: {error}", path.display())))
            }
            _ => Ok(path),
        }
    }

    /// The name and the unparsed value of `name:value`.
    pub fn pair(self) -> Option<(&'a str, &'a str)> {
        self.text.trim().split_once(':').filter(|(name, _)| !name.is_empty())
    }

    pub fn invalid(self, why: impl Display) -> Error {
        let name = match self.origin {
            Origin::CommandLine => format!("--{}", self.flag.name),
            Origin::Variable => self.flag.variable(),
            Origin::Project | Origin::Environment => format!("`{}`", self.flag.name),
        };
        self.locate(Error::usage(format_args!("invalid {name}: {why}")))
    }

    /// Gives an error about this value its place in the project's file, if it is from there.
    pub fn locate(self, error: Error) -> Error {
        match self.position {
            Some(position) if error.place.is_none() => error.in_place(position.place()),
            _ => error,
        }
    }
}

impl Given {
    pub fn from_arguments(arguments: &Arguments) -> Self {
        let mut given = Self { mistakes: arguments.mistakes.clone(), ..Self::default() };
        for (flag, text) in &arguments.flags {
            given.add_text(flag, Origin::CommandLine, text);
        }
        given
    }

    pub fn add_variables(&mut self, command: Command) {
        for (name, value) in env::vars_os() {
            let Some(name) = name.to_str().filter(|name| name.starts_with("LAB_")) else {
                continue;
            };
            let Some(flag) = flags::flags_of(command).find(|flag| flag.variable() == name) else {
                continue;
            };
            // A blank root must not quietly widen the sandbox to the working folder.
            let is_blank = value.is_empty() && *flag != flags::POLICY_FS_ROOT;
            if is_blank || self.is_set(flag) {
                continue;
            }
            let Some(value) = value.to_str() else {
                self.mistakes.push(Error::usage(format_args!("{name} is not valid UTF-8")));
                continue;
            };
            match values::check(flag, value) {
                Ok(()) => self.add_text(flag, Origin::Variable, value),
                Err(error) => self.mistakes.push(error.context(format_args!("invalid {name}"))),
            }
        }
    }

    /// Adds a value as it is typed, where one text may hold several entries.
    fn add_text(&mut self, flag: &'static Flag, origin: Origin, text: &str) {
        let values = values::split(text, flag.kind).into_iter().map(|it| (it.to_owned(), None));
        self.add(Setting { flag, origin, values: values.collect() });
    }

    pub fn add(&mut self, setting: Setting) {
        let place = self.settings.partition_point(|known| known.origin <= setting.origin);
        self.settings.insert(place, setting);
    }

    /// Every value of every flag, the weakest first.
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.settings.iter().flat_map(move |Setting { flag, origin, values }| {
            values.iter().map(move |(text, position)| Value {
                flag,
                text,
                origin: *origin,
                position: position.as_ref(),
                project_folder: &self.project_folder,
            })
        })
    }

    /// The values from every origin, the weakest first.
    pub fn all(&self, flag: &'static Flag) -> impl Iterator<Item = Value<'_>> {
        self.values().filter(move |value| value.flag == flag)
    }

    /// The strongest origin that gives the flag, even as `false` or an empty list.
    pub fn origin(&self, flag: &'static Flag) -> Option<Origin> {
        self.settings.iter().rfind(|setting| setting.flag == flag).map(|setting| setting.origin)
    }

    pub fn has(&self, flag: &'static Flag, origin: Origin) -> bool {
        self.settings.iter().any(|setting| setting.flag == flag && setting.origin == origin)
    }

    pub fn is_set(&self, flag: &'static Flag) -> bool {
        self.origin(flag).is_some()
    }

    /// The values from the strongest origin.
    pub fn list(&self, flag: &'static Flag) -> impl Iterator<Item = Value<'_>> {
        let origin = self.origin(flag);
        self.all(flag).filter(move |value| Some(value.origin) == origin)
    }

    pub fn last(&self, flag: &'static Flag) -> Option<Value<'_>> {
        self.list(flag).last()
    }

    /// The last value given, or else the default, which may be empty.
    pub fn text(&self, flag: &'static Flag) -> &str {
        self.last(flag).map_or(flag.default, |value| value.text)
    }

    /// `None` if it is not given, or is empty.
    pub fn path(&self, flag: &'static Flag) -> Option<PathBuf> {
        let value = self.last(flag).filter(|value| !value.text.is_empty())?;
        Some(value.path(Path::new(value.text)))
    }

    pub fn switch(&self, flag: &'static Flag) -> bool {
        values::parse_switch(self.text(flag)).unwrap_or(false)
    }

    /// A number, or a size in bytes.
    pub fn number(&self, flag: &'static Flag) -> u64 {
        values::parse_size(self.text(flag)).unwrap_or(0)
    }

    /// [`Self::number`], where 0 stands for the default.
    pub fn positive(&self, flag: &'static Flag) -> u64 {
        match self.number(flag) {
            0 => values::parse_size(flag.default).unwrap_or(1),
            number => number,
        }
    }

    /// [`Self::positive`] as a `usize`.
    pub fn amount(&self, flag: &'static Flag) -> usize {
        usize::try_from(self.positive(flag)).unwrap_or(usize::MAX)
    }

    pub fn duration(&self, flag: &'static Flag) -> Duration {
        duration::parse_seconds(self.text(flag)).unwrap_or_default()
    }

    /// [`Self::duration`], where 0 stands for the default.
    pub fn time_limit(&self, flag: &'static Flag) -> Duration {
        match self.duration(flag) {
            Duration::ZERO => duration::parse_seconds(flag.default).unwrap_or_default(),
            limit => limit,
        }
    }
}
