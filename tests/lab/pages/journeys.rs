//! Whole journeys through a ferry company's site. Each passes there, and fails once one thing that
//! it covers is broken.

use std::fs;
use std::path::Path;

use super::{FIXTURES, browser, html};
use crate::support::{ALLOW_LOCALHOST, Folder, Output, Server};

/// A journey, a text of the site, what replaces it, and a part of the journey's error then.
const BREAKAGES: [(&str, &str, &str, &str); 8] = [
    ("booking-form.yaml", "<select", "<datalist", "false"),
    ("booking.yaml", "9 crowns", "90 crowns", "90 crowns"),
    ("handheld.fql", "\"Handheld\"", "\"Tablet\"", "to be displayed"),
    ("islands-menu.yaml", "#islands:hover", "#islands:focus", "not visible"),
    ("next-sailing.fql", "forecast.hidden = true", "", "to be hidden"),
    ("timetable-links.yaml", "?leaves=", "?at=", "above 0, got 0"),
    ("timetable-matches-feed.fql", "<th>16:15", "<th>16:45", "16:45"),
    ("walk-on-fare.yaml", "6 crowns", "free", "false"),
];

fn ferry_site(replacement: Option<(&'static str, &'static str)>) -> Server {
    Server::start(move |request| {
        let name = request.path[1..].split('?').next().filter(|name| !name.is_empty());
        let path = Path::new(FIXTURES).join("ferry").join(name.unwrap_or("index.html"));
        match (fs::read_to_string(path), replacement) {
            (Ok(text), Some((old, new))) => html(200, text.replace(old, new)),
            (Ok(text), None) => html(200, text),
            (Err(_), _) => html(404, ""),
        }
    })
}

fn run(site: &Server, patience: &str, journeys: &[&str]) -> Output {
    let folder = Folder::new();
    for entry in fs::read_dir(Path::new(FIXTURES).join("journeys")).unwrap().flatten() {
        folder.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    let flags = [
        &browser::flag(),
        ALLOW_LOCALHOST,
        "--concurrency=2",
        &format!("--param=ferry:{}", site.url),
        &format!("--param=patience:{patience}"),
    ];
    folder.run(&[&flags, journeys].concat())
}

#[test]
#[ignore = "needs a browser"]
fn journeys_pass_on_the_whole_site() {
    let (site, journeys) = (ferry_site(None), BREAKAGES.map(|(journey, ..)| journey));
    run(&site, "20000", &journeys).reports(&journeys, &[]);
    assert!(site.paths().contains(&"/reservation".into()), "the booking's cleanup did not run");
}

#[test]
#[ignore = "needs a browser"]
fn each_journey_fails_on_its_own_breakage() {
    for (journey, old, new, cause) in BREAKAGES {
        let output = run(&ferry_site(Some((old, new))), "500", &[journey]).reports(&[], &[journey]);
        assert!(output.verdict(journey).error.contains(cause), "{output}");
    }
}
