//! Ordinary slips are never green, and what is counted as a check really ran.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, ClosedPort, Folder};

/// The cases are in `fixtures/slips.txt`.
#[test]
fn each_slip_fails_and_its_mended_twin_passes() {
    let (folder, port) = (Folder::new(), ClosedPort::new());
    let cases = include_str!("../../fixtures/slips.txt")
        .replace("$RESULT", "@lab.data.query.result")
        .replace("$DOWN", &port.url);
    let mut expected = Vec::new();
    for case in cases.split("\n=== ").skip(1) {
        let (header, text) = case.split_once('\n').unwrap();
        let (name, parts) = header.split_once(' ').unwrap();
        let (slip, mended) = text.split_once("\n--- mended\n").unwrap();
        folder.write(&format!("slip/{name}"), slip).write(&format!("mended/{name}"), mended);
        expected.push((name, parts));
    }
    let output = folder.run(&[ALLOW_LOCALHOST, "slip", "mended"]);
    assert_eq!(output.verdicts().len(), 2 * expected.len(), "{output}");
    let mut faults = Vec::new();
    for (name, parts) in expected {
        let slip = output.verdict(&format!("slip/{name}"));
        if slip.passed || !parts.split(" … ").all(|part| slip.error.contains(part)) {
            faults.push(format!("expected {parts}, got {slip:?}"));
        }
        let mended = output.verdict(&format!("mended/{name}"));
        if !mended.passed {
            faults.push(format!("{mended:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_script_under_test_behaves_as_on_ferret() {
    let script = "1 == 2\nWAITFOR 1 == 2 TIMEOUT 10ms\nFOR n IN [1] RETURN n == 2\nRETURN false";
    let suite = "query: {ref: s.fql}\nassert: {text: T::FALSE(@lab.data.query.result)}";
    let folder = Folder::with(&[("s.fql", script), ("a.yaml", suite)]);
    folder.run(&["a.yaml", "s.fql"]).reports(&["a.yaml"], &["s.fql"]);
    assert_eq!(folder.lab(&["eval", "s.fql"]).json(), false);
}

#[test]
fn only_checks_that_ran_are_counted() {
    let suite = |rest: &str| format!("query: {{text: RETURN 1 / @n, params: {{n: 1}}}}\n{rest}");
    let cases = [
        ("a.fql", "RETURN 1".to_owned(), 0, 0),
        ("b.fql", "RETURN 1 / 0".to_owned(), 0, 0),
        ("c.fql", "T::TRUE(true)\n1 == 1 AND 2 == 2\nRETURN 2 > 1".to_owned(), 3, 0),
        ("d.fql", "WAITFOR true\nLET _ = 1 == 1\nFOR n IN 1..3 RETURN n > 0".to_owned(), 4, 0),
        ("e.fql", "T::TRUE(true)\n1 == 2\nT::TRUE(true)".to_owned(), 1, 1),
        ("f.yaml", suite("assert: {text: 'RETURN T::EQ(1, 1)'}"), 1, 0),
        ("g.yaml", suite("assert: {text: RETURN @lab.data.query.result}"), 1, 0),
        ("h.yaml", suite("expect: {snapshot: one.json}"), 1, 0),
        ("i.yaml", suite("expect: {error: {}}").replace("n: 1", "n: 0"), 1, 0),
    ];
    let folder = Folder::with(&[("one.json", "1")]);
    for (name, text, passed, failed) in cases {
        let output = folder.write(name, text).lab(&["run", "--reporter=json", name]);
        let event = output.stdout.lines().nth(1).unwrap().parse::<serde_json::Value>().unwrap();
        assert_eq!(event["assertions"], json!({ "passed": passed, "failed": failed }), "{name}");
    }
    assert!(folder.lab(&["run", "a.fql"]).stdout.contains("Assertions: none counted"));
}

#[test]
fn a_test_that_fails_for_being_flaky_is_still_called_flaky() {
    let script = "LET seen = IO::FS::READ('seen')?\nIO::FS::WRITE('seen', TO_BINARY('1'))\nT::NOT::NONE(seen)";
    let arguments = ["run", "--reporter=json", "-a=2", "--fail-on-flaky", "a.fql"];
    let output = Folder::with(&[("a.fql", script)]).lab(&arguments);
    output.fails_with(r#""status":"failed","flaky":true"#);
}
