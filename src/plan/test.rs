//! One test of a plan, and its id: `FILE`, or `FILE::NAME` where a file has several.

use std::sync::Arc;

use foldhash::HashSet;

use crate::case::suite::{self, WrittenTest};
use crate::case::{Case, Row};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::text;

pub const ID_SEPARATOR: &str = "::";

#[derive(Clone)]
pub struct Test {
    /// The part of the id after the file, if there is one.
    id_name: Option<Box<str>>,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    /// A `.fql` file, not read yet.
    Script(Arc<dyn Source>),
    Case(Arc<Case>, Option<Row>),
    /// A suite that cannot be read, and why.
    Broken(Arc<dyn Source>, Error),
}

impl Test {
    pub fn of_script(source: &Arc<dyn Source>) -> Self {
        Self { id_name: None, body: Body::Script(Arc::clone(source)) }
    }

    pub fn broken(source: &Arc<dyn Source>, error: Error) -> Self {
        Self { id_name: None, body: Body::Broken(Arc::clone(source), error) }
    }

    pub fn of_case(case: Arc<Case>, id_name: Option<&str>) -> Self {
        Self { id_name: id_name.map(Into::into), body: Body::Case(case, None) }
    }

    pub fn source(&self) -> &dyn Source {
        match &self.body {
            Body::Script(source) | Body::Broken(source, _) => &**source,
            Body::Case(case, _) => &*case.source,
        }
    }

    pub fn case(&self) -> Option<&Case> {
        match &self.body {
            Body::Case(case, _) => Some(case),
            _ => None,
        }
    }

    pub fn id(&self) -> String {
        match &self.id_name {
            Some(name) => [self.source().name(), ID_SEPARATOR, name].concat(),
            None => self.source().name().to_owned(),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.id_name.as_deref().or_else(|| self.case()?.name.as_deref())
    }

    /// Whether it fails for a reason that no selection may hide, since its tests are not known.
    pub fn is_broken(&self) -> bool {
        matches!(self.body, Body::Broken(..)) || self.source().is_unlisted()
    }

    pub fn skip(&self) -> Option<&str> {
        self.case()?.skip.as_deref()
    }

    pub fn lock(&self) -> Option<&str> {
        self.case()?.lock.as_deref()
    }

    pub fn tags(&self) -> &[String] {
        self.case().map_or(&[], |case| &case.tags)
    }
}

/// One test for each written one, or for each of its rows.
pub fn of_suite(written: Vec<WrittenTest>) -> Result<Vec<Test>> {
    if let [WrittenTest { case, rows: None, .. }] = &written[..] {
        return Ok(vec![Test::of_case(Arc::clone(case), None)]);
    }
    let (mut tests, mut owners) = (Vec::new(), Vec::new());
    for (index, WrittenTest { case, rows, .. }) in written.iter().enumerate() {
        let name = match &case.name {
            Some(name) => name.clone(),
            None if written.len() > 1 => format!("test {}", index + 1),
            None => String::new(),
        };
        let test = |name: &str, row: Option<&Row>| Test {
            // An id is typed on a command line, and is one line of `--list`.
            id_name: Some(text::one_line(name).into()),
            body: Body::Case(Arc::clone(case), row.cloned()),
        };
        match rows {
            None => tests.push(test(&name, None)),
            Some(rows) => tests.extend(
                rows.rows
                    .iter()
                    .zip(1..)
                    .map(|(row, number)| test(&row.name(&name, number), Some(row))),
            ),
        }
        owners.resize(tests.len(), index);
    }
    let mut names = HashSet::default();
    match tests.iter().position(|test| !names.insert(&test.id_name)) {
        Some(second) => Err(repeated_name(&tests[second], &written[owners[second]])),
        None => Ok(tests),
    }
}

fn repeated_name(test: &Test, written: &WrittenTest) -> Error {
    let error =
        Error::usage(format_args!("two tests are named {:?}", test.name().unwrap_or_default()));
    let error = suite::invalid(error).in_place(written.position.place());
    match written.rows {
        Some(_) => error.note(
            "put a column in the name that differs in every row, or none to have the rows numbered",
        ),
        None => error,
    }
}
