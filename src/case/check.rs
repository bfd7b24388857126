//! What can be said about a test without running it.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Case, Expectation, Form, Phase, Row, Snapshots, Step};
use crate::error::{Error, Result};
use crate::fql::{self, ImportedFile};
use crate::runtime::Compiler;
use crate::verdict::script as rules;

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub struct Checker<'a> {
    compiler: Compiler,
    seen_imports: RefCell<HashSet<String>>,
    snapshots: &'a Snapshots,
    /// Whether to warn of what upstream Ferret lacks or evaluates differently.
    is_portable: bool,
}

impl<'a> Checker<'a> {
    pub fn new(snapshots: &'a Snapshots, is_portable: bool) -> Self {
        Self {
            compiler: Compiler::default(),
            seen_imports: RefCell::default(),
            snapshots,
            is_portable,
        }
    }

    /// Checks what is the same for every row.
    pub fn case(&self, case: &Case, row: Option<&Row>, findings: &mut Findings) -> Result<()> {
        case.observe_credentials();
        self.imports(&case.imports, findings)?;
        findings.warnings.extend(case.deprecation());
        let expectation = case.expectation.for_row(row);
        let mut needs_check = matches!(*expectation, Expectation::Success)
            && case.form != Form::Single
            && case.skip.is_none();
        for step in case.all_steps() {
            match self.step(case, step, &expectation, findings) {
                Ok(has_check) => needs_check &= !has_check,
                Err(error) => {
                    needs_check = false;
                    findings.errors.push(error);
                }
            }
        }
        if needs_check {
            let warning = Error::script("no assertion: nothing in this test checks a result");
            findings.warnings.push(warning.in_place(case.steps.last().and_then(Step::place)));
        }
        Ok(())
    }

    pub fn snapshot(&self, case: &Case, row: Option<&Row>) -> Result<()> {
        match &*case.expectation.for_row(row) {
            Expectation::Snapshot(snapshot, position) if case.skip.is_none() => {
                let read = snapshot.check_file(self.snapshots, &*case.source);
                read.map(drop).map_err(|error| error.in_place(position.place()))
            }
            _ => Ok(()),
        }
    }

    fn imports(&self, files: &[Arc<ImportedFile>], findings: &mut Findings) -> Result<()> {
        let imports = self.compiler.imports(files);
        let imports = imports.and_then(|all| all.unresolved.clone().map_or(Ok(all), Err));
        if imports.is_err() {
            findings.errors.extend(self.compiler.mistakes(files, None));
        }
        let imports = imports?;
        findings.errors.extend_from_slice(&imports.unknown_options);
        for file in
            files.iter().filter(|file| self.seen_imports.borrow_mut().insert(file.name.clone()))
        {
            let escapes = fql::undecoded_escapes(&file.text).into_iter();
            findings.warnings.extend(escapes.map(|warning| file.locate(warning)));
        }
        if self.is_portable {
            findings.warnings.extend(imports.differences());
        }
        Ok(())
    }

    /// Gives whether the step's script can fail the test on a wrong result.
    fn step(
        &self,
        case: &Case,
        step: &Step,
        expectation: &Expectation,
        findings: &mut Findings,
    ) -> Result<bool> {
        let script = step.script(&*case.source)?;
        let locate = |error| step.locate(&script, error);
        let unless_expected = |error: Error| match expectation {
            Expectation::Error { contains, .. } if step.phase == Phase::Query => {
                rules::of_expected_error(error, contains).map_err(locate)
            }
            _ => Err(locate(error)),
        };
        let program = match self.compiler.program(&script, case.imports_of(&script)) {
            Ok(program) => program,
            Err(first) => {
                let outcome = unless_expected(first);
                if outcome.is_err() {
                    for error in self.compiler.mistakes(case.imports_of(&script), Some(&script)) {
                        findings.errors.extend(unless_expected(error).err());
                    }
                }
                return outcome.map(|()| true);
            }
        };
        findings.errors.extend(case.check_columns(&program).err().map(locate));
        for error in program.unknown_options() {
            findings.errors.extend(unless_expected(error.clone()).err());
        }
        findings.warnings.extend(fql::undecoded_escapes(&script.text).into_iter().map(locate));
        if self.is_portable {
            findings.warnings.extend(program.differences().map(locate));
        }
        Ok(program.has_check())
    }
}
