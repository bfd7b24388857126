//! The router on messages that Chromium 156 sent, with no browser.
//!
//! The recorded page has a frame named `inner`, an image that is missing and one that `ignore`
//! blocks. It logs a warning, shows a prompt and throws. Then a click opens a popup.

use super::*;
use crate::html::settings::{BlockedResource, Settings};
use crate::net::Client;
use crate::pattern::Glob;

const RECORDING: &str = include_str!("../../../../fixtures/pages/messages.jsonl");

#[derive(Clone, Default)]
struct Sent(Arc<Mutex<Vec<Data>>>);

impl Outlet for Sent {
    fn send(&self, text: String) -> Result<()> {
        lock(&self.0).push(serde_json::from_str(&text).unwrap());
        Ok(())
    }

    fn close(&self) {}
}

impl Sent {
    fn of(&self, method: &str) -> Vec<Data> {
        lock(&self.0).iter().filter(|command| command["method"] == method).cloned().collect()
    }
}

fn open_tab() -> (Router, Arc<WatchedState>, Sent) {
    let sent = Sent::default();
    let router = Router::new(Arc::new(sent.clone()), json!({}));
    let tab = router.open(TabContext::Own, false);
    let blocked = BlockedResource { url: Glob::new("*/blocked.png").ok(), kind: None };
    let mut settings = Settings { blocked_resources: vec![blocked], ..Settings::default() };
    tab.rules.get_or_init(|| Arc::new(Rules::new(&Arc::new(Client::open(0)), None, &mut settings)));
    (router, tab, sent)
}

fn replay(router: &Router, recording: &str) {
    recording.lines().for_each(|line| router.route(line).unwrap());
}

#[test]
fn a_load_leaves_its_frames_response_and_console_in_the_tabs_state() {
    let (router, tab, _) = open_tab();
    replay(&router, RECORDING);
    let state = tab.state();
    assert_eq!(state.failure, None);
    let frames: Vec<_> = (state.frames.iter())
        .map(|frame| (&*frame.name, frame.url.rsplit('/').next().unwrap(), frame.is_loading))
        .collect();
    assert_eq!(frames, [("", "", false), ("inner", "inner.html", false)]);
    // The pages' own worlds are 2 and 4.
    let worlds: Vec<_> = state.frames.iter().map(|f| f.world.as_ref().unwrap().number).collect();
    assert_eq!(worlds, [3, 5]);
    assert_eq!(state.network.document.as_ref().unwrap().status, 200);
    assert!(state.network.types().is_empty());
    let console = Vec::from(state.console.lines.clone()).join("\n");
    for line in ["missing.png 404", "warning: ready {n: 1}", "prompt: Name?", "uncaught: TypeError"]
    {
        assert!(console.contains(line), "no {line} in {console}");
    }
}

#[test]
fn dialogs_and_paused_requests_are_answered_with_no_script() {
    let (router, _, sent) = open_tab();
    replay(&router, RECORDING);
    let answer = &sent.of("Page.handleJavaScriptDialog")[0]["params"];
    assert_eq!(*answer, json!({"accept": true, "promptText": "Ada"}));
    assert_eq!(sent.of("Fetch.failRequest")[0]["params"]["requestId"], "interception-job-3.0");
    assert_eq!(sent.of("Fetch.continueRequest").len(), 4);
}

#[test]
fn a_popup_is_put_under_the_policy_before_it_runs() {
    let (router, tab, sent) = open_tab();
    replay(&router, RECORDING);
    // The first to resume is the blank tab.
    let (enable, resume) = (&sent.of("Fetch.enable")[0], &sent.of(RESUME)[1]);
    assert_ne!(enable["sessionId"], tab.state().session);
    assert_eq!(enable["sessionId"], resume["sessionId"]);
    assert!(enable["id"].as_u64() < resume["id"].as_u64());
}

#[test]
fn an_error_page_is_a_failed_load_even_if_no_reason_has_come() {
    let is_kept = |line: &&str| !line.contains("Network.responseReceived");
    let unanswered = RECORDING.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    for (recording, has_failed) in [(RECORDING, false), (&*unanswered, true)] {
        let (router, tab, _) = open_tab();
        let error_page = r#""frame":{"unreachableUrl":"http://shop.test/","#;
        replay(&router, &recording.replace(r#""frame":{"#, error_page));
        assert_eq!(tab.state().navigations[0].error.is_some(), has_failed);
    }
}

#[test]
fn a_tab_that_was_given_up_before_it_came_is_closed() {
    let (router, tab, sent) = open_tab();
    router.close(&tab);
    replay(&router, RECORDING.lines().next().unwrap());
    assert_eq!(sent.of("Target.disposeBrowserContext").len(), 1);
    assert!(sent.of(CREATE_TARGET).is_empty());
}

#[test]
fn an_event_that_lacks_a_field_fails_its_tab_alone() {
    let (router, tab, _) = open_tab();
    replay(&router, &RECORDING.replace("parentFrameId", "parent"));
    let failure = tab.state().failure.clone().unwrap();
    assert!(failure.ends_with("Page.frameAttached: missing field `parentFrameId`"), "{failure}");
    assert!(router.is_alive());
}
