//! Finding and acting in a real browser.

use std::time::{Duration, Instant};

use serde_json::json;

use super::browser::flag;
use super::{run_cases, site};
use crate::support::Folder;

/// Long enough for a busy machine, and short enough for the cases that must run out of it.
const TIMEOUT: &str = "--action-timeout=1s";

#[test]
#[ignore = "needs a browser"]
fn finding_cases_hold() {
    run_cases("finding.yaml", "cdp", "account.html", &[&flag(), "--action-timeout=100ms"]);
}

#[test]
#[ignore = "needs a browser"]
fn action_cases_hold() {
    run_cases("actions.yaml", "cdp", "stage.html", &[&flag(), TIMEOUT]);
}

#[test]
#[ignore = "needs a browser"]
fn a_failure_shows_the_last_actions_and_no_password() {
    let (site, folder) = (site(), Folder::new());
    let script = format!(
        "LET page = DOCUMENT('{}/account.html', 'cdp')
         FILL(page, BY::LABEL('Card code'), CONCAT('plum', 'cake'))
         INPUT(page, '#secret', CONCAT('to', 'ffee'))
         PRESS(page, 'Tab')
         T::VISIBLE(page, 'h1')
         T::VALUE(page, '#secret', '')",
        site.url
    );
    let output = folder.write("a.fql", script).lab(&["run", &flag(), TIMEOUT, "a.fql"]);
    let output = output
        .fails_with(r#"action: FILL BY::LABEL("Card code") ("#)
        .fails_with("action: INPUT `#secret` (")
        .fails_with("action: PRESS Tab (")
        .fails_with("Assertions: 1 passed, 1 failed");
    assert!(!output.stdout.contains("plumcake") && !output.stdout.contains("toffee"), "{output}");
}

#[test]
#[ignore = "needs a browser"]
fn the_script_under_test_does_not_wait_for_a_match() {
    let (site, folder) = (site(), Folder::new());
    let open = format!("LET page = DOCUMENT('{}/account.html', 'cdp')\n", site.url);
    folder
        .write("click.fql", format!("{open}CLICK(page, '#banner') RETURN CLICK(page, '#banner')"));
    folder.write("hover.fql", format!("{open}RETURN HOVER(page, '#banner')"));
    let check = json!({"text": "T::FALSE(@lab.data.query.result)"});
    folder.write("a.yaml", json!({"query": {"ref": "click.fql"}, "assert": check}).to_string());
    let error = json!({"error": {"contains": "element(s) not found"}});
    folder.write("b.yaml", json!({"query": {"ref": "hover.fql"}, "expect": error}).to_string());
    // A wait would outlast the test.
    let flags = [&flag(), "--action-timeout=1h", "--timeout=60", "a.yaml", "b.yaml"];
    folder.run(&flags).reports(&["a.yaml", "b.yaml"], &[]);
}

#[test]
#[ignore = "needs a browser"]
fn slow_motion_pauses_before_each_action() {
    let (site, folder) = (site(), Folder::new());
    let script = format!(
        "LET page = DOCUMENT('{}/form.html', 'cdp') HOVER(page, '#ask') PRESS(page, 'Tab')",
        site.url
    );
    let start = Instant::now();
    folder
        .write("a.fql", script)
        .run(&[&flag(), "--slow-mo=1500ms", "a.fql"])
        .reports(&["a.fql"], &[]);
    assert!(start.elapsed() >= Duration::from_secs(3));
}
