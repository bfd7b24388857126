//! Actions. `isolated/actions.js` waits until the element is ready and does what a script can; real
//! input follows from here. If that input missed, or its effect does not last, all is tried again.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::frame::{CallKind, Frame, WAIT_GRACE, milliseconds_until};
use super::input::{self, Place, Pointer};
use super::protocol::{self, replies::NodeReference};
use crate::data::Data;
use crate::fql::{Error, Result, Value};
use crate::html::browser::{Action, End, Gesture, Mouse, Outcome};
use crate::html::dom::{Dom, NodeId, Nodes};
use crate::html::keys;
use crate::{limits, secrets};

/// How long a page gets to show what was filled in, before it is filled in again.
const READ_BACK_TIME: Duration = Duration::from_millis(500);
/// A script takes a press for a drag once the pointer has gone some pixels from it.
const DRAG_THRESHOLD: f64 = 12.0;
/// The moves on the way to where something is dropped.
const DRAG_STEPS: u8 = 4;

/// What came of waiting in the page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Attempt {
    Done(Data),
    Missing,
    Several,
    Blocked(String),
}

/// A field that has the focus.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Typing {
    node: NodeId,
    /// False if its value has been set as a whole, as a date's is.
    needs_keys: bool,
    expected: String,
    is_password: bool,
}

/// A step of an action gives its result, or what was in the way.
type Step<T> = Result<std::result::Result<T, Outcome>>;

struct Acting<'a> {
    frame: &'a Frame,
    nodes: Nodes<'a>,
    waits_for_match: bool,
    end: Instant,
    /// Whether the element was ready in this try, so that the action has begun.
    was_ready: Cell<bool>,
}

pub fn act(
    frame: &Frame,
    nodes: Nodes<'_>,
    action: &Action<'_>,
    waits_for_match: bool,
) -> Result<Outcome> {
    // The time for the element starts when its page is there.
    frame.follow_action_patiently()?;
    let acting = Acting {
        frame,
        nodes,
        waits_for_match,
        end: Instant::now() + frame.tab.pace.timeout,
        was_ready: Cell::new(false),
    };
    loop {
        let outcome = acting.try_once(action);
        // A button may close the popup that it is in.
        if acting.was_ready.take() && frame.tab.watch.state().has_closed_itself {
            return Ok(Outcome::Done(Value::None));
        }
        match outcome? {
            outcome @ Outcome::Done(_) => return Ok(outcome),
            outcome @ Outcome::Missing(_) if !waits_for_match => return Ok(outcome),
            outcome if Instant::now() >= acting.end => return Ok(outcome),
            _ => limits::sleep(limits::POLL_INTERVAL)?,
        }
    }
}

impl Acting<'_> {
    /// Waits in the page until the element is ready, and runs the action's part there.
    fn attempt(&self, nodes: Nodes<'_>, action: &Action<'_>, end: End) -> Step<Data> {
        let parameters =
            || json!([nodes, action, self.waits_for_match, milliseconds_until(self.end)]);
        let kind = match action {
            // It takes a drawn frame to show that the element stands still.
            Action::Mouse(_) | Action::Mark(_) => CallKind::Waiting,
            _ => CallKind::Prompt,
        };
        let Some(answer) =
            self.frame.call_until("attempt", parameters, Some(self.end + WAIT_GRACE), kind)?
        else {
            return Ok(Err(Outcome::Blocked("the page is too busy to answer".into())));
        };
        Ok(match protocol::read("attempt", answer)? {
            Attempt::Done(result) => Ok(result),
            Attempt::Missing => Err(Outcome::Missing(end)),
            Attempt::Several => Err(Outcome::Several(end)),
            Attempt::Blocked(obstacle) => Err(Outcome::Blocked(obstacle)),
        })
    }

    fn try_once(&self, action: &Action<'_>) -> Result<Outcome> {
        let frame = self.frame;
        if let Action::Drag(target) = action {
            return self.drag(*target);
        }
        if !matches!(action, Action::Appear) {
            frame.tab.begin_action();
        }
        let result = match self.attempt(self.nodes, action, End::Source)? {
            Ok(result) => result,
            Err(outcome) => return Ok(outcome),
        };
        self.was_ready.set(true);
        // A custom element's properties are in the page's world alone.
        let custom = result["$custom"].as_u64();
        let obstacle = match (action, custom) {
            (Action::Mouse(mouse), _) => {
                self.use_mouse(&protocol::read("attempt", result)?, mouse)?
            }
            (Action::Mark(state), _) => self.mark(protocol::read("attempt", result)?, *state)?,
            (Action::Type(text, delay), _) => {
                let field: Typing = protocol::read("attempt", result)?;
                self.enter(&field, text, || input::type_text(&frame.tab, text, *delay))?
            }
            (Action::Fill(text), _) => self.fill(&protocol::read("attempt", result)?, text)?,
            (Action::Assign(name, value), Some(node)) => {
                frame.set_page_property(node, name, value.clone())?;
                None
            }
            (Action::Enter(Some(values), events), Some(node)) => {
                frame.set_page_property(node, "value", values.join(",").into())?;
                return self.try_once(&Action::Enter(None, events));
            }
            (
                Action::Appear | Action::Scroll(..) | Action::Assign(..) | Action::SetClass(..),
                _,
            ) => {
                return Ok(Outcome::Done((&result).into()));
            }
            _ => {
                input::finish(frame, None)?;
                return Ok(Outcome::Done((&result).into()));
            }
        };
        Ok(obstacle.map_or(Outcome::Done(Value::None), Outcome::Blocked))
    }

    /// This and the next few give what was in the way, if anything was.
    fn use_mouse(&self, place: &Place, mouse: &Mouse) -> Result<Option<String>> {
        let must_hit = !matches!(mouse.gesture, Gesture::Leave | Gesture::Up);
        if must_hit && let Some(cover) = cover_of_frame(self.frame, place)? {
            input::finish(self.frame, None)?;
            return Ok(Some(cover));
        }
        input::mouse(self.frame, place, mouse)?;
        let is_click = mouse.gesture == Gesture::Click && mouse.button == "left";
        input::finish(self.frame, is_click.then_some(self.nodes))
    }

    /// There is no target if the box is in that state already.
    fn mark(&self, target: Option<(NodeId, Place)>, state: bool) -> Result<Option<String>> {
        let Some((node, place)) = target else { return Ok(None) };
        if let Some(obstacle) = self.use_mouse(&place, &Mouse::new(Gesture::Click))? {
            return Ok(Some(obstacle));
        }
        // This takes all the time that is left, since a second click could undo the first.
        self.frame.call("readBackMark", json!([node, state, milliseconds_until(self.end)]))
    }

    fn enter(
        &self,
        field: &Typing,
        text: &str,
        send: impl FnOnce() -> Result<()>,
    ) -> Result<Option<String>> {
        if field.is_password {
            secrets::observe("password", text);
        }
        // A page may log each key.
        let hide_console = |is_hidden| self.frame.tab.watch.state().is_console_hidden = is_hidden;
        hide_console(secrets::observe_typing(text) || field.is_password);
        let sent = if field.needs_keys { send() } else { Ok(()) };
        let finished = sent.and_then(|()| input::finish(self.frame, None));
        hide_console(false);
        finished
    }

    fn fill(&self, field: &Typing, text: &str) -> Result<Option<String>> {
        let tab = &self.frame.tab;
        self.enter(field, text, || match text {
            "" => input::keyboard(tab, &keys::chord(&["Backspace".into()])?),
            _ => input::insert_text(tab, text),
        })?;
        let time = milliseconds_until(self.end.min(Instant::now() + READ_BACK_TIME));
        self.frame.call("readBack", json!([field.node, field.expected, time]))
    }

    fn place(&self, nodes: Nodes<'_>, gesture: Gesture, end: End) -> Step<Place> {
        match self.attempt(nodes, &Action::Mouse(Mouse::new(gesture)), end)? {
            Ok(place) => protocol::read("attempt", place).map(Ok),
            Err(outcome) => Ok(Err(outcome)),
        }
    }

    fn drag(&self, target: Nodes<'_>) -> Result<Outcome> {
        let frame = self.frame;
        if !self.waits_for_match && frame.count(self.nodes)? > 0 && frame.count(target)? == 0 {
            return Ok(Outcome::Missing(End::Target));
        }
        let source = match self.place(self.nodes, Gesture::Down, End::Source)? {
            Ok(place) => place,
            Err(outcome) => return Ok(outcome),
        };
        let pointer = Pointer::at(frame, source.centre())?;
        let intercept = |enabled: bool| {
            frame.tab.commands(
                &pointer.session,
                [("Input.setInterceptDrags", json!({"enabled": enabled}))],
            )
        };
        frame.tab.watch.state().drag = None;
        frame.call_now::<()>("watchDrag", json!([]))?;
        intercept(true)?;
        let outcome = match self.use_mouse(&source, &Mouse::new(Gesture::Down))? {
            Some(obstacle) => Outcome::Blocked(obstacle),
            None => self.carry(&pointer, target)?,
        };
        if !matches!(outcome, Outcome::Done(_)) {
            pointer.cancel_drag(&frame.tab)?;
        }
        intercept(false)?;
        input::finish(frame, None)?;
        Ok(outcome)
    }

    /// Goes on with a drag whose button is down at `start`.
    fn carry(&self, start: &Pointer, target: Nodes<'_>) -> Result<Outcome> {
        let (frame, tab) = (self.frame, &self.frame.tab);
        // A drop zone may appear only once the drag has begun, so the target is looked for after this.
        for distance in [DRAG_THRESHOLD / 2.0, DRAG_THRESHOLD] {
            start.shifted(distance).hover(tab)?;
        }
        let mut carried = None;
        if frame.call_now("isDragging", json!([]))? {
            let data = tab.watch.wait(Some(self.end + WAIT_GRACE), |state| state.drag.take())?;
            carried = Some(data.ok_or_else(|| {
                Error::runtime("the browser began a drag, and did not hand it over")
            })?);
        }
        let gesture = if carried.is_some() { Gesture::Drop } else { Gesture::Drag };
        let finish = match self.place(target, gesture, End::Target)? {
            Ok(place) => Pointer::at(frame, place.centre())?,
            Err(outcome) => return Ok(outcome),
        };
        match carried {
            Some(data) => finish.drop_data(tab, &data)?,
            None => {
                for step in 1..=DRAG_STEPS {
                    start.toward(&finish, f64::from(step) / f64::from(DRAG_STEPS)).hover(tab)?;
                }
                // Some libraries learn of the element under the pointer one move late.
                finish.hover(tab)?;
                input::finish(frame, None)?;
                finish.release(tab)?;
            }
        }
        Ok(Outcome::Done(Value::None))
    }
}

/// What lies over a place of a frame, in the documents around that frame.
fn cover_of_frame(frame: &Frame, place: &Place) -> Result<Option<String>> {
    let (mut inner, mut point) = (frame.clone(), place.fractions());
    loop {
        let parent = inner.other(&inner.look(|state| state.parent.clone()));
        if parent.id.is_empty() {
            return Ok(None);
        }
        let Some(world) = parent.world(None)? else { return Ok(None) };
        // `adopt` needs the scripts to have run there.
        parent.call_now::<Data>("viewport", json!([]))?;
        let owner: NodeReference =
            frame.tab.get(&world.session, "DOM.getFrameOwner", json!({"frameId": inner.id}))?;
        let owner = parent.adopt(&owner)?;
        match parent.call_now::<std::result::Result<_, String>>(
            "throughFrame",
            json!([owner["$node"], point]),
        )? {
            Ok(outer_point) => point = outer_point,
            Err(cover) => return Ok(Some(cover)),
        }
        inner = parent;
    }
}
