//! Reading a page's cookies and local storage, and giving them to a new page.
//!
//! Only a document of an origin reaches its storage. So a tab visits the origin at a path that a
//! route answers with an empty page, and no request leaves the browser.

use std::rc::Rc;
use std::time::Duration;

use serde_json::json;

use super::frame::{DOCUMENT_PATIENCE, Frame};
use super::protocol::{self, BROWSER, replies};
use super::routing::TabContext;
use super::tab::{self, Tab};
use crate::data::Data;
use crate::fql::Result;
use crate::html::dom::DOCUMENT;
use crate::html::route::{Route, Stub};
use crate::html::settings::Settings;
use crate::html::stored::{LocalStorage, StoredState};
use crate::net::Url;
use crate::sort;

const EMPTY_PAGE: &str = "/.lab-storage";
const READ: &str = "function () {
    const names = Array.from({ length: localStorage.length }, (_, index) => localStorage.key(index));
    return names.sort().map((name) => [name, localStorage.getItem(name)]);
}";
const WRITE: &str =
    "function (items) { for (const [name, value] of items) localStorage.setItem(name, value); }";

/// A tab needs it in order to visit an origin.
pub fn route() -> Result<Route> {
    let stub = Stub { status: 200, headers: Vec::new(), body: Vec::new() };
    Route::new(EMPTY_PAGE, Duration::ZERO, Some(stub))
}

pub fn write(page: &Frame, origins: &[LocalStorage]) -> Result<()> {
    for LocalStorage { origin, items } in origins {
        visit(page, origin)?;
        call(page, WRITE, &[json!(items)])?;
    }
    Ok(())
}

/// All cookies of the page's context, and the storage of each origin that it or a popup has shown.
pub fn read(page: &Frame) -> Result<StoredState> {
    let tab = &page.tab;
    page.follow_action_patiently()?;
    let context = tab.context();
    let current = origin_of(&page.look(|frame| frame.url.clone()))
        .filter(|_| !page.look(|frame| frame.is_unreachable));
    let mut visited = Vec::new();
    for watch in tab.watch.family() {
        let state = watch.state();
        let shown = state.navigations.iter().filter(|it| it.frame == state.target);
        visited.extend(shown.filter(|it| it.error.is_none()).filter_map(|it| origin_of(&it.url)));
    }
    sort::ascending(&mut visited);
    visited.dedup();

    let (mut origins, mut visitor) = (Vec::new(), None);
    for origin in visited {
        let reader = if Some(&origin) == current.as_ref() {
            page
        } else {
            let visitor = match &mut visitor {
                Some(visitor) => visitor,
                empty => empty.insert(open_visitor(tab, &context)?),
            };
            visit(visitor, &origin)?;
            visitor
        };
        let items: Vec<_> = protocol::read("localStorage", call(reader, READ, &[])?)?;
        if !items.is_empty() {
            origins.push(LocalStorage { origin, items });
        }
    }
    let all: replies::Cookies =
        tab.get(BROWSER, "Storage.getCookies", json!({"browserContextId": context}))?;
    // One with no name could not be set again.
    let cookies = tab::cookies(all).into_iter().filter(|cookie| !cookie.name.is_empty()).collect();
    Ok(StoredState { cookies, origins })
}

/// A second tab in the page's context, so that the page stays where it is.
fn open_visitor(tab: &Tab, context: &str) -> Result<Frame> {
    let watch = tab.router.open(TabContext::Existing(context), false);
    let settings = Settings { routes: vec![route()?], ..Settings::default() };
    let visitor = Tab::open(&tab.router, watch, &tab.client, None, settings, None)?;
    let bypass = ("Network.setBypassServiceWorker", json!({"bypass": true}));
    visitor.commands(&visitor.session, [bypass])?;
    Ok(Frame::main(&Rc::new(visitor)))
}

fn visit(page: &Frame, origin: &str) -> Result<()> {
    page.go_to(&format!("{origin}{EMPTY_PAGE}"), DOCUMENT_PATIENCE)
}

fn call(page: &Frame, function: &str, arguments: &[Data]) -> Result<Data> {
    let document = page.isolated_handle(DOCUMENT)?;
    let mut params = document.call(function, arguments);
    params["returnByValue"] = true.into();
    Ok(page.call_function(&document.session, params)?.value)
}

fn origin_of(url: &str) -> Option<String> {
    Url::parse(url).ok().filter(Url::is_http).map(|url| url.origin())
}
