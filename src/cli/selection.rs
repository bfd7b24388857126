//! From locations and selection flags to the tests of `lab run` and `lab check`.

use std::path::PathBuf;
use std::time::Duration;

use super::{Arguments, Status, budget, flags, policy, print, serve};
use crate::error::{Error, Result};
use crate::limits::{self, Budget};
use crate::report::render;
use crate::runner::Selection;
use crate::source::{self, Source};
use crate::{net, secrets};

/// A clone or a large folder may take longer than one test is allowed to.
const MIN_LISTING_TIME: Duration = Duration::from_secs(300);

pub struct Tests<'a> {
    locations: Vec<&'a str>,
    selection: Selection,
    policy: net::Policy,
    budget: Budget,
}

impl<'a> Tests<'a> {
    pub fn named_by(arguments: &'a Arguments) -> Result<Self> {
        let mut locations = arguments.list(&flags::FILES);
        // Whatever the command line names replaces the variable.
        if !arguments.positional.is_empty() && !arguments.is_typed(&flags::FILES) {
            locations.clear();
        }
        locations.extend(arguments.positional.iter().map(String::as_str));
        if locations.is_empty() {
            return Err(Error::usage("no tests given: name a file, folder, glob or URL"));
        }
        let mut not_tests = serve::mock_files(arguments)?;
        not_tests.extend(arguments.list(&flags::PARAM_FILE).into_iter().map(PathBuf::from));
        let (include, exclude) = (arguments.list(&flags::INCLUDE), arguments.list(&flags::EXCLUDE));
        let selection =
            Selection::new(&include, &exclude, arguments.text(&flags::SHARD), &not_tests)?;
        let budget = budget(arguments);
        Ok(Self { locations, selection, policy: policy::http(arguments)?, budget })
    }

    pub fn find(&self) -> Result<Vec<Box<dyn Source>>> {
        let Budget { timeout, memory } = self.budget;
        let budget = Budget { timeout: timeout.max(MIN_LISTING_TIME), memory };
        let list = |location: &&str| {
            net::with_silence_limit(timeout, || budget.run(|| source::list(location, &self.policy)))
        };
        let mut files = Vec::new();
        for location in &self.locations {
            let found = list(location);
            if found.is_empty() {
                let name = net::without_credentials(location);
                return Err(Error::script(format_args!("no tests found in {name}"))
                    .note("a test ends in .fql, .yaml or .yml"));
            }
            files.extend(found);
        }
        self.selection.apply(files)
    }

    pub fn print(&self) -> Result<Status> {
        let (mut names, mut errors) = (String::new(), Vec::new());
        for file in self.find()? {
            let mut name = file.name().to_owned();
            secrets::mask_name(&mut name);
            if file.is_unlisted() {
                errors.extend(file.read().err().map(|error| format!("{name}: {error}")));
            } else {
                names.extend([&render::printable(&name), "\n"]);
            }
        }
        print(&names)?;
        errors.extend(limits::check_exactly().err().map(|halt| halt.to_string()));
        if errors.is_empty() { Ok(Status::Success) } else { Err(Error::script(errors.join("\n"))) }
    }
}
