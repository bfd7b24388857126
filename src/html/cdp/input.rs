//! Real mouse and keyboard events. Those of one action are sent together, with no pause between.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::frame::{self, Frame};
use super::protocol::replies::{BoxModel, NodeReference};
use super::protocol::{self, Refusal};
use super::state::Progress;
use super::tab::Tab;
use crate::data::Data;
use crate::fql::Result;
use crate::html::browser::{Gesture, Mouse, Stroke};
use crate::html::dom::Nodes;
use crate::html::keys::{self, SHIFT};
use crate::limits;

/// How far outside an element the pointer goes to leave it.
const LEAVE_DISTANCE: f64 = 16.0;
/// How many characters are sent before the browser has to catch up.
const TYPING_BATCH: usize = 64;

/// The part of an element that is in view, and the size of the viewport.
#[derive(Deserialize)]
pub struct Place {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

#[derive(Deserialize)]
struct Viewport {
    width: f64,
    height: f64,
}

impl Place {
    pub fn centre(&self) -> (f64, f64) {
        (self.x, self.y)
    }

    /// Of the viewport's width and height.
    pub fn fractions(&self) -> (f64, f64) {
        (self.x / self.width, self.y / self.height)
    }
}

/// A point as the session that takes its mouse events sees it.
pub struct Pointer {
    pub session: String,
    point: (f64, f64),
}

impl Pointer {
    pub fn at(frame: &Frame, point: (f64, f64)) -> Result<Self> {
        let (session, point) = in_session(frame, point)?;
        Ok(Self { session, point })
    }

    /// To the right and down.
    pub fn shifted(&self, distance: f64) -> Self {
        Self {
            session: self.session.clone(),
            point: (self.point.0 + distance, self.point.1 + distance),
        }
    }

    pub fn toward(&self, other: &Self, share: f64) -> Self {
        let between = |from: f64, to: f64| from + (to - from) * share;
        let point = (between(self.point.0, other.point.0), between(self.point.1, other.point.1));
        Self { session: self.session.clone(), point }
    }

    pub fn hover(&self, tab: &Tab) -> Result<()> {
        send_mouse(tab, &self.session, self.point, "none", &[])
    }

    pub fn release(&self, tab: &Tab) -> Result<()> {
        send_mouse(tab, &self.session, self.point, "left", &[("mouseReleased", 1)])
    }

    /// Ends the browser's own drag and drop here.
    pub fn drop_data(&self, tab: &Tab, data: &Data) -> Result<()> {
        let (x, y) = self.point;
        // A page accepts a drop while it is dragged over, so each waits for the one before.
        for kind in ["dragEnter", "dragOver", "dragOver", "drop"] {
            let params = json!({"type": kind, "x": x, "y": y, "data": data, "modifiers": tab.modifiers.get()});
            tab.commands(&self.session, [("Input.dispatchDragEvent", params)])?;
        }
        tab.buttons.set(0);
        Ok(())
    }

    pub fn cancel_drag(&self, tab: &Tab) -> Result<()> {
        let nothing = json!({"items": [], "dragOperationsMask": 0});
        let params =
            json!({"type": "dragCancel", "x": self.point.0, "y": self.point.1, "data": nothing});
        tab.commands(&self.session, [("Input.dispatchDragEvent", params)])?;
        // Beside the element, or the press would become a click.
        Self { session: self.session.clone(), point: (-1.0, -1.0) }.release(tab)
    }
}

/// Lets the page answer real input, so that a navigation which that begins is known. Gives what the
/// pointer met in place of its target. `clicked` is the target of a click.
pub fn finish(frame: &Frame, clicked: Option<Nodes<'_>>) -> Result<Option<String>> {
    let tab = &frame.tab;
    let Some(world) = frame.look(|state| state.world.clone()).filter(|world| world.has_scripts)
    else {
        return Ok(None);
    };
    let id = frame.ask(&world, "finish", json!([clicked]));
    // While a page is leaving, the browser holds back what is sent to it.
    let reply = tab.watch.wait(None, |state| {
        let has_started =
            |id: &str| state.frame(id).is_some_and(|frame| frame.progress == Progress::Started);
        let is_leaving = has_started(&frame.id) || has_started(&state.target);
        state.replies.remove(&id).map(Some).or(is_leaving.then_some(None))
    });
    tab.router.forget(id);
    match reply?.flatten() {
        Some(Ok(reply)) => protocol::read("finish", frame::answer("finish", reply)?),
        _ => Ok(None),
    }
}

pub fn mouse(frame: &Frame, place: &Place, mouse: &Mouse) -> Result<()> {
    let point = if mouse.gesture == Gesture::Leave {
        outside(place, place.centre())
    } else {
        place.centre()
    };
    let (down, up) = ("mousePressed", "mouseReleased");
    let presses: &[(&str, i64)] = match mouse.gesture {
        Gesture::Click => &[(down, mouse.count), (up, mouse.count)],
        Gesture::DoubleClick => &[(down, 1), (up, 1), (down, 2), (up, 2)],
        Gesture::Down => &[(down, mouse.count)],
        Gesture::Up => &[(up, mouse.count)],
        Gesture::Hover | Gesture::Leave | Gesture::Drag | Gesture::Drop => &[],
    };
    let (session, point) = in_session(frame, point)?;
    send_mouse(&frame.tab, &session, point, mouse.button, presses)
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
    let viewport: Viewport = frame.call_now("viewport", json!([]))?;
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

pub fn type_text(tab: &Tab, text: &str, delay: Duration) -> Result<()> {
    let characters: Vec<char> = text.replace("\r\n", "\n").chars().collect();
    let batch = if delay.is_zero() { TYPING_BATCH } else { 1 };
    for (index, characters) in characters.chunks(batch).enumerate() {
        if index > 0 {
            limits::sleep(delay)?;
        }
        keyboard(tab, &characters.iter().copied().flat_map(keys::typing).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Enters it all at once, as pasting does.
pub fn insert_text(tab: &Tab, text: &str) -> Result<()> {
    tab.commands(&tab.session, [("Input.insertText", json!({"text": text}))]).map(drop)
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
