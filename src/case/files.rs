//! The imports and rows that suites name. A thread that loads suites reads each file once, however
//! many of its suites name it.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::rows::{self, Rows};
use crate::data::yaml::Node;
use crate::error::{Error, Result};
use crate::fql::ImportedFile;
use crate::source::Source;

#[derive(Clone, Default)]
pub struct Files {
    imports: HashMap<PathBuf, Arc<ImportedFile>>,
    rows: HashMap<PathBuf, Arc<Rows>>,
    /// The [`identity`] of every file that was asked for, even in vain. None of them is a test.
    pub named: HashSet<PathBuf>,
}

/// The same for every way to name one file.
pub fn identity(source: &dyn Source) -> PathBuf {
    match source.local_path() {
        Some(path) => path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        None => source.name().into(),
    }
}

impl Files {
    /// Adds to `imports` those of the files in `list` that it lacks, and to `used` their identities.
    pub fn add_imports(
        &mut self,
        suite: &dyn Source,
        list: Node<'_>,
        imports: &mut Vec<Arc<ImportedFile>>,
        used: &mut Vec<PathBuf>,
    ) -> Result<()> {
        for node in list.one_or_many() {
            let (source, key) = self.find(suite, node)?;
            used.push(key.clone());
            let file = match self.imports.get(&key) {
                Some(known) => Arc::clone(known),
                None => {
                    let text = source.read().map_err(|error| unreadable(node, error))?;
                    Arc::new(ImportedFile { name: source.name().to_owned(), text })
                }
            };
            self.imports.insert(key, Arc::clone(&file));
            if !imports.iter().any(|known| Arc::ptr_eq(known, &file)) {
                imports.push(file);
            }
        }
        Ok(())
    }

    /// The rows of an `each`, which is a list or the name of a file.
    pub fn rows(
        &mut self,
        suite: &dyn Source,
        node: Node<'_>,
        used: &mut Vec<PathBuf>,
    ) -> Result<Arc<Rows>> {
        let rows = if node.data.is_array() {
            let mut rows = Rows::default();
            node.items().for_each(|item| rows.push(item.data));
            Arc::new(rows)
        } else if node.data.is_string() {
            let (source, key) = self.find(suite, node)?;
            used.push(key.clone());
            let rows = match self.rows.get(&key) {
                Some(known) => Arc::clone(known),
                None => rows::read(&*source).map_err(|error| unreadable(node, error))?.into(),
            };
            self.rows.insert(key, Arc::clone(&rows));
            rows
        } else {
            return Err(node.must_be("a list of rows, or the name of a CSV, JSON or YAML file"));
        };
        if rows.rows.is_empty() {
            return Err(node.error(format_args!("`{}` has no rows", node.path())));
        }
        Ok(rows)
    }

    /// Notes the local files that the suite at `root` names, whatever else is wrong with it.
    pub fn note_named(&mut self, suite: &dyn Source, root: Node<'_>) {
        for section in [root].into_iter().chain(root.get("tests").into_iter().flat_map(Node::items))
        {
            let imports = section.get("import").into_iter().flat_map(Node::one_or_many);
            for node in imports.chain(section.get("each")) {
                if node.data.as_str().is_some_and(|name| suite.resolve_local(name).is_some()) {
                    let _ = self.find(suite, node);
                }
            }
        }
    }

    fn find(&mut self, suite: &dyn Source, node: Node<'_>) -> Result<(Box<dyn Source>, PathBuf)> {
        let source = suite.resolve(node.filled_text()?).map_err(|error| unreadable(node, error))?;
        let key = identity(&*source);
        if key == identity(suite) {
            return Err(node.error(format_args!("`{}` names this file itself", node.path())));
        }
        self.named.insert(key.clone());
        Ok((source, key))
    }
}

/// An error with no place in the file itself stands at the key that names the file.
fn unreadable(node: Node<'_>, error: Error) -> Error {
    let error = error.context(format_args!("cannot read {}", node.text().unwrap_or_default()));
    if error.place.is_some() { error } else { error.in_place(node.position().place()) }
}
