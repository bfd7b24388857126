//! `T::SCREENSHOT` in a real browser.

use std::fs;

use super::browser::flag;
use super::html;
use crate::support::{Folder, Output, Server};

const UPDATE: &str = "--update-snapshots";
/// All that moves by itself, and a box below the first screen.
const PAGE: &str = "<style>@keyframes spin {to {rotate: 1turn}} @keyframes fade {from {opacity: 0}} body {margin: 0}</style>
    <h1 style='animation: fade 60s'>Tea</h1><p style='animation: spin 1s infinite; width: 20px'>x</p><input autofocus>
    <div style='height: 900px'></div><div id=box style='width: 40px; height: 10px; background: teal'></div>";

struct Project {
    folder: Folder,
    server: Server,
}

impl Project {
    fn new() -> Self {
        let server = Server::start(|request| match request.path.as_str() {
            "/framed" => {
                let other = request.header("host").unwrap().replace("127.0.0.1", "localhost");
                html(
                    200,
                    format!("<iframe src='http://{other}/' style='margin: 50px 30px'></iframe>"),
                )
            }
            _ => html(200, PAGE),
        });
        Self { folder: Folder::new(), server }
    }

    fn run(&self, script: &str, flags: &[&str]) -> Output {
        let options = "{driver: 'cdp', viewport: {width: 400, height: 300}}";
        let open = format!("LET page = DOCUMENT('{}/', {options})\n", self.server.url);
        self.folder.write("tests/a.fql", open + script);
        self.folder.lab(&[&["run", &flag(), "--action-timeout=2s", "tests"], flags].concat())
    }

    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.folder.path().join(name)).ok()
    }

    fn size(&self, name: &str) -> [u32; 2] {
        let png = self.bytes(name).unwrap();
        [16, 20].map(|start| u32::from_be_bytes(png[start..start + 4].try_into().unwrap()))
    }
}

#[test]
#[ignore = "needs a browser"]
fn pictures_are_written_only_on_request_and_then_hold() {
    let project = Project::new();
    let script =
        "T::SCREENSHOT(page, 'view.png') T::SCREENSHOT(page, 'shots/all.png', {fullPage: true})
                  T::SCREENSHOT(ELEMENT(page, '#box'), 'box.png')
                  T::EQ(PAGE::EVAL(page, '() => document.getAnimations().length'), 1)";
    project.run(script, &[]).fails_with("cannot read the picture view.png").fails_with(UPDATE);
    assert_eq!(project.bytes("tests/view.png"), None);
    assert!(project.run(script, &[UPDATE]).succeeds().to_string().contains("wrote the picture"));
    assert_eq!(project.size("tests/view.png"), [400, 300]);
    assert!(project.size("tests/shots/all.png")[1] > 1000);
    assert_eq!(project.size("tests/box.png"), [40, 10]);
    project.run(script, &["--times=2"]).succeeds();
    assert!(!project.run(script, &[UPDATE]).succeeds().to_string().contains("wrote"));

    let framed = "NAVIGATE(page, page.url + 'framed') T::SCREENSHOT(ELEMENT(page.frames[1], '#box'), 'box.png')";
    project.run(framed, &[]).succeeds();
}

#[test]
#[ignore = "needs a browser"]
fn a_difference_fails_beyond_the_tolerance_and_leaves_both_pictures() {
    let project = Project::new();
    project.run("T::SCREENSHOT(page, 'a.png')", &[UPDATE]).succeeds();
    let (kept, change) = (project.bytes("tests/a.png"), "INNER_TEXT_SET(page, 'h1', 'Tee')\n");
    project
        .run(&format!("{change}T::SCREENSHOT(page, 'a.png', {{tolerance: 0.01}})"), &[])
        .succeeds();
    let check = format!("{change}T::SCREENSHOT(page, 'a.png')");
    let read_only = ["--policy-fs-read-only", "--artifacts=saved"];
    project.run(&check, &read_only).fails_with("saved/1-tests-a.fql/attempt-1/a.diff.png");
    assert_eq!(project.bytes("tests/a.diff.png"), None);
    (project.run(&check, &[]))
        .fails_with("of 120000 pixels differ")
        .fails_with("the page is saved as tests/a.actual.png")
        .fails_with("the difference is saved as tests/a.diff.png");
    assert_eq!(project.size("tests/a.diff.png"), [400, 300]);
    assert!(project.bytes("tests/a.png") == kept && project.bytes("tests/a.actual.png") != kept);
    let hidden = "STYLE_SET(ELEMENT(page, 'h1'), 'display', 'none') T::SCREENSHOT(ELEMENT(page, 'h1'), 'a.png')";
    project.run(hidden, &[]).fails_with("the element is not visible");
}

#[test]
#[ignore = "needs a browser"]
fn an_update_obeys_the_rules_of_snapshots() {
    let project = Project::new();
    project.folder.write("tests/notes.png", "not a picture");
    let ticking = "PAGE::EVAL(page, '() => { setInterval(() => document.querySelector(`h1`).innerText = Date.now()) }')";
    let ticking = format!("{ticking} T::SCREENSHOT(page, 'b.png')");
    let twice = "T::SCREENSHOT(page, 'a.png') T::SCREENSHOT(ELEMENT(page, 'h1'), 'a.png')";
    for (script, flag, reason) in [
        ("T::SCREENSHOT(page, 'notes.png')", UPDATE, "the file exists and is not a PNG"),
        ("T::SCREENSHOT(page, 'a.fql')", UPDATE, "must end in .png"),
        ("T::SCREENSHOT(page, '../b.png')", "--policy-fs-root=tests", "outside both"),
        ("T::SCREENSHOT(page, 'b.png')", "--policy-fs-read-only", "read-only"),
        ("T::SCREENSHOT(page, 'b.png', {tolerance: 1})", UPDATE, "from 0 to below 1"),
        (&ticking, UPDATE, "the page keeps changing"),
        (twice, UPDATE, "give each result its own file"),
    ] {
        project.run(script, &[UPDATE, flag]).fails_with(reason);
    }
    assert_eq!(project.folder.read("tests/notes.png"), "not a picture");
    assert_eq!(project.bytes("tests/b.png").or(project.bytes("b.png")), None);
}
