//! `lab.yaml`: any flag by its long name, parameters, shared code, and environments over those.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::{self, Flag, FlagKind};
use super::given::{Given, Origin, Setting};
use super::{Command, values};
use crate::case::{Case, Files, Phase, Step, params, read_replay, suite};
use crate::data::Data;
use crate::data::yaml::{Document, Node, Section};
use crate::error::{Error, Result};
use crate::net::Policy;
use crate::plan::PROJECT_FILE;
use crate::serve::{Entry, ServerKind};
use crate::session::ProjectCode;
use crate::source::{self, Source};
use crate::text;

const ENVIRONMENTS: &str = "environments";
/// The keys of the file and of an environment that are not flags.
const OWN_KEYS: [&str; 4] = ["params", "import", "setup", "cleanup"];

pub struct Project {
    pub path: PathBuf,
    source: Arc<dyn Source>,
    document: Document,
    environment: Option<String>,
}

/// The file that `--config` names, or the one in the working folder, or the nearest one above it
/// inside the same git work tree.
pub(super) fn find(given: &Given) -> Option<PathBuf> {
    let named = given.path(&flags::CONFIG);
    let is_named_more_strongly =
        named.is_some() && given.origin(&flags::CONFIG) > given.origin(&flags::NO_CONFIG);
    if given.switch(&flags::NO_CONFIG) && !is_named_more_strongly {
        return None;
    }
    // A broken link is found too, so that it is reported.
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if named.is_some() || exists(Path::new(PROJECT_FILE)) {
        return named.or_else(|| Some(PROJECT_FILE.into()));
    }
    let (mut folder, mut nearest) = (PathBuf::new(), None);
    for _ in env::current_dir().ok()?.ancestors() {
        if nearest.is_none() && !folder.as_os_str().is_empty() {
            nearest = Some(folder.join(PROJECT_FILE)).filter(|path| exists(path));
        }
        if exists(&folder.join(".git")) {
            return nearest;
        }
        folder.push("..");
    }
    None
}

impl Project {
    /// Adds its flags to `given`, as far as `command` takes them.
    pub(super) fn read(path: &Path, command: Command, given: &mut Given) -> Result<Self> {
        let source: Arc<dyn Source> = source::local(path.to_owned()).into();
        let unreadable =
            |error| Error::usage(format_args!("cannot read {}: {error}", source.name()));
        let document = Document::parse(source.name(), source.read().map_err(unreadable)?)?;
        let mut project = Self { path: path.to_owned(), source, document, environment: None };
        given.project_folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let mut mistakes = Vec::new();
        project.add_settings(command, given, &mut mistakes);
        match mistakes.into_iter().next() {
            Some(first) => Err(first.context("invalid project")),
            None => Ok(project),
        }
    }

    fn add_settings(&mut self, command: Command, given: &mut Given, mistakes: &mut Vec<Error>) {
        let root = self.document.root();
        let add = |given: &mut Given, settings: Vec<Setting>| {
            // `lab serve` serves the folders of `lab run`.
            let takes = |flag: &Flag| {
                flags::flags_of(command).any(|own| own == flag)
                    || command == Command::Serve && *flag == flags::SERVE
            };
            settings.into_iter().filter(|it| takes(it.flag)).for_each(|it| given.add(it));
        };
        add(given, self.settings(root, Origin::Project, mistakes));

        let environments = root.get(ENVIRONMENTS).filter(|node| !node.data.is_null());
        if let Some(node) = environments.filter(|node| !node.data.is_object()) {
            return mistakes.push(node.must_be("a mapping of names to settings"));
        }
        let chosen = given.text(&flags::ENV).to_owned();
        let environments = Vec::from_iter(environments.into_iter().flat_map(Node::entries));
        for &(name, node) in &environments {
            let settings = self.settings(node, Origin::Environment, mistakes);
            if name == chosen {
                add(given, settings);
                self.environment = Some(chosen.clone());
            }
        }
        if let Some(value) = given.last(&flags::ENV)
            && self.environment.is_none()
            && !chosen.is_empty()
        {
            let names: Vec<_> = environments.iter().map(|&(name, _)| name).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let error = value.invalid(format_args!(
                "no environment is named {chosen:?}; {} has {known}",
                self.source.name()
            ));
            mistakes.push(error.suggest(text::nearest(&chosen, names)));
        }
    }

    /// Checks the file's top level or one environment, and gives those of its flags that are right.
    fn settings(&self, node: Node<'_>, origin: Origin, mistakes: &mut Vec<Error>) -> Vec<Setting> {
        if !node.data.is_object() && !node.data.is_null() {
            mistakes.push(node.error("expected a mapping of settings, such as `files: [tests]`"));
        }
        let mut settings = Vec::new();
        for (key, value) in node.entries() {
            match settings_of_key(origin, key, value) {
                Ok(own) => settings.extend(own),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        mistakes.extend(params::read(Section(node)).err());
        for phase in [Phase::Setup, Phase::Cleanup] {
            if let Some(step) = Section(node).filled(phase.key()) {
                mistakes.extend(Step::read(phase, step, self.source.name()).err());
            }
        }
        settings
    }

    /// The top level, then the chosen environment.
    pub(super) fn sections(&self) -> impl DoubleEndedIterator<Item = (Origin, Section<'_>)> {
        let root = self.document.root();
        let environment =
            self.environment.as_ref().and_then(|name| root.get(ENVIRONMENTS)?.get(name));
        [(Origin::Project, Section(root))]
            .into_iter()
            .chain(environment.map(|it| (Origin::Environment, Section(it))))
    }

    /// The environment's value for a key that is not a flag, or else the top level's.
    fn get(&self, key: &str) -> Option<Node<'_>> {
        self.sections()
            .rev()
            .find_map(|(_, section)| section.get(key))
            .filter(|node| !node.data.is_null())
    }

    /// Reads its imports into `files`, and gives them with its `setup` and `cleanup`.
    pub fn code(&self, files: &mut Files, policy: &Policy) -> Result<ProjectCode> {
        let source: Arc<dyn Source> = source::Lister::new(policy).local(self.path.clone()).into();
        let mut imports = Vec::new();
        if let Some(list) = self.get("import") {
            files.add_imports(&*source, list, &mut imports, &mut Vec::new())?;
        }
        let step = |phase: Phase| -> Result<Option<Arc<Case>>> {
            let Some(node) = self.get(phase.key()) else { return Ok(None) };
            let step = Step::read(phase, node, source.name())?;
            step.script(&*source)?;
            Ok(Some(Case::of_single_step(Arc::clone(&source), step, &imports).into()))
        };
        let (setup, cleanup) = (step(Phase::Setup)?, step(Phase::Cleanup)?);
        Ok(ProjectCode { imports, setup, cleanup })
    }

    /// The files of its imports, `setup` and `cleanup`, whether they can be read or not.
    pub fn code_files(&self) -> Vec<PathBuf> {
        self.local_files(code_references(|key| self.get(key)))
    }

    fn local_files(&self, names: Vec<Node<'_>>) -> Vec<PathBuf> {
        names.into_iter().filter_map(|node| self.source.resolve_local(node.text().ok()?)).collect()
    }

    /// The files that it names as something other than tests, in any environment.
    pub(super) fn support_files(&self) -> Vec<PathBuf> {
        let root = self.document.root();
        let environments =
            root.get(ENVIRONMENTS).into_iter().flat_map(Node::entries).map(|(_, node)| node);
        let (mut names, mut mocks) = (Vec::new(), Vec::new());
        for section in [root].into_iter().chain(environments) {
            names.extend(code_references(|key| section.get(key)));
            mocks.extend(section.get(flags::MOCK.name).into_iter().flat_map(Node::one_or_many));
            names.extend(
                section.get(flags::PARAM_FILE.name).into_iter().flat_map(Node::one_or_many),
            );
        }
        let mut files = self.local_files(names);
        let mocks = mocks
            .into_iter()
            .filter_map(|node| Entry::parse(ServerKind::Mock, node.text().ok()?).ok());
        files.extend(mocks.filter_map(|mock| self.source.resolve_local(mock.path.to_str()?)));
        files
    }
}

fn code_references<'a>(get: impl Fn(&str) -> Option<Node<'a>>) -> Vec<Node<'a>> {
    let steps = ["setup", "cleanup"].into_iter().filter_map(|key| get(key)?.get("ref"));
    steps.chain(get("import").into_iter().flat_map(Node::one_or_many)).collect()
}

/// Nothing for a key that is known and is no flag.
fn settings_of_key(origin: Origin, key: &str, value: Node<'_>) -> Result<Vec<Setting>> {
    let is_top = origin == Origin::Project;
    let allowed = || flags::keys_of_project(is_top);
    let own_keys = || OWN_KEYS.into_iter().chain(is_top.then_some(ENVIRONMENTS));
    match allowed().find(|flag| flag.name == key) {
        _ if own_keys().any(|own| own == key) => Ok(Vec::new()),
        // Every `lab run` would exit 0 with no test run.
        None if key == flags::LIST.name => Err(value.error("`list` is for the command line alone")),
        Some(flag) if *flag == flags::REPLAY => replay(origin, value),
        Some(flag) => Ok(vec![setting(flag, origin, value)?]),
        None => {
            let nearest = text::nearest(key, allowed().map(|flag| flag.name).chain(own_keys()));
            if suite::is_marked_as_own(key) || nearest.is_none() && value.holds_anchor() {
                return Ok(Vec::new());
            }
            let error = value.error(format_args!("unknown key `{}`", value.path()));
            let own_keys = Vec::from_iter(own_keys()).join(", ");
            Err(error
                .suggest(nearest)
                .note(format!("the keys are the long names of flags, and {own_keys}")))
        }
    }
}

/// `replay` is written as in a suite, and sets two flags.
fn replay(origin: Origin, node: Node<'_>) -> Result<Vec<Setting>> {
    let (file, ignored) = read_replay(node)?.map(|it| (it.file, it.ignored)).unwrap_or_default();
    let setting = |flag, texts: Vec<String>| {
        let values = texts.into_iter().map(|text| (text, Some(node.position()))).collect();
        Setting { flag, origin, values }
    };
    let mut settings = vec![setting(&flags::REPLAY, vec![file])];
    if !ignored.is_empty() {
        settings.push(setting(&flags::REPLAY_IGNORE, ignored));
    }
    Ok(settings)
}

/// A list holds one entry an item. `name:JSON` entries and a JSON object may be a mapping.
fn setting(flag: &'static Flag, origin: Origin, node: Node<'_>) -> Result<Setting> {
    let mut values = Vec::new();
    let mut add = |node: Node<'_>, text: String| {
        values::check(flag, &text)
            .map_err(|error| node.error(format_args!("`{}`: {error}", node.path())))?;
        values.push((text, Some(node.position())));
        Ok::<_, Error>(())
    };
    match (node.data, flag.kind) {
        (Data::Null, kind) if kind.is_repeatable() => {}
        (Data::Array(_), kind) if kind.is_repeatable() => {
            node.items().try_for_each(|item| add(item, item.filled_text()?.to_owned()))?;
        }
        (Data::Object(_), FlagKind::Pairs) => {
            node.entries()
                .try_for_each(|(name, value)| add(value, format!("{name}:{}", value.data)))?;
        }
        (Data::Object(_), FlagKind::Json) => add(node, node.data.to_string())?,
        (Data::Array(_) | Data::Object(_), kind) => {
            return Err(node.must_be(if kind.is_repeatable() {
                "a list of values"
            } else {
                "one value"
            }));
        }
        (Data::Null, _) => return Err(node.must_be("filled in")),
        (_, kind) => values::split(node.text()?, kind)
            .into_iter()
            .try_for_each(|entry| add(node, entry.to_owned()))?,
    }
    Ok(Setting { flag, origin, values })
}
