//! `T::SCREENSHOT`: comparing a page with a picture that is kept beside the suite.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::root;
use crate::error::ErrorKind;
use crate::fql::{Call, Error, Family, Function, Keys, Purpose, Resource, Result, Value};
use crate::html::page::{Page, Subject};
use crate::html::picture::Shot;
use crate::html::values::NodeKind;
use crate::journal::{self, Artifacts};
use crate::sandbox::SuiteFiles;
use crate::{duration, limits};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Pictures", functions: &[
    Function::new(&["T::SCREENSHOT"], "root, name, options?", screenshot,
        "Holds if the page or element looks like the PNG file beside the suite.")
        .purpose(Purpose::Assertion).with_options(2, &KEYS).only_in_lab(),
]};

const KEYS: Keys = Keys::new(&["tolerance", "fullPage"]);
const PAUSE: Duration = Duration::from_millis(50);
const ACTUAL: &str = ".actual.png";
const DIFFERENCE: &str = ".diff.png";

fn screenshot(call: &Call<'_>) -> Result<Value> {
    let outcome = check(call);
    journal::count_assertion(outcome.is_ok());
    outcome.map(|()| true.into())
}

fn check(call: &Call<'_>) -> Result<()> {
    let (root, name, options) = (root(call)?, call.string(1)?, call.options(2, &KEYS)?);
    let lower = name.to_ascii_lowercase();
    if !lower.ends_with(".png") || lower.ends_with(ACTUAL) || lower.ends_with(DIFFERENCE) {
        let reason = format_args!("must end in .png, and not in {ACTUAL} or {DIFFERENCE}");
        return Err(call.invalid(1, reason));
    }
    let expected = "the share of pixels that may differ, from 0 to below 1";
    let tolerance = options.get("tolerance", expected, |value| {
        value.as_number().filter(|share| (0.0..1.0).contains(share))
    })?;
    let subject = match (root.kind, options.boolean("fullPage")?.unwrap_or(false)) {
        (NodeKind::Element, true) => {
            return Err(call.invalid(2, "has `fullPage`, which needs a page"));
        }
        (NodeKind::Element, false) => Subject::Element(root.id),
        _ if root.dom.parent().is_some() => {
            return Err(call.invalid(0, "is a frame's document; give the <iframe> element"));
        }
        (_, true) => Subject::FullPage,
        (_, false) => Subject::Viewport,
    };
    let browser = root.browser(call.name)?;
    let files = call.context.slot::<Option<Rc<dyn SuiteFiles>>>().borrow().clone();
    let files = files.ok_or_else(|| Error::usage("T::SCREENSHOT needs a test's file"))?;

    let timeout = browser.pace().timeout;
    let camera = Camera { page: browser.page(), subject, timeout, end: Instant::now() + timeout };
    let mut png = if files.updates() { camera.take_unchanging()? } else { camera.take()? };
    loop {
        let shot = Shot::new(png, tolerance.unwrap_or(0.0));
        let mismatch = match files.check(name, &shot) {
            Err(error) if error.kind == ErrorKind::Script => error,
            outcome => return outcome,
        };
        let Some(changed) = camera.take_other_than(&shot.png)? else {
            let stem = name[..name.len() - ".png".len()].to_owned();
            let evidence = Evidence { files, stem, shot, pictures: RefCell::default() };
            call.context.close_later(Rc::new(evidence));
            let reason = mismatch.message.clone();
            return Err(mismatch.with_failed_check(reason));
        };
        png = changed;
    }
}

struct Camera<'a> {
    page: &'a dyn Page,
    subject: Subject,
    timeout: Duration,
    end: Instant,
}

impl Camera<'_> {
    fn take(&self) -> Result<Vec<u8>> {
        loop {
            match self.page.still_picture(self.subject)? {
                Some(png) => return Ok(png),
                None => self.pause("the element is not visible")?,
            }
        }
    }

    /// A picture that is the same twice in a row.
    fn take_unchanging(&self) -> Result<Vec<u8>> {
        let mut earlier = self.take()?;
        limits::sleep(PAUSE)?;
        loop {
            let png = self.take()?;
            if png == earlier {
                return Ok(png);
            }
            earlier = png;
            self.pause("the page keeps changing, so no picture was written")?;
        }
    }

    /// Nothing if the time is up before the page changes.
    fn take_other_than(&self, earlier: &[u8]) -> Result<Option<Vec<u8>>> {
        while Instant::now() < self.end {
            limits::sleep(PAUSE)?;
            let png = self.take()?;
            if png != earlier {
                return Ok(Some(png));
            }
        }
        Ok(None)
    }

    /// Fails for this reason once the time is up.
    fn pause(&self, reason: &str) -> Result<()> {
        if Instant::now() < self.end {
            return Ok(limits::sleep(PAUSE)?);
        }
        let timeout = duration::display(self.timeout);
        Err(Error::assertion(format_args!("T::SCREENSHOT waited {timeout}: {reason}")))
    }
}

/// The pictures that explain a mismatch. They are saved only if the attempt fails.
struct Evidence {
    files: Rc<dyn SuiteFiles>,
    /// The expected picture's name without `.png`.
    stem: String,
    shot: Shot,
    /// The name and content of each.
    pictures: RefCell<Vec<(String, Vec<u8>)>>,
}

impl Resource for Evidence {
    fn review(&self, outcome: Result<()>) -> Result<()> {
        let Err(mut error) = outcome else { return Ok(()) };
        let mut pictures = vec![("the page", ACTUAL, self.shot.png.clone())];
        if let Ok(Some(png)) = self.shot.difference() {
            pictures.push(("the difference", DIFFERENCE, png));
        }
        for (what, ending, png) in pictures {
            let name = format!("{}{ending}", self.stem);
            error = error.note(match self.files.write_evidence(&name, &self.shot, &png) {
                Ok(file) => format!("{what} is saved as {file}"),
                Err(cause) => format!("{name} is saved only by --artifacts: {cause}"),
            });
            self.pictures.borrow_mut().push((name, png));
        }
        Err(error)
    }

    fn close(&self, artifacts: Option<&Artifacts>) -> Result<()> {
        let Some(artifacts) = artifacts else { return Ok(()) };
        for (name, png) in self.pictures.take() {
            let name = Path::new(&name).file_name().unwrap_or_default().to_string_lossy();
            artifacts.save(&name, &|| Ok(png.clone()));
        }
        Ok(())
    }
}
