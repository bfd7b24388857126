//! Taking a picture that is the same each time.

use std::time::Instant;

use serde_json::json;

use super::frame::{CALL_FUNCTION, DOCUMENT_PATIENCE, Frame, thrown};
use super::page_world::Handle;
use super::protocol::{self, replies};
use crate::data::Data;
use crate::fql::{Error, Result};
use crate::html::dom::{DOCUMENT, NodeId};
use crate::html::page::Subject;
use crate::html::picture::{MAX_PIXELS, too_large};
use crate::html::values;

const IS_VISIBLE: &str = "function () {
    const { width, height } = this.getBoundingClientRect();
    return width > 0 && height > 0 && this.checkVisibility({ visibilityProperty: true });
}";

/// In CSS pixels.
#[derive(Clone, Copy)]
struct Area {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

pub fn take(frame: &Frame, subject: Subject) -> Result<Option<Vec<u8>>> {
    let (tab, page) = (&frame.tab, Frame::main(&frame.tab));
    page.follow_action_patiently()?;
    let mut restorers = vec![hold_still(&page)?];
    let shown = tab
        .watch
        .state()
        .frames
        .iter()
        .filter(|it| it.world.is_some())
        .map(|it| it.id.clone())
        .collect::<Vec<_>>();
    for id in shown.iter().filter(|id| **id != page.id) {
        match hold_still(&page.other(id)) {
            Ok(restorer) => restorers.push(restorer),
            // A frame may go away meanwhile.
            Err(error) if error.is_catchable() => {}
            Err(error) => return Err(error),
        }
    }
    let png = capture(frame, subject);
    for restorer in restorers {
        tab.router.tell(
            &restorer.session,
            CALL_FUNCTION,
            &restorer.call("function () { this(); }", &[]),
        );
    }
    png
}

/// Gives the function that lets the frame move again.
fn hold_still(frame: &Frame) -> Result<Handle> {
    let (tab, document) = (&frame.tab, frame.isolated_handle(DOCUMENT)?);
    let mut params = document.call(include_str!("still.js"), &[]);
    params["awaitPromise"] = true.into();
    let id = tab.ask(&document.session, CALL_FUNCTION, &params);
    let reply = tab.reply(id, Some(Instant::now() + DOCUMENT_PATIENCE))?;
    let timed_out = || values::deadline_exceeded(DOCUMENT_PATIENCE, "the page's fonts and images");
    let reply = reply.ok_or_else(timed_out)?.map_err(Error::script)?;
    Handle::new(&document.session, thrown(protocol::read(CALL_FUNCTION, reply)?, "the driver")?)
}

fn capture(frame: &Frame, subject: Subject) -> Result<Option<Vec<u8>>> {
    let tab = &frame.tab;
    let layout = || tab.get::<replies::Layout>(&tab.session, "Page.getLayoutMetrics", json!({}));
    let mut params = json!({"format": "png"});
    match subject {
        Subject::Viewport => {}
        Subject::FullPage => {
            let size = layout()?.css_content_size;
            params["clip"] =
                clip(Area { left: 0.0, top: 0.0, right: size.width, bottom: size.height })?;
            params["captureBeyondViewport"] = true.into();
        }
        Subject::Element(node) => {
            let Some(area) = area_in_viewport(frame, node)? else { return Ok(None) };
            let view = layout()?.css_visual_viewport;
            let fits = area.left >= 0.0
                && area.top >= 0.0
                && area.right <= view.client_width
                && area.bottom <= view.client_height;
            params["clip"] = clip(area.moved(view.page_x, view.page_y))?;
            params["captureBeyondViewport"] = (!fits).into();
        }
    }
    tab.capture("Page.captureScreenshot", params).map(Some)
}

/// Scrolls the element into view first. Nothing if it is not visible.
fn area_in_viewport(frame: &Frame, node: NodeId) -> Result<Option<Area>> {
    let (tab, element) = (&frame.tab, frame.isolated_handle(node)?);
    if frame.call_function(&element.session, element.call(IS_VISIBLE, &[]))?.value != true {
        return Ok(None);
    }
    let object = json!({"objectId": element.object});
    tab.commands(&element.session, [("DOM.scrollIntoViewIfNeeded", object.clone())])?;
    let found: replies::BoxModel = tab.get(&element.session, "DOM.getBoxModel", object)?;
    let mut area = Area::around(found.model.border);

    // A frame of another site measures from its own corner.
    let (mut inner, mut session) = (frame.clone(), element.session);
    while session != tab.session {
        let outer = inner.other(&inner.look(|frame| frame.parent.clone()));
        let outer_session = outer.current_world()?.session;
        if outer_session != session {
            let owner: replies::NodeReference =
                tab.get(&outer_session, "DOM.getFrameOwner", json!({"frameId": inner.id}))?;
            let params = json!({"backendNodeId": owner.backend_node_id});
            let found: replies::BoxModel = tab.get(&outer_session, "DOM.getBoxModel", params)?;
            area = area.moved(found.model.content[0], found.model.content[1]);
        }
        inner = outer;
        session = outer_session;
    }
    Ok(Some(area))
}

/// An area of the page in whole pixels, rounded as the browser rounds a box that it draws.
fn clip(area: Area) -> Result<Data> {
    let (x, y) = (area.left.round().max(0.0), area.top.round().max(0.0));
    let (width, height) = ((area.right.round() - x).max(1.0), (area.bottom.round() - y).max(1.0));
    if width * height > MAX_PIXELS as f64 {
        return Err(too_large(width as usize, height as usize));
    }
    Ok(json!({"x": x, "y": y, "width": width, "height": height, "scale": 1}))
}

impl Area {
    fn around(quad: [f64; 8]) -> Self {
        let extreme = |axis: usize, choose: fn(f64, f64) -> f64| {
            quad[axis..].iter().step_by(2).copied().fold(quad[axis], choose)
        };
        let (left, top) = (extreme(0, f64::min), extreme(1, f64::min));
        Self { left, top, right: extreme(0, f64::max), bottom: extreme(1, f64::max) }
    }

    fn moved(self, x: f64, y: f64) -> Self {
        Self {
            left: self.left + x,
            top: self.top + y,
            right: self.right + x,
            bottom: self.bottom + y,
        }
    }
}
