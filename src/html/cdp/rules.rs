//! What each target of a page is told before it runs.

use std::sync::Arc;

use serde_json::json;

use super::interception::{self, Interception};
use super::protocol::{self, RESUME, WORLD};
use super::websocket_policy;
use crate::data::{Data, Map};
use crate::fql::Result;
use crate::html::settings::{Settings, Viewport};
use crate::net::{Client, Policy, Url};
use crate::recording::Tape;

/// The name of a `beforeDocument` script in a stack trace.
pub const INIT_SCRIPT: &str = "initScript";

pub type Command = (&'static str, Data);

/// A page shares them with its popups.
pub struct Rules {
    pub client: Arc<Client>,
    pub interception: Interception,
    for_requests: Vec<Command>,
    for_documents: Vec<Command>,
    for_pages: Vec<Command>,
    /// Adds the `beforeDocument` script.
    pub init_script: Option<Command>,
}

/// Each is also told what those before it are.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum TargetKind {
    Worker,
    Frame,
    Page,
}

/// Refuses a URL that a page may not load.
pub fn check_url(client: &Client, url: &str) -> Result<()> {
    Ok(client.check_page_request(&Url::parse(url)?)?)
}

/// What a blank tab is told as soon as it exists, so that it is ready when a script takes it.
/// Nothing here depends on a test. The test's [`Rules`] follow before the tab loads anything.
pub fn for_blank_tab() -> Vec<Command> {
    let resume = vec![(RESUME, json!({}))];
    [watch_requests(), watch_documents(), for_pages(&Viewport::default()), resume].concat()
}

impl Rules {
    pub fn new(client: &Arc<Client>, tape: Option<Arc<Tape>>, settings: &mut Settings) -> Self {
        let blocked = std::mem::take(&mut settings.blocked_resources);
        let routes = std::mem::take(&mut settings.routes);
        let init_script = settings.init_script.as_ref().filter(|script| script.before_document);
        let init_script = init_script.map(|script| {
            // The name comes first, or a syntax error would hide it.
            let source = format!("//# sourceURL={INIT_SCRIPT}\n{}", script.source);
            ("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))
        });
        Self {
            client: Arc::clone(client),
            for_requests: for_requests(client.policy(), tape.as_deref(), settings),
            interception: Interception::new(client, tape, blocked, routes),
            for_documents: for_documents(client.policy()),
            for_pages: for_pages(&settings.viewport),
            init_script,
        }
    }

    /// All but [`Self::init_script`].
    pub fn commands(&self, kind: TargetKind) -> Vec<Command> {
        let mut commands = vec![self.interception.enable()];
        commands.extend_from_slice(&self.for_requests);
        if kind >= TargetKind::Frame {
            commands.extend_from_slice(&self.for_documents);
        }
        if kind == TargetKind::Page {
            commands.extend_from_slice(&self.for_pages);
        }
        commands
    }
}

fn watch_requests() -> Vec<Command> {
    vec![("Network.enable", json!({})), ("Target.setAutoAttach", protocol::auto_attach())]
}

fn for_requests(policy: &Policy, tape: Option<&Tape>, settings: &Settings) -> Vec<Command> {
    let mut commands = watch_requests();
    if tape.is_some_and(|tape| tape.is_recording() || tape.is_replaying()) {
        commands.push(interception::skip_cache());
    }
    let mapped = tape.map(Tape::mapped_hosts).unwrap_or_default();
    if let Some(conditions) = websocket_policy::conditions(policy, mapped) {
        commands.push((websocket_policy::COMMAND, conditions));
    }
    if !settings.headers.is_empty() {
        let mut headers = Map::new();
        for (name, value) in &settings.headers {
            let earlier = headers.get(name).and_then(Data::as_str).map(|text| format!("{text}, "));
            headers.insert(name.clone(), (earlier.unwrap_or_default() + value).into());
        }
        commands.push(("Network.setExtraHTTPHeaders", json!({"headers": headers})));
    }
    if let Some(user_agent) = &settings.user_agent {
        commands.push(("Network.setUserAgentOverride", json!({"userAgent": user_agent})));
    }
    commands
}

fn watch_documents() -> Vec<Command> {
    vec![
        ("Page.enable", json!({})),
        ("Runtime.enable", json!({})),
        // Gives every document an isolated world from its start.
        ("Page.addScriptToEvaluateOnNewDocument", json!({"source": "", "worldName": WORLD})),
    ]
}

fn for_documents(policy: &Policy) -> Vec<Command> {
    let mut commands = watch_documents();
    let tls = &policy.connections.tls;
    if tls.is_insecure() {
        commands.push(("Security.setIgnoreCertificateErrors", json!({"ignore": true})));
    } else if !tls.authorities().is_empty() {
        // The browser then asks about each certificate that it does not trust.
        commands.push(("Security.enable", json!({})));
        commands.push(("Security.setOverrideCertificateErrors", json!({"override": true})));
    }
    commands
}

fn for_pages(viewport: &Viewport) -> Vec<Command> {
    vec![
        ("Emulation.setDeviceMetricsOverride", metrics(viewport)),
        // Or only one of the tabs of concurrent tests would have the focus.
        ("Emulation.setFocusEmulationEnabled", json!({"enabled": true})),
    ]
}

fn metrics(viewport: &Viewport) -> Data {
    let mut metrics = json!({
        "width": viewport.width, "height": viewport.height, "mobile": viewport.mobile,
        "deviceScaleFactor": viewport.scale_factor,
        "screenWidth": viewport.width, "screenHeight": viewport.height,
    });
    if viewport.landscape {
        metrics["screenOrientation"] = json!({"type": "landscapePrimary", "angle": 90});
    }
    metrics
}
