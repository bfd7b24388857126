//! Real mouse and keyboard events. Those of one action are sent together, with no pause between.

use serde::Deserialize;
use serde_json::json;

use super::frame::Frame;
use super::protocol::Refusal;
use super::protocol::replies::{BoxModel, NodeReference};
use super::tab::Tab;
use crate::data::Data;
use crate::fql::Result;
use crate::html::browser::{Gesture, Mouse, Stroke};
use crate::html::dom::Nodes;
use crate::html::keys::SHIFT;

/// How far outside an element the pointer goes to leave it.
const LEAVE_DISTANCE: f64 = 16.0;

/// The part of an element that is in view, and the size of the viewport.
#[derive(Deserialize)]
struct Place {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    x: f64,
    y: f64,
    /// The element's top left corner.
    origin: (f64, f64),
    width: f64,
    height: f64,
}

#[derive(Deserialize)]
struct Viewport {
    width: f64,
    height: f64,
}

pub fn mouse(frame: &Frame, nodes: Nodes<'_>, mouse: &Mouse) -> Result<bool> {
    let Some(place) = frame.call::<Option<Place>>("locate", json!([nodes]))? else {
        return Ok(false);
    };
    let mut point = (
        mouse.offset.0.map_or(place.x, |offset| place.origin.0 + offset),
        mouse.offset.1.map_or(place.y, |offset| place.origin.1 + offset),
    );
    if mouse.gesture == Gesture::Leave {
        point = outside(&place, point);
    }
    let (down, up) = ("mousePressed", "mouseReleased");
    let presses: &[(&str, i64)] = match mouse.gesture {
        Gesture::Click => &[(down, mouse.count), (up, mouse.count)],
        Gesture::DoubleClick => &[(down, 1), (up, 1), (down, 2), (up, 2)],
        Gesture::Down => &[(down, mouse.count)],
        Gesture::Up => &[(up, mouse.count)],
        Gesture::Hover | Gesture::Leave => &[],
    };
    let (session, point) = in_session(frame, point)?;
    send_mouse(&frame.tab, &session, point, mouse.button, presses)?;
    Ok(true)
}

/// A point beside the box, in the viewport if there is room.
fn outside(place: &Place, (x, y): (f64, f64)) -> (f64, f64) {
    let candidates = [
        (place.right + LEAVE_DISTANCE, y),
        (place.left - LEAVE_DISTANCE, y),
        (x, place.bottom + LEAVE_DISTANCE),
        (x, place.top - LEAVE_DISTANCE),
    ];
    let is_in_view =
        |(x, y): &(f64, f64)| (0.0..place.width).contains(x) && (0.0..place.height).contains(y);
    candidates.into_iter().find(is_in_view).unwrap_or((-1.0, -1.0))
}

/// The session that takes a frame's mouse events, and a point of the frame in that session's terms.
/// A frame of another site is a session of its own; any other lies somewhere in its parent's.
fn in_session(frame: &Frame, (x, y): (f64, f64)) -> Result<(String, (f64, f64))> {
    let session_of =
        |frame: &Frame| frame.look(|state| Some(state.world.as_ref()?.session.clone()));
    let session = session_of(frame).unwrap_or_else(|| frame.tab.session.clone());
    let parent = frame.other(&frame.look(|state| state.parent.clone()));
    if session_of(&parent).as_ref() != Some(&session) {
        return Ok((session, (x, y)));
    }
    let owner: NodeReference =
        frame.tab.get(&session, "DOM.getFrameOwner", json!({"frameId": frame.id}))?;
    let model: BoxModel = frame.tab.get(
        &session,
        "DOM.getBoxModel",
        json!({"backendNodeId": owner.backend_node_id}),
    )?;
    let viewport: Viewport = frame.call("viewport", json!([]))?;
    // The corners go clockwise from the top left, so this holds for a scaled frame too.
    let corner = |index: usize| model.model.content[index];
    let (across, down) = (x / viewport.width, y / viewport.height);
    let along = |axis| {
        corner(axis)
            + across * (corner(2 + axis) - corner(axis))
            + down * (corner(6 + axis) - corner(axis))
    };
    let point = (along(0), along(1));
    Ok((session, point))
}

pub fn move_mouse(frame: &Frame, x: f64, y: f64) -> Result<bool> {
    let viewport: Viewport = frame.call("viewport", json!([]))?;
    let within = |value: f64, size: f64| value.min(size - 1.0).max(0.0);
    let (session, point) =
        in_session(frame, (within(x, viewport.width), within(y, viewport.height)))?;
    let moves = frame.tab.pointer.get() != point;
    if moves {
        send_mouse(&frame.tab, &session, point, "none", &[])?;
    }
    Ok(moves)
}

fn send_mouse(
    tab: &Tab,
    session: &str,
    (x, y): (f64, f64),
    button: &str,
    presses: &[(&str, i64)],
) -> Result<()> {
    const BUTTONS: [&str; 5] = ["left", "right", "middle", "back", "forward"];
    let bit = BUTTONS.iter().position(|name| *name == button).map_or(0, |index| 1 << index);
    let event = |&(kind, count): &(&str, i64)| {
        let held = tab.buttons.get();
        let (button, held) = match kind {
            "mousePressed" => (button, held | bit),
            "mouseReleased" => (button, held & !bit),
            // A move with a button down is a drag.
            _ => (*BUTTONS.get(held.trailing_zeros() as usize).unwrap_or(&"none"), held),
        };
        tab.buttons.set(held);
        let params = json!({
            "type": kind, "x": x, "y": y, "button": button, "buttons": held, "clickCount": count,
            "modifiers": tab.modifiers.get(),
        });
        ("Input.dispatchMouseEvent", params)
    };
    tab.begin_action();
    tab.pointer.set((x, y));
    let events = [("mouseMoved", 0)].iter().chain(presses).map(event);
    // A click may take its own frame away before the answer comes.
    tab.commands_excusing(session, events, |refusal| *refusal == Refusal::SessionEnded).map(drop)
}

pub fn keyboard(tab: &Tab, strokes: &[Stroke]) -> Result<()> {
    tab.begin_action();
    // Inserted text takes another way to the page than keys do, and would overtake them.
    let is_key = |stroke: &Stroke| !matches!(stroke, Stroke::Insert(_));
    for run in strokes.chunk_by(|first, second| is_key(first) && is_key(second)) {
        tab.commands(&tab.session, run.iter().map(|stroke| key_command(tab, stroke)))?;
    }
    Ok(())
}

fn key_command(tab: &Tab, stroke: &Stroke) -> (&'static str, Data) {
    let held = tab.modifiers.get();
    let (kind, key, held) = match stroke {
        Stroke::Down(key) => ("keyDown", key, held | key.modifier()),
        Stroke::Up(key) => ("keyUp", key, held & !key.modifier()),
        Stroke::Character(key) => ("char", key, held),
        Stroke::Insert(character) => return ("Input.insertText", json!({"text": character})),
    };
    tab.modifiers.set(held);
    let key = if held & SHIFT == 0 { key.clone() } else { key.shifted() };
    // With Control, Alt or Meta down, a key is a shortcut and enters nothing.
    let text = key.text.filter(|_| kind != "keyUp" && held & !SHIFT == 0).map(String::from);
    let params = json!({
        "type": if kind == "keyDown" && text.is_none() { "rawKeyDown" } else { kind },
        "key": key.key, "code": key.code, "windowsVirtualKeyCode": key.key_code,
        "modifiers": held, "text": text.unwrap_or_default(),
    });
    ("Input.dispatchKeyEvent", params)
}
