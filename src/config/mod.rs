//! Settings from the command line, `LAB_*` variables and `lab.yaml`, of which an earlier one wins.
//!
//! [`Config`] holds what was given, and where. Its methods turn that into the typed values that the
//! rest of Lab takes, so no other module sees a flag's text. None of them connects or starts anything.

mod arguments;
mod command;
mod connections;
pub mod flags;
mod given;
mod parameters;
mod policy;
mod project;
mod recordings;
mod rerun;
mod runtime;
mod selection;
mod values;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use arguments::Arguments;
pub use command::Command;
pub use project::Project;

use crate::case::params::LAB;
use crate::error::{Error, Result};
use crate::limits::Budget;
use crate::net::{ConnectionSettings, Dependency};
use crate::report::Reporting;
use crate::runner::Settings;
use crate::runtime::target::Connector;
use crate::sandbox::KeptFiles;
use crate::serve::{Access, Entry, Hosts, ServerKind, SpecRules};
use crate::verdict::Repeats;
use crate::{plan, recording, session};
use flags::Flag;
use given::Given;

pub struct Config {
    command: Command,
    pub positional: Vec<String>,
    given: Given,
    pub project: Option<Project>,
    /// Whether this is `lab eval` as the engine of another Lab, which has done the project's part.
    is_engine: bool,
    recordings: OnceLock<recording::Settings>,
}

/// The services to wait for, and for how many rounds of what length.
pub struct Waiting {
    pub services: Vec<Dependency>,
    pub round: Duration,
    pub rounds: u32,
    pub connections: ConnectionSettings,
}

impl Config {
    /// The command line and the variables alone. See [`Self::check`] for their mistakes.
    pub fn without_project(command: Command, arguments: &Arguments) -> Self {
        let mut given = Given::from_arguments(arguments);
        given.add_variables(command);
        parameters::declare_secrets(&given);
        let gives_lab = |value: given::Value<'_>| value.pair().is_some_and(|(name, _)| name == LAB);
        let is_engine = command == Command::Eval && given.list(&flags::PARAM).any(gives_lab);
        Self {
            command,
            positional: arguments.positional.clone(),
            given,
            project: None,
            is_engine,
            recordings: OnceLock::new(),
        }
    }

    /// The project's file, whether it can be read or not.
    pub fn project_file(&self) -> Option<PathBuf> {
        if self.is_engine || !flags::PROJECT.commands.contains(&self.command) {
            return None;
        }
        project::find(&self.given)
    }

    /// Fails at the first mistake in the settings that have been read.
    pub fn check(&self) -> Result<()> {
        self.given.mistakes.first().cloned().map_or(Ok(()), Err)
    }

    /// Ends with [`Self::check`].
    pub fn read_project(&mut self) -> Result<()> {
        match (self.project_file(), self.given.last(&flags::ENV)) {
            (Some(path), _) => {
                match Project::read(&path, self.command, &mut self.given) {
                    Ok(project) => self.project = Some(project),
                    Err(mistake) => self.given.mistakes.push(mistake),
                }
                self.recordings.take();
                parameters::declare_secrets(&self.given);
            }
            (None, Some(name)) if !self.is_engine && !name.text.is_empty() => {
                let mistake = name.invalid("no lab.yaml is in use, so there are no environments");
                self.given.mistakes.push(mistake);
            }
            (None, _) => {}
        }
        self.check()
    }

    pub fn is_listing(&self) -> bool {
        self.given.switch(&flags::LIST)
    }

    pub fn is_watching(&self) -> bool {
        self.given.switch(&flags::WATCH)
    }

    pub fn checks_portability(&self) -> bool {
        self.given.switch(&flags::PORTABLE)
    }

    pub fn has_json_errors(&self) -> bool {
        self.given.switch(&flags::JSON_ERRORS)
    }

    pub fn expression(&self) -> Option<&str> {
        self.given.last(&flags::EXPRESSION).map(|value| value.text)
    }

    /// What one attempt may use.
    pub fn budget(&self) -> Budget {
        Budget {
            timeout: self.given.time_limit(&flags::TIMEOUT),
            memory: self.given.amount(&flags::MAX_MEMORY),
        }
    }

    pub fn tests(&self) -> Result<plan::Request> {
        selection::request(self)
    }

    pub fn http_policy(&self) -> Result<crate::net::Policy> {
        policy::http(&self.given)
    }

    pub fn kept_files(&self) -> KeptFiles {
        KeptFiles::new(policy::root(&self.given), self.given.switch(&flags::POLICY_FS_READ_ONLY))
    }

    pub fn is_sharded(&self) -> bool {
        self.given.is_set(&flags::SHARD)
    }

    pub fn recordings(&self) -> Result<&recording::Settings> {
        if let Some(settings) = self.recordings.get() {
            return Ok(settings);
        }
        let settings = recordings::settings(&self.given)?;
        Ok(self.recordings.get_or_init(|| settings))
    }

    pub fn runtime(&self) -> Result<Connector> {
        runtime::select(&self.given)
    }

    pub fn session(&self) -> Result<session::Parts> {
        let given = &self.given;
        let params = parameters::values(given, self.project.as_ref())?;
        if params.contains_key(LAB) && self.command != Command::Eval {
            return Err(Error::usage(crate::case::params::RESERVED));
        }
        let settings = Settings {
            budget: self.budget(),
            concurrency: given.amount(&flags::CONCURRENCY),
            repeats: Repeats {
                times: given.positive(&flags::TIMES),
                attempts: given.positive(&flags::ATTEMPTS),
                fail_on_flaky: given.switch(&flags::FAIL_ON_FLAKY),
            },
            interval: Duration::from_secs(given.number(&flags::TIMES_INTERVAL)),
            fail_fast: given.switch(&flags::FAIL_FAST),
            verbose: self.is_verbose(),
            keeps_timelines: given.path(&flags::HTML).is_some(),
            artifacts: given.path(&flags::ARTIFACTS),
            joins_workers: self.is_watching(),
            mocks: Default::default(),
        };
        Ok(session::Parts {
            bindings: parameters::bindings(given, &params)?,
            services: policy::services(given)?,
            connect: self.runtime()?,
            servers: if self.is_engine { Vec::new() } else { self.servers()? },
            hosts: self.hosts()?,
            access: self.access()?,
            params,
            kept_files: self.kept_files(),
            recordings: self.recordings()?.clone(),
            updates_snapshots: given.switch(&flags::UPDATE_SNAPSHOTS),
            settings,
        })
    }

    pub fn reporting(&self) -> Reporting {
        Reporting {
            reporter: self.given.text(&flags::REPORTER).to_owned(),
            junit: self.given.path(&flags::JUNIT),
            html: self.given.path(&flags::HTML),
            verbose: self.is_verbose(),
            rerun: rerun::rerun(&self.given),
        }
    }

    fn is_verbose(&self) -> bool {
        if self.given.is_set(&flags::VERBOSE) {
            return self.given.switch(&flags::VERBOSE);
        }
        env::var_os("LOG_LEVEL").is_some_and(|level| level.eq_ignore_ascii_case("debug"))
    }

    pub fn waiting(&self) -> Result<Waiting> {
        let mut services = Vec::new();
        for (value, number) in self.given.list(&flags::WAIT).zip(1..) {
            let invalid = |error: Error| {
                value.locate(error.context(format_args!("invalid --wait entry {number}")))
            };
            services.push(Dependency::parse(value.text).map_err(invalid)?);
        }
        let round = Duration::from_secs(self.given.positive(&flags::WAIT_TIMEOUT));
        let rounds = self.given.positive(&flags::WAIT_ATTEMPTS).try_into().unwrap_or(u32::MAX);
        Ok(Waiting { services, round, rounds, connections: connections::settings(&self.given)? })
    }

    /// The folders to serve, then the mocks.
    pub fn servers(&self) -> Result<Vec<Entry>> {
        let folders =
            if self.given.is_set(&flags::STATIC) { &flags::STATIC } else { &flags::SERVE };
        let mut all = self.entries(folders, ServerKind::Static)?;
        all.extend(self.mocks()?);
        Ok(all)
    }

    /// The paths of [`Self::servers`], whether they exist or not.
    pub fn served_paths(&self) -> Vec<PathBuf> {
        let values = self.given.list(&flags::SERVE).map(|value| (value, ServerKind::Static));
        let values =
            values.chain(self.given.list(&flags::MOCK).map(|value| (value, ServerKind::Mock)));
        values
            .filter_map(|(value, kind)| {
                Some(value.path(&Entry::parse(kind, value.text).ok()?.path))
            })
            .collect()
    }

    /// Whether it names a mock, and neither tests nor a project.
    pub fn has_only_mocks(&self) -> bool {
        let has_tests = !self.positional.is_empty() || self.given.is_set(&flags::FILES);
        self.given.is_set(&flags::MOCK) && !has_tests && self.project.is_none()
    }

    pub fn mocks(&self) -> Result<Vec<Entry>> {
        self.entries(&flags::MOCK, ServerKind::Mock)
    }

    fn entries(&self, flag: &'static Flag, kind: ServerKind) -> Result<Vec<Entry>> {
        let entry = |value: given::Value<'_>| {
            let entry = Entry::parse(kind, value.text).map_err(|error| value.locate(error))?;
            let validates = self.given.switch(&flags::MOCK_VALIDATE);
            let rules = SpecRules { root: policy::root(&self.given), validates };
            Ok(Entry { path: value.existing(&entry.path)?, rules, ..entry })
        };
        self.given.list(flag).map(entry).collect()
    }

    pub fn hosts(&self) -> Result<Hosts> {
        let text = |flag| self.given.last(flag).map(|value| value.text);
        Hosts::new(text(&flags::SERVE_BIND), text(&flags::SERVE_HOST))
    }

    pub fn access(&self) -> Result<Access> {
        let mut access = Access::default();
        for value in self.given.list(&flags::SERVE_ALLOW_ORIGIN) {
            access.allow_origin(value.text).map_err(|error| value.invalid(&error.message))?;
        }
        for mapped in &self.recordings()?.mapped {
            for scheme in ["http", "https"] {
                access
                    .allow_origin(&format!("{scheme}://{}", mapped.host.url().host_and_port()))?;
            }
        }
        Ok(access)
    }

    /// The files that these settings are read from, beside the project's.
    pub fn parameter_files(&self) -> Vec<PathBuf> {
        self.given.all(&flags::PARAM_FILE).map(|value| value.path(Path::new(value.text))).collect()
    }
}
