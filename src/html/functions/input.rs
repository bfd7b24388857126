//! The mouse, the keyboard, forms and scrolling.

use super::{at_most, browser, count, document, duration, root, selector, selector_if};
use crate::fql::options::texts;
use crate::fql::{Call, Family, Purpose, Result, Value};
use crate::html::browser::{Action, Destination, Gesture, Mouse, ScrollStyle};
use crate::html::dom::{Field, Nodes, Selector};
use crate::html::values::{self, Kind, Node, SCROLL_STYLE_KEYS};
use crate::journal::{self, Entry};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Input", functions: &[
    function!("CLICK", "root, selector?, count?", click,
        "Clicks the root or the first match; false if nothing matches.").purpose(Purpose::Action),
    function!("CLICK_ALL", "root, selector, count?", click_all,
        "Clicks each match; false if nothing matches.").purpose(Purpose::Action),
    function!("INPUT", "root, selector?, value, delay?", input,
        "Types into a field, key by key; false if nothing matches.").purpose(Purpose::Action),
    function!("INPUT_CLEAR", "root, selector?", clear, "Empties a field."),
    function!("PRESS", "root, keys, count?", |call| press(call, false),
        "Presses a key, or several together, in whatever has the focus."),
    function!("PRESS_SELECTOR", "root, selector, keys, count?", |call| press(call, true),
        "Focuses the first match and presses keys."),
    function!("SELECT", "root, selector?, values", select,
        "Selects options by value, and gives the selected values."),
    function!("FOCUS", "root, selector?", |call| act(call, &Action::Focus).map(|_| true.into()),
        "Gives the focus to an element."),
    function!("BLUR", "root, selector?", |call| act(call, &Action::Blur),
        "Takes the focus from an element."),
    function!("HOVER", "root, selector?", |call| point(call, Gesture::Hover),
        "Moves the pointer onto an element."),
    function!("UNHOVER", "root, selector?", |call| point(call, Gesture::Leave),
        "Moves the pointer off an element."),
    function!("MOUSE", "document, x, y", move_mouse, "Moves the pointer; false if it was there."),
    function!("SCROLL", "document, x, y, options?", scroll_to,
        "Scrolls to a position; false if it was there.").with_options(3, &SCROLL_STYLE_KEYS),
    function!("SCROLL_TOP", "document, options?", |call| scroll(call, Destination::Top, 1),
        "Scrolls to the top; false if it was there.").with_options(1, &SCROLL_STYLE_KEYS),
    function!("SCROLL_BOTTOM", "document, options?", |call| scroll(call, Destination::Bottom, 1),
        "Scrolls to the bottom; false if it was there.").with_options(1, &SCROLL_STYLE_KEYS),
    function!("SCROLL_ELEMENT", "root, selector?, options?", scroll_element,
        "Scrolls an element into view; false if the match was in full view.")
        // A selector in its JSON form is an object too.
        .with_options(1, &SCROLL_STYLE_KEYS.unless_it_has("kind")),
]};

/// Scripts click optional banners, so a miss is no error. It may still explain a later one.
fn noting_a_miss(call: &Call<'_>, selector: Option<&Selector>, found: bool) -> Result<Value> {
    if let (false, Some(selector)) = (found, selector) {
        let (name, location) = (call.name, root(call)?.location());
        journal::record(Entry::Note(format!("{name} found no {selector} on {location}")));
    }
    Ok(found.into())
}

fn clicks(call: &Call<'_>, index: usize) -> Result<Mouse> {
    Ok(Mouse { count: count(call, index)?.max(1), ..Mouse::new(Gesture::Click) })
}

fn click(call: &Call<'_>) -> Result<Value> {
    let has_selector = call.arguments.len() > 1 && call.value(1).as_number().is_none();
    let (root, (selector, next)) = (root(call)?, selector_if(call, has_selector)?);
    at_most(call, next + 1)?;
    let nodes = root.or_first(selector.as_ref());
    let found = root.browser(call.name)?.mouse(nodes, &clicks(call, next)?)?;
    noting_a_miss(call, selector.as_ref(), found)
}

fn click_all(call: &Call<'_>) -> Result<Value> {
    let (root, selector, mouse) = (root(call)?, selector(call, 1)?, clicks(call, 2)?);
    let browser = root.browser(call.name)?;
    let matches = root.read_all(Nodes::All(root.id, &selector), Field::Itself)?;
    let mut found = false;
    for element in matches.iter().filter_map(Value::as_host::<Node>) {
        found |= browser.mouse(Nodes::One(element.id), &mouse)?;
    }
    noting_a_miss(call, Some(&selector), found)
}

fn input(call: &Call<'_>) -> Result<Value> {
    let root = root(call)?;
    let third_is_delay = root.kind == Kind::Element
        && call.value(1).as_host::<Selector>().is_none()
        && matches!(call.value(2), Value::Int(_) | Value::Float(_) | Value::Duration(_));
    let has_selector = match call.arguments.len() {
        2 if root.kind != Kind::Element => {
            return Err(call.wrong_type(0, "an element, unless a selector and a value follow"));
        }
        2 => false,
        3 => !third_is_delay,
        _ => true,
    };
    let (selector, next) = selector_if(call, has_selector)?;
    let (text, delay) = (call.value(next).to_text()?, call.optional(next + 1, duration)?);
    let browser = root.browser(call.name)?;
    let found = browser.perform(root.or_first(selector.as_ref()), &Action::Focus)?.is_some();
    if found {
        values::type_text(browser, &text, delay.unwrap_or_default())?;
    }
    noting_a_miss(call, selector.as_ref(), found)
}

fn clear(call: &Call<'_>) -> Result<Value> {
    let (root, selector) = (root(call)?, call.optional(1, selector)?);
    if !values::clear(root.browser(call.name)?, root.or_first(selector.as_ref()))? {
        return Err(root.not_found(selector.as_ref()));
    }
    Ok(selector.map(|_| true).into())
}

fn press(call: &Call<'_>, has_selector: bool) -> Result<Value> {
    let (root, (selector, next)) = (root(call)?, selector_if(call, has_selector)?);
    let (names, count) = (texts(call.value(next))?, count(call, next + 1)?);
    if has_selector {
        root.perform(call.name, selector.as_ref(), &Action::Focus)?;
    }
    values::press(root.browser(call.name)?, &names, count).map(|()| true.into())
}

fn select(call: &Call<'_>) -> Result<Value> {
    let (selector, next) = selector_if(call, call.arguments.len() == 3)?;
    root(call)?.perform(call.name, selector.as_ref(), &Action::Choose(&texts(call.value(next))?))
}

fn act(call: &Call<'_>, action: &Action<'_>) -> Result<Value> {
    root(call)?.perform(call.name, call.optional(1, selector)?.as_ref(), action)
}

fn point(call: &Call<'_>, gesture: Gesture) -> Result<Value> {
    let (root, selector) = (root(call)?, call.optional(1, selector)?);
    let nodes = root.or_first(selector.as_ref());
    let found = root.browser(call.name)?.mouse(nodes, &Mouse::new(gesture))?;
    if found { Ok(true.into()) } else { Err(root.not_found(selector.as_ref())) }
}

fn coordinate(call: &Call<'_>, index: usize) -> Result<f64> {
    Some(call.number(index)?)
        .filter(|x| x.is_finite())
        .ok_or_else(|| call.invalid(index, "must be finite"))
}

fn move_mouse(call: &Call<'_>) -> Result<Value> {
    browser(call)?.move_mouse(coordinate(call, 1)?, coordinate(call, 2)?).map(Value::from)
}

fn scroll_style(call: &Call<'_>, index: usize) -> Result<ScrollStyle> {
    values::scroll_style(&call.options(index, &SCROLL_STYLE_KEYS)?)
}

fn scroll_to(call: &Call<'_>) -> Result<Value> {
    scroll(call, Destination::To(Some(coordinate(call, 1)?), Some(coordinate(call, 2)?)), 3)
}

fn scroll(call: &Call<'_>, destination: Destination, options: usize) -> Result<Value> {
    let action = Action::Scroll(destination, scroll_style(call, options)?);
    document(call)?.perform(call.name, None, &action)
}

fn scroll_element(call: &Call<'_>) -> Result<Value> {
    let has_selector = Selector::from_value(call.value(1))?.is_some();
    let (selector, next) = selector_if(call, has_selector)?;
    at_most(call, next + 1)?;
    let destination =
        if has_selector { Destination::IntoViewIfHidden } else { Destination::IntoView };
    let action = Action::Scroll(destination, scroll_style(call, next)?);
    root(call)?.perform(call.name, selector.as_ref(), &action)
}
