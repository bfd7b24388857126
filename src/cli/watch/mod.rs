//! `lab run --watch`: all the tests once, and then those that a change of a file bears on.
//!
//! One session serves every run, so servers and browser stay warm. A change of the settings
//! themselves starts a new one.

pub mod changes;

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use self::changes::{Changes, Watcher};
use super::{Status, project_code, run, say, show_error};
use crate::case::Case;
use crate::config::{Arguments, Command, Config};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{self, Body, Plan, Request, Test};
use crate::recording::Mode;
use crate::report::render::{Colour, Style, printable};
use crate::report::{Reports, Results};
use crate::runner::{Label, Scope};
use crate::serve::{Entry, Server, ServerKind};
use crate::session::{ProjectCode, Session};
use crate::source::{self, FileKind};
use crate::{limits, text};

pub fn command(scope: &Scope, arguments: &Arguments) -> Result<Status> {
    let mut watcher = Watcher::new()?;
    let mut has_run = false;
    loop {
        let mut config = Config::without_project(Command::Run, arguments);
        let read = config.read_project();
        let files = config.project_file().into_iter().chain(config.parameter_files());
        let settings_files = files.map(|path| watcher.file(&path)).collect::<Result<Vec<_>>>()?;
        // First, so that a run that cannot start leaves no older, green report.
        let reports = Reports::new(config.reporting()).map(drop);
        match read.and(reports).and_then(|()| start(scope, &config)) {
            Ok((request, session)) => {
                let mut watch = Watch {
                    config: &config,
                    request,
                    session: &session,
                    watcher: &mut watcher,
                    settings_files,
                    used: HashSet::default(),
                    ids: HashSet::default(),
                    failing: HashSet::default(),
                    results: Results::default(),
                };
                let watched = watch.until_settings_change();
                let closed = session.close();
                watched.and(closed)?;
                session.servers.stop();
            }
            // Only a mistake that the user is in the middle of making is waited out.
            Err(error) if has_run => {
                pause(Some(error), 0)?;
                let served = config.served_paths().into_iter().map(|path| watcher.file(&path));
                let files = [settings_files, served.collect::<Result<_>>()?].concat();
                watcher.wait(HashSet::default(), |path| {
                    files.iter().any(|file| file.starts_with(path))
                })?;
            }
            Err(error) => return Err(error),
        }
        has_run = true;
    }
}

fn start<'s>(scope: &'s Scope, config: &Config) -> Result<(Request, Session<'s>)> {
    let (request, parts, waiting) = (config.tests()?, config.session()?, config.waiting()?);
    run::wait_for(&waiting)?;
    let session = super::start_session(scope, parts, usize::MAX)?;
    Ok((request, session))
}

/// Shows why the last run could not start or end well, and that the watch goes on. A signal ends it.
fn pause(error: Option<Error>, failing: usize) -> Result<()> {
    match error {
        Some(error) if error.kind == ErrorKind::OutputClosed || limits::interrupted() => {
            return Err(error);
        }
        Some(error) => show_error(error),
        None => {}
    }
    let style = Style::of(&io::stderr());
    let failing = if failing == 0 {
        String::new()
    } else {
        format!("Still failing: {}. ", text::count(failing, "test"))
    };
    let watching = style.paint(Colour::Dim, "Watching for changes. Press Ctrl-C to stop.");
    say(&format!("\n{}{watching}\n", style.paint(Colour::Red, &failing)));
    Ok(())
}

struct Watch<'a, 's> {
    config: &'a Config,
    request: Request,
    session: &'a Session<'s>,
    watcher: &'a mut Watcher,
    settings_files: Vec<PathBuf>,
    /// The real path of every file that a test has used.
    used: HashSet<PathBuf>,
    /// The tests of the last plan. Any other is new, and runs.
    ids: HashSet<String>,
    /// The ids, as reports show them, of the tests whose last run failed.
    failing: HashSet<String>,
    /// What the HTML report shows: the latest result of every test.
    results: Results,
}

impl Watch<'_, '_> {
    fn until_settings_change(&mut self) -> Result<()> {
        let mut changes = Changes(HashSet::default());
        loop {
            let trees = self.watch_trees()?;
            match self.run_affected(&changes) {
                Ok(false) => {}
                ran => pause(ran.err(), self.failing.len())?,
            }
            let reporting = self.config.reporting();
            let artifacts = self.session.artifacts().map(Into::into);
            let outputs = [reporting.junit, reporting.html, artifacts].into_iter().flatten();
            let outputs =
                outputs.map(|path| self.watcher.file(&path)).collect::<Result<Vec<_>>>()?;
            let mut pending = self.watcher.pending()?;
            // A test that writes into a served folder would otherwise set itself off for ever.
            let is_served = |path: &Path| {
                trees.served.iter().any(|tree| tree != path && path.starts_with(tree))
            };
            pending.retain(|path| !(is_served(path) && changes.has_any_in_same_folder(path)));
            changes = self.watcher.wait(pending, |path| {
                let is_in =
                    |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
                let may_be_test = FileKind::of(&path.to_string_lossy()).is_some() || path.is_dir();
                !is_in(&outputs)
                    && (may_be_test && is_in(&trees.of_tests)
                        || is_in(&trees.served) && !is_scratch(path)
                        || self
                            .used
                            .iter()
                            .chain(&self.settings_files)
                            .any(|file| file.starts_with(path)))
            })?;
            if self.settings_files.iter().any(|file| changes.has(file)) {
                return Ok(());
            }
        }
    }

    fn watch_trees(&mut self) -> Result<Trees> {
        let mut trees = Trees::default();
        for file in &self.settings_files {
            self.watcher.file(file)?;
        }
        for (location, _) in plan::by_file(&self.request.locations) {
            let Some(path) = source::local_start(location) else { continue };
            trees.of_tests.push(if path.is_file() {
                self.watcher.file(&path)?
            } else {
                self.watcher.tree(&path)?
            });
        }
        for server in self.session.servers.iter() {
            trees.served.extend(watch_server(self.watcher, server)?);
        }
        Ok(trees)
    }

    fn plan(&self) -> Result<(ProjectCode, Plan)> {
        let (project, files) = project_code(self.config)?;
        let plan = self.request.plan(&project.imports, files)?;
        Ok((project, plan))
    }

    /// Gives whether any test was affected.
    fn run_affected(&mut self, changes: &Changes) -> Result<bool> {
        // After a run that could not start, every test is new.
        let known_ids = std::mem::take(&mut self.ids);
        let shared_files = self.config.project.iter().flat_map(|project| project.code_files());
        // A recording that this run writes would set it off again.
        let recordings = self.config.recordings()?;
        let replays = recordings.mode == Mode::Replay;
        let recording =
            recordings.for_run.as_ref().filter(|_| replays).map(|it| PathBuf::from(&it.file));
        let mut is_all_affected =
            self.watch_for_change(shared_files.chain(recording).collect(), changes)?;
        let (project, plan) = self.plan().inspect_err(|_| {
            // The last run's reports no longer hold.
            let _ = Reports::new(self.config.reporting());
        })?;
        self.watch_for_change(plan.support_files.iter().cloned().collect(), changes)?;
        let words = self.words_of_changed_servers(changes)?;
        is_all_affected |= [&project.setup, &project.cleanup]
            .into_iter()
            .flatten()
            .any(|case| mentions_any(case, &words));

        let (mut affected, mut has_server_user) = (Vec::new(), false);
        for test in plan.tests.iter() {
            let mut files = Vec::from_iter(test.source().local_path().map(Path::to_owned));
            if let Body::Case(case, row) = &test.body {
                files.extend(case.files(row.as_ref()));
                files.extend(case.recording_path(row.as_ref()).filter(|_| replays));
            }
            let uses_server = !words.is_empty() && uses_any(test, &project, &words);
            has_server_user |= uses_server;
            if self.watch_for_change(files, changes)?
                || uses_server
                || test.is_broken()
                || !known_ids.contains(&test.id())
            {
                affected.push(test.clone());
            }
        }
        // A server that no test names is reached in some way that does not show in their text.
        is_all_affected |= !words.is_empty() && !has_server_user;
        let ids = plan.tests.iter().map(Test::id).collect();
        if !self.failing.is_empty() || !self.results.is_empty() {
            let shown: HashSet<_> = plan.tests.iter().map(|test| Label::of(test).id).collect();
            self.failing.retain(|id| shown.contains(id));
            self.results.carry_over(&shown);
        }
        let plan = if is_all_affected { plan } else { Plan { tests: affected.into(), ..plan } };
        if plan.tests.is_empty() {
            self.ids = ids;
            return Ok(false);
        }
        let mut reports = Reports::new(self.config.reporting())?;
        if let Some(first) = changes.0.iter().min() {
            let name = first.file_name().unwrap_or_default().to_string_lossy();
            let others = match changes.0.len() - 1 {
                0 => String::new(),
                count => format!(" and {}", text::count(count, "other file")),
            };
            say(&Style::of(&io::stderr())
                .paint(Colour::Bold, &format!("Changed: {}{others}", printable(&name))));
            self.session.servers.reload_mocks()?;
        }
        reports.swap_results(&mut self.results);
        let ran = run::run(self.session, self.config, &plan, &project, &mut reports, |report| {
            if report.verdict.passed() {
                self.failing.remove(&report.label.id);
            } else if !report.is_project_step {
                self.failing.insert(report.label.id.clone());
            }
        });
        reports.swap_results(&mut self.results);
        ran?;
        self.ids = ids;
        Ok(true)
    }

    /// Watches `files` from now on, and gives whether one of them is among the changes.
    fn watch_for_change(&mut self, files: Vec<PathBuf>, changes: &Changes) -> Result<bool> {
        let mut has_changed = false;
        for file in files {
            let real = self.watcher.file(&file)?;
            has_changed |= changes.has(&real);
            self.used.insert(real);
        }
        Ok(has_changed)
    }

    /// What a script that uses a changed mock or folder has in its text: its alias, its port, or a
    /// parameter that is bound to it.
    fn words_of_changed_servers(&mut self, changes: &Changes) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for server in self.session.servers.iter() {
            let Entry { alias, port, .. } = &server.entry;
            if watch_server(self.watcher, server)?.iter().any(|path| changes.has_any_in(path)) {
                let bound = self
                    .session
                    .bindings
                    .iter()
                    .filter(|it| it.source.get(2).is_none_or(|name| name == alias));
                words.extend(bound.map(|binding| format!("@{}", binding.target[0])));
                words.extend(port.map(|port| port.to_string()));
                words.push(alias.clone());
            }
        }
        Ok(words)
    }
}

/// The real paths of what is watched with all that is in it.
#[derive(Default)]
struct Trees {
    of_tests: Vec<PathBuf>,
    served: Vec<PathBuf>,
}

fn watch_server(watcher: &mut Watcher, server: &Server) -> Result<Vec<PathBuf>> {
    match server.entry.kind {
        ServerKind::Static => Ok(vec![watcher.tree(&server.entry.path)?]),
        ServerKind::Mock => server.spec_files().iter().map(|file| watcher.file(file)).collect(),
    }
}

fn uses_any(test: &Test, project: &ProjectCode, words: &[String]) -> bool {
    match &test.body {
        Body::Script(source) => {
            Case::of_script(source, &project.imports).is_ok_and(|case| mentions_any(&case, words))
        }
        Body::Case(case, _) => mentions_any(case, words),
        Body::Broken(..) => false,
    }
}

fn mentions_any(case: &Case, words: &[String]) -> bool {
    words.iter().any(|word| case.mentions(word))
}

/// An editor's swap file or backup.
fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~')
}
