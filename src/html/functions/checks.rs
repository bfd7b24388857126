//! Checks of a page. In a browser they look again whenever it changes, until they hold.

use std::time::{Duration, Instant};

use super::{document, root, selector};
use crate::fql::Purpose::Assertion;
use crate::fql::options::one_or_many;
use crate::fql::{Call, Error, Family, Function, Result, Value};
use crate::html::browser::Condition;
use crate::html::by::{self, ByKind};
use crate::html::dom::{Field, Nodes, Selector};
use crate::html::values::Node;
use crate::pattern::Glob;
use crate::secrets::MASK;
use crate::stdlib::assertion_error;
use crate::{duration, journal};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Page checks", functions: &[
    Function::new(&["T::TEXT"], "root, selector, text, message?", |call| counted(text(call, true)),
        "Waits until the match has that text, or the matches have those of a list.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::TEXT"], "root, selector, text, message?", |call| counted(text(call, false)),
        "Waits until something matches, and no match has that text.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::VALUE"], "root, selector, value, message?", |call| counted(value(call, true)),
        "Waits until the field has that value.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::VALUE"], "root, selector, value, message?", |call| counted(value(call, false)),
        "Waits until something matches, and no match has that value.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::COUNT"], "root, selector, count, message?", |call| counted(count(call, true)),
        "Waits until there are that many matches.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::COUNT"], "root, selector, count, message?", |call| counted(count(call, false)),
        "Waits until there is another number of matches.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::VISIBLE"], "root, selector?, message?", |call| counted(visible(call, true)),
        "Waits until a match is visible.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::VISIBLE"], "root, selector?, message?", |call| counted(visible(call, false)),
        "Waits until no match is visible.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::URL"], "page, glob, message?", |call| counted(url(call, true)),
        "Waits until the page's URL fits the glob.").purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::URL"], "page, glob, message?", |call| counted(url(call, false)),
        "Waits until the page's URL does not fit the glob.").purpose(Assertion).only_in_lab(),
]};

/// A web component's value can change unseen, so no wait for a change is longer than this.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

fn counted(outcome: Result<()>) -> Result<Value> {
    journal::count_assertion(outcome.is_ok());
    outcome.map(|()| true.into())
}

/// What a check reads: one field of each match, or of the root itself.
struct Check<'a> {
    call: &'a Call<'a>,
    root: &'a Node,
    selector: Option<Selector>,
    field: Field<'a>,
    /// The position of the script's own message.
    message: usize,
}

impl<'a> Check<'a> {
    /// For `root, selector, expected, message?`.
    fn of_matches(call: &'a Call<'a>, field: Field<'a>) -> Result<Self> {
        Ok(Self { call, root: root(call)?, selector: Some(selector(call, 1)?), field, message: 3 })
    }

    fn nodes(&self) -> Nodes<'_> {
        let id = self.root.id;
        self.selector.as_ref().map_or(Nodes::One(id), |selector| Nodes::All(id, selector))
    }

    /// Gives what it read last if that never held.
    fn until(&self, holds: impl Fn(&[Value]) -> Result<bool>) -> Result<Option<Vec<Value>>> {
        let mut end = None;
        loop {
            let found = self.root.read_all(self.nodes(), self.field)?;
            if holds(&found)? {
                return Ok(None);
            }
            let Some(browser) = self.root.dom.browser() else { return Ok(Some(found)) };
            let end = *end.get_or_insert_with(|| Instant::now() + browser.pace().timeout);
            let left = end.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(Some(found));
            }
            browser.wait(self.nodes(), &Condition::Changed(self.field), left.min(LONGEST_WAIT))?;
        }
    }

    /// `wanted` follows "expected SUBJECT to", and `actual` the word "but".
    fn failure(&self, is_wanted: bool, wanted: &str, actual: &str) -> Error {
        let subject = match (&self.selector, self.field) {
            (Some(selector), _) => selector.to_string(),
            (None, Field::IsShown) => "the element".into(),
            (None, _) => "the page".into(),
        };
        let not = if is_wanted { "" } else { "not " };
        let waited = self.root.dom.browser().map(|browser| {
            format!("{} waited {}: ", self.call.name, duration::display(browser.pace().timeout))
        });
        let waited = waited.unwrap_or_default();
        let detail = format!("{waited}expected {subject} {not}to {wanted}, but {actual}");
        assertion_error(self.call.value(self.message), &detail)
    }

    fn miss(&self, is_wanted: bool, wanted: &str) -> Error {
        let actual = format!("nothing matches on {}", self.root.location());
        self.root.with_nearest(self.failure(is_wanted, wanted, &actual), self.selector.as_ref())
    }

    /// For a check of one element. Of several matches, CSS and XPath mean the first.
    fn of_one(
        &self,
        is_wanted: bool,
        fits: impl Fn(&Value) -> bool,
        wanted: impl Fn() -> String,
        show: impl Fn(&Value) -> String,
    ) -> Result<()> {
        let is_ambiguous =
            |found: &[Value]| found.len() > 1 && matches!(self.selector, Some(Selector::By(_)));
        // An element without such a field, or none at all, is most likely a wrong selector.
        let holds = |found: &[Value]| match found.first() {
            Some(first) if is_wanted => Ok(fits(first) && !is_ambiguous(found)),
            Some(first) => Ok(!first.is_none() && !found.iter().any(&fits)),
            None => Ok(false),
        };
        let Some(found) = self.until(holds)? else { return Ok(()) };
        let Some(first) = found.first() else { return Err(self.miss(is_wanted, &wanted())) };
        if is_wanted && is_ambiguous(&found) {
            let error = self.failure(true, &wanted(), &format!("{} elements match", found.len()));
            return Err(self.root.with_matches(error, self.selector.as_ref()));
        }
        let actual = match (first, is_wanted) {
            (Value::None, _) => {
                let summaries = self.root.read_all(self.nodes(), Field::Summary(ByKind::Text))?;
                let element =
                    summaries.first().map(|it| it.member(&"element".into())).transpose()?;
                format!("{} is no form field", Value::from(element).to_text()?)
            }
            (_, true) => format!("it has {}", show(first)),
            (_, false) => "it has".into(),
        };
        Err(self.failure(is_wanted, &wanted(), &actual))
    }
}

/// A text, a number, or a list of them.
fn expected(call: &Call<'_>) -> Result<Vec<String>> {
    let text = |item: &Value| match item {
        Value::String(_) | Value::Int(_) | Value::Float(_) => Ok(item.to_text()?.to_string()),
        _ => Err(call.wrong_type(2, "a String, a number or an Array of them")),
    };
    match call.value(2) {
        Value::None => Err(call.wrong_type(2, "a String, a number or an Array of them")),
        value => one_or_many(value).iter().map(text).collect(),
    }
}

fn text(call: &Call<'_>, is_wanted: bool) -> Result<()> {
    let check = Check::of_matches(call, Field::Texts)?;
    let texts: Vec<_> = expected(call)?.iter().map(|text| by::normalize(text)).collect();
    let has =
        |ways: &Value, text: &str| one_or_many(ways).iter().any(|way| way.as_str() == Some(text));
    let first_way = |ways: &Value| Value::from(one_or_many(ways).first().cloned());
    let preview = call.value(2).preview();
    if !matches!(call.value(2), Value::Array(_)) {
        let wanted = || format!("have the text {preview}");
        return check.of_one(
            is_wanted,
            |ways| has(ways, &texts[0]),
            wanted,
            |ways| first_way(ways).preview(),
        );
    }
    let holds = |found: &[Value]| {
        let is_equal = found.len() == texts.len()
            && found.iter().zip(&texts).all(|(ways, text)| has(ways, text));
        Ok(if is_wanted { is_equal } else { !is_equal && !found.is_empty() })
    };
    let Some(found) = check.until(holds)? else { return Ok(()) };
    let wanted = format!("have the texts {preview}");
    if found.is_empty() {
        return Err(check.miss(is_wanted, &wanted));
    }
    let actual: Value = found.iter().map(first_way).collect();
    Err(check.failure(is_wanted, &wanted, &format!("the matches have {}", actual.preview())))
}

fn value(call: &Call<'_>, is_wanted: bool) -> Result<()> {
    let (check, values) = (Check::of_matches(call, Field::Value)?, expected(call)?);
    let fits = |actual: &Value| {
        let texts = one_or_many(actual).into_iter().map(|item| item.to_text().unwrap_or_default());
        !actual.is_none() && texts.eq(values.iter().map(String::as_str))
    };
    let show = |value: &Value| {
        let types =
            check.root.read_all(check.nodes(), Field::Attribute("type")).unwrap_or_default();
        let is_password =
            |kind: &Value| kind.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("password"));
        if types.iter().any(is_password) { MASK.into() } else { value.preview() }
    };
    check.of_one(is_wanted, fits, || format!("have the value {}", show(call.value(2))), show)
}

fn count(call: &Call<'_>, is_wanted: bool) -> Result<()> {
    // Any field will do that every node has.
    let check = Check::of_matches(call, Field::Property("nodeType"))?;
    let count =
        usize::try_from(call.int(2)?).map_err(|_| call.invalid(2, "must be a count from 0"))?;
    let Some(found) = check.until(|found| Ok((found.len() == count) == is_wanted))? else {
        return Ok(());
    };
    let wanted = format!("match {count} element{}", if count == 1 { "" } else { "s" });
    if found.is_empty() {
        return Err(check.miss(is_wanted, &wanted));
    }
    let error = check.failure(is_wanted, &wanted, &format!("it matches {}", found.len()));
    Err(check.root.with_matches(error, check.selector.as_ref()))
}

fn visible(call: &Call<'_>, is_wanted: bool) -> Result<()> {
    let selector = call.optional(1, selector)?;
    let check = Check { call, root: root(call)?, selector, field: Field::IsShown, message: 2 };
    match check.until(|found| Ok(found.iter().any(Value::is_truthy) == is_wanted))? {
        None => Ok(()),
        Some(found) if found.is_empty() => Err(check.miss(is_wanted, "be visible")),
        Some(_) => Err(check.failure(
            is_wanted,
            "be visible",
            if is_wanted { "it is hidden" } else { "it is" },
        )),
    }
}

fn url(call: &Call<'_>, is_wanted: bool) -> Result<()> {
    let check = Check {
        call,
        root: document(call)?,
        selector: None,
        field: Field::Property("URL"),
        message: 2,
    };
    let pattern = call.string(1)?;
    let glob = Glob::new(pattern)
        .map_err(|reason| call.invalid(1, format_args!("is no glob ({reason})")))?;
    // A URL such as `/?ids[]=1` is not the glob that it looks like.
    let fits = |url: &Value| {
        let url = url.to_text()?;
        Result::<_>::Ok(url == pattern || glob.try_matches(&url)?)
    };
    if check.until(|found| Ok(found.first().map(fits).transpose()? == Some(is_wanted)))?.is_none() {
        return Ok(());
    }
    let wanted = format!("have a URL like {}", call.value(1).preview());
    let error = check.failure(is_wanted, &wanted, &format!("it is at {}", check.root.location()));
    Err(if is_wanted && pattern.starts_with('/') {
        error.note(format!("the glob is for the whole URL: write \"*{pattern}\""))
    } else {
        error
    })
}
