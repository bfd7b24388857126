//! Checks of a page. In a browser they look again whenever it changes, until they hold.

use std::time::{Duration, Instant};

use super::{document, root, selector};
use crate::fql::Purpose::Assertion;
use crate::fql::options::one_or_many;
use crate::fql::{Call, Error, Family, Function, Keys, Result, Value};
use crate::html::address;
use crate::html::browser::{Browser, Condition};
use crate::html::by::{self, ByKind};
use crate::html::dom::{DOCUMENT, Field, Nodes, Selector};
use crate::html::values::Node;
use crate::pattern::Glob;
use crate::secrets::MASK;
use crate::stdlib::assertion_error;
use crate::{duration, journal};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Page checks", functions: &[
    Function::new(&["T::TEXT"], "root, selector, text, messageOrOptions?", |call| counted(text(call, true)),
        "Waits until the match has that text, or the matches have those of a list.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::TEXT"], "root, selector, text, messageOrOptions?", |call| counted(text(call, false)),
        "Waits until something matches, and no match has that text.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::VALUE"], "root, selector, value, messageOrOptions?", |call| counted(value(call, true)),
        "Waits until the field has that value.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::VALUE"], "root, selector, value, messageOrOptions?", |call| counted(value(call, false)),
        "Waits until something matches, and no match has that value.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::COUNT"], "root, selector, count, messageOrOptions?", |call| counted(count(call, true)),
        "Waits until there are that many matches.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::COUNT"], "root, selector, count, messageOrOptions?", |call| counted(count(call, false)),
        "Waits until there is another number of matches.")
        .with_options(3, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::VISIBLE"], "root, selector?, messageOrOptions?", |call| counted(visible(call, true)),
        "Waits until a match is visible.")
        .with_options(2, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::VISIBLE"], "root, selector?, messageOrOptions?", |call| counted(visible(call, false)),
        "Waits until no match is visible.")
        .with_options(2, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::URL"], "page, glob, messageOrOptions?", |call| counted(url(call, true)),
        "Waits until the page's URL fits the glob.")
        .with_options(2, &KEYS).purpose(Assertion).only_in_lab(),
    Function::new(&["T::NOT::URL"], "page, glob, messageOrOptions?", |call| counted(url(call, false)),
        "Waits until the page's URL does not fit the glob.")
        .with_options(2, &KEYS).purpose(Assertion).only_in_lab(),
]};

/// A web component's value can change unseen, so no wait for a change is longer than this.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

const KEYS: Keys = Keys::new(&["timeout", "message"]);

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
    /// The script's own message, or NONE.
    message: Value,
    timeout: Option<Duration>,
}

impl<'a> Check<'a> {
    /// The argument at `last` is a message, or an object with `KEYS`.
    fn new(
        call: &'a Call<'a>,
        root: &'a Node,
        selector: Option<Selector>,
        field: Field<'a>,
        last: usize,
    ) -> Result<Self> {
        let mut check =
            Self { call, root, selector, field, message: call.value(last).clone(), timeout: None };
        if check.message.as_object().is_some() {
            let options = call.options(last, &KEYS)?;
            check.message = options.value("message");
            check.timeout = options.duration("timeout")?;
        }
        Ok(check)
    }

    /// For `root, selector, expected, message?`.
    fn of_matches(call: &'a Call<'a>, field: Field<'a>) -> Result<Self> {
        Self::new(call, root(call)?, Some(selector(call, 1)?), field, 3)
    }

    fn nodes(&self) -> Nodes<'_> {
        let id = self.root.id;
        self.selector.as_ref().map_or(Nodes::One(id), |selector| Nodes::All(id, selector))
    }

    fn timeout(&self, browser: &dyn Browser) -> Duration {
        self.timeout.unwrap_or(browser.pace().timeout)
    }

    /// A search below a frame's element, or below one that the page has removed, does not see what
    /// the page shows.
    fn check_root(&self) -> Result<()> {
        if self.root.id == DOCUMENT || self.selector.is_none() {
            return Ok(());
        }
        if self.root.property("nodeName")?.to_text()?.eq_ignore_ascii_case("iframe") {
            return Err(self
                .call
                .invalid(0, "is an <iframe>, whose content is another document")
                .note(r#"search that document, as in FRAMES(page, "url", "checkout")[0]"#));
        }
        if self.root.dom.browser().is_some() && !self.root.property("isConnected")?.is_truthy() {
            let name = self.call.name;
            return Err(Error::script(format_args!(
                "element detached: the root of {name} is no longer in the page"
            ))
            .note("search from the page, or find that element again"));
        }
        Ok(())
    }

    /// Gives what it read last if that never held.
    fn until(&self, holds: impl Fn(&[Value]) -> Result<bool>) -> Result<Option<Vec<Value>>> {
        let mut end = None;
        loop {
            let found = self.root.read_all(self.nodes(), self.field)?;
            self.check_root()?;
            if holds(&found)? {
                return Ok(None);
            }
            let Some(browser) = self.root.dom.browser() else { return Ok(Some(found)) };
            let end = *end.get_or_insert_with(|| Instant::now() + self.timeout(browser));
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
            format!("{} waited {}: ", self.call.name, duration::display(self.timeout(browser)))
        });
        let waited = waited.unwrap_or_default();
        let detail = format!("{waited}expected {subject} {not}to {wanted}, but {actual}");
        assertion_error(&self.message, &detail)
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
        // What does not match may have been meant for a password.
        if types.is_empty() || types.iter().any(is_password) {
            MASK.into()
        } else {
            value.preview()
        }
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
    let has_only_options = call.arguments.len() == 2
        && matches!(call.value(1), Value::Object(_))
        && Selector::from_value(call.value(1))?.is_none();
    let (selector, last) =
        if has_only_options { (None, 1) } else { (call.optional(1, selector)?, 2) };
    let check = Check::new(call, root(call)?, selector, Field::IsShown, last)?;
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
    let check = Check::new(call, document(call)?, None, Field::Property("URL"), 2)?;
    let pattern = call.string(1)?;
    let glob = Glob::new(pattern)
        .map_err(|reason| call.invalid(1, format_args!("is no glob ({reason})")))?;
    address::check_glob_start(pattern)?;
    // A browser ends a URL that has no path with a `/`.
    let has_no_path = pattern.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    // A URL such as `/?ids[]=1` is not the glob that it looks like.
    let fits = |url: &Value| {
        let url = url.to_text()?;
        let is_root = has_no_path && url.strip_suffix('/') == Some(pattern);
        Result::<_>::Ok(url == pattern || is_root || glob.try_matches(&url)?)
    };
    if check.until(|found| Ok(found.first().map(fits).transpose()? == Some(is_wanted)))?.is_none() {
        return Ok(());
    }
    let wanted = format!("have a URL like {}", call.value(1).preview());
    Err(check.failure(is_wanted, &wanted, &format!("it is at {}", check.root.location())))
}
