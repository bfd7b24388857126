//! The pages of one attempt: letting go of those it is done with, and saving the rest if it fails.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::Duration;

use serde_json::json;

use super::frame::Frame;
use super::tab::Tab;
use crate::fql::{Context, Error, Resource, Result};
use crate::journal::{self, Entry};
use crate::limits::{self, Budget};

/// How many pages that the script can no longer reach stay open, in case one explains a failure.
const KEPT_UNREACHABLE: usize = 2;
/// For each file. The attempt's own time may be used up, and its page may hang.
const SAVE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct OpenPages {
    /// Each with its number among the pages of the attempt.
    tabs: RefCell<Vec<(usize, Rc<Tab>)>>,
    opened: Cell<usize>,
}

thread_local! {
    /// The attempt's context owns it.
    static CURRENT: RefCell<Weak<OpenPages>> = RefCell::default();
}

pub fn add(tab: &Rc<Tab>, context: &Context<'_>) {
    let pages = CURRENT.with_borrow(Weak::upgrade).unwrap_or_else(|| {
        let pages = Rc::<OpenPages>::default();
        CURRENT.set(Rc::downgrade(&pages));
        context.close_later(Rc::clone(&pages) as _);
        pages
    });
    pages.opened.update(|count| count + 1);
    let mut tabs = pages.tabs.borrow_mut();
    let is_unreachable = |(_, tab): &(usize, Rc<Tab>)| Rc::strong_count(tab) == 1;
    let surplus =
        tabs.iter().filter(|tab| is_unreachable(tab)).count().saturating_sub(KEPT_UNREACHABLE);
    tabs.extract_if(.., |tab| is_unreachable(tab)).take(surplus).for_each(drop);
    tabs.push((pages.opened.get(), Rc::clone(tab)));
}

impl Resource for OpenPages {
    fn close(&self, artifacts: Option<&Path>) -> Result<()> {
        for (number, tab) in self.tabs.take() {
            artifacts.inspect(|folder| save(&tab, folder, number));
            tab.close();
        }
        Ok(())
    }
}

/// What cannot be saved is noted. It must not hide the failure that it was to explain.
fn save(tab: &Rc<Tab>, folder: &Path, number: usize) {
    let save = |extension, content: &dyn Fn() -> Result<Vec<u8>>| {
        let path = folder.join(format!("page-{number}.{extension}"));
        let budget = Budget { timeout: SAVE_TIMEOUT, memory: limits::DEFAULT_MAX_MEMORY };
        let saved = budget.run(content).and_then(|content| {
            fs::create_dir_all(folder)
                .and_then(|()| fs::write(&path, content))
                .map_err(Error::runtime)
        });
        journal::record(match saved {
            Ok(()) => Entry::Artifact(path),
            Err(error) => Entry::Note(format!("{} was not saved: {error}", path.display())),
        });
    };
    // A script that never ends would keep the page from answering.
    let probe = tab.ask(&tab.session, "Runtime.evaluate", &json!({"expression": "0"}));
    let budget = Budget { timeout: Duration::from_secs(1), memory: limits::DEFAULT_MAX_MEMORY };
    if budget.run(|| tab.reply(probe, None)).is_err() {
        for method in ["Page.stopLoading", "Runtime.terminateExecution"] {
            tab.router.tell(&tab.session, method, &json!({}));
        }
    }
    // Reading the cookies gets them masked in the files.
    let _ = budget.run(|| tab.cookies());
    save("png", &|| tab.capture("Page.captureScreenshot", json!({"format": "png"})));
    save("html", &|| Ok(Frame::main(tab).call_now::<String>("source", json!([]))?.into()));
    save("log", &|| {
        Ok(tab
            .watch
            .state()
            .console
            .iter()
            .flat_map(|line| [line, "\n"])
            .collect::<String>()
            .into())
    });
}
