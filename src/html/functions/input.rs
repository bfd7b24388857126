//! The mouse, the keyboard and scrolling.

use super::{
    act, act_for_result, at_most, browser, count, document, on_miss, root, selector, selector_if,
};
use crate::fql::options::texts;
use crate::fql::{Call, Family, Function, Purpose, Result, Value};
use crate::html::browser::{Action, Destination, Gesture, Mouse, ScrollStyle};
use crate::html::dom::{Field, Nodes, Selector};
use crate::html::values::{self, Node, OnMiss, SCROLL_STYLE_KEYS};

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Input", functions: &[
    function!("CLICK", "root, selector?, count?", click,
        "Clicks the root or its match.").purpose(Purpose::Action),
    function!("CLICK_ALL", "root, selector, count?", click_all,
        "Clicks each match.").purpose(Purpose::Action),
    Function::new(&["DRAG"], "root, from, to", drag,
        "Drags one element onto another. Each is a selector or an element.").purpose(Purpose::Action).only_in_lab(),
    function!("PRESS", "root, keys, count?", |call| press(call, false),
        "Presses a key, or several together, in whatever has the focus."),
    function!("PRESS_SELECTOR", "root, selector, keys, count?", |call| press(call, true),
        "Focuses the match and presses keys.").purpose(Purpose::Action),
    function!("FOCUS", "root, selector?", |call| plainly(call, &Action::Focus),
        "Gives the focus to an element.").purpose(Purpose::Action),
    function!("BLUR", "root, selector?", blur, "Takes the focus from an element."),
    function!("HOVER", "root, selector?", |call| point(call, Gesture::Hover),
        "Moves the pointer onto an element.").purpose(Purpose::Action),
    function!("UNHOVER", "root, selector?", |call| point(call, Gesture::Leave),
        "Moves the pointer off an element.").purpose(Purpose::Action),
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

fn clicks(call: &Call<'_>, index: usize) -> Result<Action<'static>> {
    Ok(Action::Mouse(Mouse { count: count(call, index)?.max(1), ..Mouse::new(Gesture::Click) }))
}

fn click(call: &Call<'_>) -> Result<Value> {
    let has_selector = call.arguments.len() > 1 && call.value(1).as_number().is_none();
    let (selector, next) = selector_if(call, has_selector)?;
    at_most(call, next + 1)?;
    Ok(act(call, selector.as_ref(), &clicks(call, next)?, true)?.is_some().into())
}

fn click_all(call: &Call<'_>) -> Result<Value> {
    let (root, selector, click) = (root(call)?, selector(call, 1)?, clicks(call, 2)?);
    if root.act(call.name, Some(&selector), &Action::Appear, on_miss(call, true))?.is_none() {
        return Ok(false.into());
    }
    let find = || root.read_all(Nodes::All(root.id, &selector), Field::Itself);
    let mut matches = find()?;
    for index in 0..matches.len() {
        let element = |matches: &[Value]| {
            let element = matches[index].as_host::<Node>().cloned();
            element.ok_or_else(|| call.invalid(1, "must match elements"))
        };
        // An earlier click may have made the page draw the whole list anew.
        if index > 0 && !element(&matches)?.property("isConnected")?.is_truthy() {
            matches = Some(find()?).filter(|now| now.len() == matches.len()).unwrap_or(matches);
        }
        element(&matches)?.act(call.name, None, &click, OnMiss::Raise)?;
    }
    Ok(true.into())
}

fn drag(call: &Call<'_>) -> Result<Value> {
    let root = root(call)?;
    let end = |index| match call.value(index).as_host::<Node>() {
        Some(element) if element.is_in_frame_of(root) => Ok((element, None)),
        Some(_) => Err(call.invalid(index, "must be in the root's document")),
        None => selector(call, index).map(|selector| (root, Some(selector))),
    };
    let ((source, from), (target, to)) = (end(1)?, end(2)?);
    let action = Action::Drag(target.or_first(to.as_ref()));
    Ok(source.act(call.name, from.as_ref(), &action, on_miss(call, true))?.is_some().into())
}

fn press(call: &Call<'_>, has_selector: bool) -> Result<Value> {
    let (selector, next) = selector_if(call, has_selector)?;
    let (names, count) = (texts(call.value(next))?, count(call, next + 1)?);
    if has_selector && act(call, selector.as_ref(), &Action::Focus, false)?.is_none() {
        return Ok(false.into());
    }
    values::press(root(call)?.browser(call.name)?, &names, count).map(|()| true.into())
}

/// For `root, selector?`.
fn plainly(call: &Call<'_>, action: &Action<'_>) -> Result<Value> {
    Ok(act(call, call.optional(1, selector)?.as_ref(), action, false)?.is_some().into())
}

fn blur(call: &Call<'_>) -> Result<Value> {
    act_for_result(call, call.optional(1, selector)?.as_ref(), &Action::Blur)
}

fn point(call: &Call<'_>, gesture: Gesture) -> Result<Value> {
    plainly(call, &Action::Mouse(Mouse::new(gesture)))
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
    document(call)?;
    act_for_result(call, None, &action)
}

fn scroll_element(call: &Call<'_>) -> Result<Value> {
    let has_selector = Selector::from_value(call.value(1))?.is_some();
    let (selector, next) = selector_if(call, has_selector)?;
    at_most(call, next + 1)?;
    let destination =
        if has_selector { Destination::IntoViewIfHidden } else { Destination::IntoView };
    let action = Action::Scroll(destination, scroll_style(call, next)?);
    act_for_result(call, selector.as_ref(), &action)
}
