//! `DISPATCH`, and the typing, pressing and scrolling that it shares with the functions.

use std::time::Duration;

use super::{Kind, Node};
use crate::fql::{Error, Result, Text, Value};
use crate::html::browser::{Action, Browser, Destination, Gesture, Mouse, ScrollStyle, Stroke};
use crate::html::dom::Nodes;
use crate::html::keys::{self, Key};
use crate::html::options::{Options, texts};
use crate::{limits, text};

#[rustfmt::skip]
const EVENTS: [&str; 23] = [
    "click", "dblclick", "mousedown", "mouseup", "mousemove", "mouseover", "mouseout", "keydown",
    "keyup", "keypress", "press", "type", "input", "select", "change", "check", "uncheck", "toggle",
    "submit", "reset", "focus", "blur", "scroll",
];
pub const SCROLL_STYLE_KEYS: [&str; 3] = ["behavior", "block", "inline"];
/// How many characters are sent before the browser has to catch up.
const TYPING_BATCH: usize = 64;

pub fn dispatch(node: &Node, event: &str, payload: &Value) -> Result<()> {
    let owner = format!("DISPATCH `{event}`");
    let browser = node.browser("DISPATCH")?;
    let read = |known: &[&str]| Options::new(payload, &owner, known);
    let perform = |action: Action<'_>| node.perform(&owner, None, &action).map(drop);
    let plain = |action: Action<'_>| read(&[]).and_then(|_| perform(action));
    // Keys sent to a page go to whatever has the focus.
    let focus = || if node.kind == Kind::Element { perform(Action::Focus) } else { Ok(()) };
    let mouse = |gesture| {
        let options = read(&["button", "count", "x", "y"])?;
        let mouse = Mouse {
            gesture,
            button: options.choice("button", &["left", "middle", "right", "back", "forward"])?,
            count: options.whole("count", 1, i32::MAX.into())?.unwrap_or(1),
            offset: (options.number("x")?, options.number("y")?),
        };
        browser.mouse(Nodes::One(node.id), &mouse).map(drop)
    };
    let key = |stroke: fn(Key) -> Stroke| {
        let key = Key::named(&read(&["key"])?.required_string("key")?)?;
        focus().and_then(|()| browser.keyboard(&[stroke(key)]))
    };
    match event {
        "click" => mouse(Gesture::Click),
        "dblclick" => mouse(Gesture::DoubleClick),
        "mousedown" => mouse(Gesture::Down),
        "mouseup" => mouse(Gesture::Up),
        "mousemove" | "mouseover" => mouse(Gesture::Hover),
        "mouseout" => mouse(Gesture::Leave),
        "keydown" => key(Stroke::Down),
        "keyup" => key(Stroke::Up),
        "keypress" => key(Stroke::Character),
        "press" => {
            let options = read(&["key", "keys", "count"])?;
            let names = options.strings("keys")?.or(options.strings("key")?);
            let names = names.ok_or_else(|| options.missing("key"))?;
            let count = options.whole("count", 0, i32::MAX.into())?.unwrap_or(1);
            focus().and_then(|()| press(browser, &names, count))
        }
        "type" => {
            let options = read(&["text", "delay", "clear"])?;
            let (text, delay) = (options.required_string("text")?, options.duration("delay")?);
            if options.boolean("clear")?.unwrap_or(false) {
                clear(browser, Nodes::One(node.id))?;
            }
            focus().and_then(|()| type_text(browser, &text, delay.unwrap_or_default()))
        }
        "input" | "select" | "change" => {
            let options = read(&["value"])?;
            let value = Some(options.value("value")).filter(|value| !value.is_none());
            let values = value.as_ref().map(texts).transpose()?;
            perform(match (event, values.as_deref()) {
                ("change", values) => Action::Enter(values, &["change"]),
                (_, None) => return Err(options.missing("value")),
                ("select", Some(values)) => Action::Choose(values),
                (_, values) => Action::Enter(values, &["input"]),
            })
        }
        "check" => plain(Action::Check(Some(true))),
        "uncheck" => plain(Action::Check(Some(false))),
        "toggle" => plain(Action::Check(None)),
        "submit" => plain(Action::Submit),
        "reset" => plain(Action::Reset),
        "focus" => plain(Action::Focus),
        "blur" => plain(Action::Blur),
        "scroll" => {
            let places: &[&str] = &["x", "y", "to", "by", "intoView"];
            let options = read(&[places, &SCROLL_STYLE_KEYS].concat())?;
            perform(Action::Scroll(destination(&options)?, scroll_style(&options)?))
        }
        _ => Err(Error::invalid_argument(format_args!("unknown event `{event}` for DISPATCH"))
            .suggest(text::nearest(event, EVENTS))),
    }
}

fn destination(options: &Options) -> Result<Destination> {
    let point = |value: &Value, owner| {
        let point = Options::new(value, owner, &["x", "y"])?;
        Ok::<_, Error>((point.number("x")?, point.number("y")?))
    };
    let (to, by) = (options.value("to"), options.value("by"));
    Ok(match (to.as_str(), options.number("x")?, options.number("y")?) {
        _ if options.boolean("intoView")? == Some(true) => Destination::IntoView,
        (Some(_), ..) if options.choice("to", &["top", "bottom"])? == "top" => Destination::Top,
        (Some(_), ..) => Destination::Bottom,
        _ if !to.is_none() => point(&to, "`to`").map(|(x, y)| Destination::To(x, y))?,
        _ if !by.is_none() => {
            let (x, y) = point(&by, "`by`")?;
            Destination::By(x.unwrap_or(0.0), y.unwrap_or(0.0))
        }
        (_, None, None) => return Err(options.missing("x`, `y`, `to`, `by` or `intoView")),
        (_, x, y) => Destination::To(x, y),
    })
}

pub fn scroll_style(options: &Options) -> Result<ScrollStyle> {
    let alignments = ["center", "start", "end", "nearest"];
    Ok(ScrollStyle {
        behavior: options.choice("behavior", &["auto", "instant", "smooth"])?,
        block: options.choice("block", &alignments)?,
        inline: options.choice("inline", &alignments)?,
    })
}

pub fn press(browser: &dyn Browser, names: &[Text], count: i64) -> Result<()> {
    let strokes = keys::chord(names)?;
    (0..count).try_for_each(|_| browser.keyboard(&strokes))
}

pub fn type_text(browser: &dyn Browser, text: &str, delay: Duration) -> Result<()> {
    let characters: Vec<char> = text.replace("\r\n", "\n").chars().collect();
    let batch = if delay.is_zero() { TYPING_BATCH } else { 1 };
    for (index, characters) in characters.chunks(batch).enumerate() {
        if index > 0 {
            limits::sleep(delay)?;
        }
        browser.keyboard(&characters.iter().copied().flat_map(keys::typing).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Empties a field as a user would. False if there is none.
pub fn clear(browser: &dyn Browser, nodes: Nodes<'_>) -> Result<bool> {
    let found = browser.perform(nodes, &Action::SelectText)?.is_some();
    if found {
        press(browser, &["Backspace".into()], 1)?;
    }
    Ok(found)
}
