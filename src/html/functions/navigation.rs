//! Going from page to page.

use std::iter;
use std::time::Duration;

use super::{DEFAULT_WAIT, browser, count, document, duration, selector};
use crate::fql::value::Items;
use crate::fql::{Call, Family, Host, Result, Value};
use crate::html::browser::{Gesture, Mouse};
use crate::html::dom::{Nodes, Selector};
use crate::html::values::Node;

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Navigation", functions: &[
    function!("NAVIGATE", "page, url, timeout?", navigate, "Loads a URL in the page."),
    function!("NAVIGATE_BACK", "page, steps?, timeout?", |call| traverse(call, -1),
        "Goes back; false at the start of the history."),
    function!("NAVIGATE_FORWARD", "page, steps?, timeout?", |call| traverse(call, 1),
        "Goes forward; false at the end of the history."),
    function!("PAGINATION", "page, selector", pagination,
        "Yields 0, 1, 2 and so on, clicking the match before each but the first, while there is one."),
]};

fn timeout(call: &Call<'_>) -> Result<Duration> {
    Ok(call.optional(2, duration)?.unwrap_or(DEFAULT_WAIT))
}

fn navigate(call: &Call<'_>) -> Result<Value> {
    browser(call)?.navigate(call.string(1)?, timeout(call)?).map(|()| true.into())
}

fn traverse(call: &Call<'_>, direction: i64) -> Result<Value> {
    browser(call)?.traverse(direction * count(call, 1)?.max(1), timeout(call)?).map(Value::from)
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
        let link = Nodes::First(self.page.id, &self.next);
        let turned = browser.mouse(link, &Mouse::new(Gesture::Click))?;
        // Or the loop's body would read the old page a second time.
        browser.settle().map(|()| turned)
    }
}

impl Host for Pagination {
    fn type_name(&self) -> &'static str {
        "Pagination"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.next.text().clone().into())
    }

    fn iterate(&self) -> Result<Items> {
        let pagination = self.clone();
        let turns = iter::once(Ok(true)).chain(iter::repeat_with(move || pagination.turn()));
        let turns = turns.take_while(|turned| !matches!(turned, Ok(false))).enumerate();
        Ok(Box::new(turns.map(|(index, turned)| turned.map(|_| (index.into(), index.into())))))
    }
}
