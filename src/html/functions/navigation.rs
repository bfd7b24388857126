//! Going from page to page.

use std::iter;
use std::time::Duration;

use super::{DEFAULT_WAIT, browser, count, document, duration, selector};
use crate::fql::value::Items;
use crate::fql::{Call, Family, Host, Result, Value};
use crate::html::address;
use crate::html::browser::{Action, Condition, Gesture, Mouse};
use crate::html::dom::{Field, Nodes, Selector};
use crate::html::values::{self, Node, OnMiss};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Navigation", functions: &[
    function!("NAVIGATE", "page, url, timeout?", navigate, "Loads a URL in the page."),
    function!("NAVIGATE_BACK", "page, steps?, timeout?", |call| traverse(call, -1),
        "Goes back; false at the start of the history."),
    function!("NAVIGATE_FORWARD", "page, steps?, timeout?", |call| traverse(call, 1),
        "Goes forward; false at the end of the history."),
    function!("PAGINATION", "page, selector", pagination,
        "Yields 0, 1, 2 and so on, clicking the match before each but the first, until it is gone or disabled."),
]};

/// What a page gets for showing what it has fetched.
const TIME_TO_DRAW: Duration = Duration::from_millis(250);

fn timeout(call: &Call<'_>) -> Result<Duration> {
    Ok(call.optional(2, duration)?.unwrap_or(DEFAULT_WAIT))
}

fn navigate(call: &Call<'_>) -> Result<Value> {
    let (browser, url, timeout) = (browser(call)?, call.string(1)?, timeout(call)?);
    let step = format!("{} {}", call.name, address::display(url));
    values::as_step(browser, step, || browser.navigate(url, timeout)).map(|()| true.into())
}

fn traverse(call: &Call<'_>, direction: i64) -> Result<Value> {
    let (browser, timeout) = (browser(call)?, timeout(call)?);
    let steps = direction * count(call, 1)?.max(1);
    values::as_step(browser, call.name.into(), || browser.traverse(steps, timeout)).map(Value::from)
}

fn pagination(call: &Call<'_>) -> Result<Value> {
    browser(call)?;
    Ok(Value::host(Pagination { page: document(call)?.clone(), next: selector(call, 1)? }))
}

#[derive(Clone)]
struct Pagination {
    page: Node,
    next: Selector,
}

impl Pagination {
    fn turn(&self) -> Result<bool> {
        let browser = self.page.browser("PAGINATION")?;
        let next = Nodes::First(self.page.id, &self.next);
        let is_usable = || {
            let found = self.page.read_all(next, Field::IsUsable)?;
            Result::<_>::Ok(found.first().map(Value::is_truthy))
        };
        // A page may disable its button, or leave it out, only while it fetches the next items.
        if is_usable()? != Some(true) {
            if browser.wait_for_fetches(browser.pace().timeout)? {
                browser.wait(next, &Condition::Changed(Field::IsUsable), TIME_TO_DRAW)?;
            }
            if is_usable()? != Some(true) {
                return Ok(false);
            }
        }
        let click = Action::Mouse(Mouse::new(Gesture::Click));
        Ok(self.page.act("PAGINATION", Some(&self.next), &click, OnMiss::Answer)?.is_some())
    }
}

impl Host for Pagination {
    fn type_name(&self) -> &'static str {
        "Pagination"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.next.text().into())
    }

    fn iterate(&self) -> Result<Items> {
        let pagination = self.clone();
        let turns = iter::once(Ok(true)).chain(iter::repeat_with(move || pagination.turn()));
        let turns = turns.take_while(|turned| !matches!(turned, Ok(false))).enumerate();
        Ok(Box::new(turns.map(|(index, turned)| turned.map(|_| (index.into(), index.into())))))
    }
}
