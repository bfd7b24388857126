//! What a failed check shows, and how `T::EVENTUALLY` counts and stops.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, ClosedPort, Folder};

/// The lines of a failed test that tell a difference.
fn differences(folder: &Folder, file: &str) -> Vec<String> {
    let output = folder.lab(&["run", file]).fails_with("");
    let start = |line: &str| ["$", "line "].iter().filter_map(|start| line.find(start)).min();
    let lines = output.stdout.lines().filter(|line| line.contains(": expected "));
    lines.filter_map(|line| Some(line[start(line)?..].to_owned())).collect()
}

#[test]
fn one_missing_row_is_one_difference() {
    let rows = "LET all = (FOR id IN 1..1000 RETURN {id})\nLET rows = all[* FILTER .id != 200]\n";
    for check in ["T::EQ(rows, all)", "T::SUBSET(rows, all)", "rows == all"] {
        let folder = Folder::with(&[("a.fql", &format!("{rows}{check}"))]);
        assert_eq!(differences(&folder, "a.fql"), [r#"$[199]: expected {"id":200}, got nothing"#]);
    }
}

#[test]
fn a_snapshot_is_aligned_without_its_ignored_values() {
    let suite = "query: {text: 'RETURN FOR id IN [1, 3, 4, 5] RETURN {id, at: RANDOM::FLOAT()}'}
expect: {snapshot: rows.json, ignore: ['*.at']}";
    let stored: Vec<_> = (1..=5).map(|id| json!({"id": id, "at": 7})).collect();
    let folder = Folder::with(&[("a.yaml", suite), ("rows.json", &json!(stored).to_string())]);
    assert_eq!(differences(&folder, "a.yaml"), [r#"$[1]: expected {"id":2,"at":7}, got nothing"#]);
}

#[test]
fn texts_show_the_lines_that_differ() {
    let texts = r#"LET old = "a\nb\nc\nd\ne" LET new = "a\nc\nD\ne\n" "#;
    let expected = [
        r#"line 2: expected "b", got nothing"#,
        r#"line 3: expected "d", got "D""#,
        r#"line 5: expected nothing, got """#,
    ];
    for (check, prefix) in [("T::EQ(new, old)", ""), ("T::EQ({t: new}, {t: old})", "$.t, ")] {
        let folder = Folder::with(&[("a.fql", &format!("{texts}{check}"))]);
        assert_eq!(differences(&folder, "a.fql"), expected.map(|line| format!("{prefix}{line}")));
    }
}

#[test]
fn no_line_of_a_secret_is_shown() {
    let script = r#"T::EQ({note: "a\n" + @password}, {note: "a\nb\nc"})"#;
    let password = r#"--param=password:"Zk3vQ81x\nPw77hhTq""#;
    let output = Folder::with(&[("a.fql", script)]).lab(&["run", password, "a.fql"]);
    let shown = output.fails_with("$.note, line 2").stdout;
    assert!(!shown.contains("Zk3v") && !shown.contains("Pw77"), "{shown}");
}

#[test]
fn long_lists_with_nothing_in_common_are_still_explained() {
    let script = "T::EQ(RANGE(1, 100000), RANGE(100001, 200000))";
    Folder::with(&[("a.fql", script)]).lab(&["run", "a.fql"]).fails_with("and 99990 more");
}

#[test]
fn eventually_is_one_check() {
    let counter = "VAR n = 0\nFUNC next() { n += 1 RETURN n }\n";
    let cases = [
        ("T::EVENTUALLY(T::TRUE(true) AND T::EQ(next(), 3))", 1, 0),
        ("T::EVENTUALLY(next() == 2) AND n == 2", 1, 0),
        (
            "FUNC all() { next() FOR i IN [1, 2] { RETURN n > i } RETURN true }\nT::EVENTUALLY(all()) T::EQ(n, 3)",
            2,
            0,
        ),
        ("T::TRUE(true)\nT::EVENTUALLY(T::TRUE(true) AND T::EQ(next(), 0), 50ms)", 1, 1),
    ];
    for (script, passed, failed) in cases {
        let folder = Folder::with(&[("a.fql", &format!("{counter}{script}"))]);
        let output = folder.lab(&["run", "--reporter=json", "a.fql"]);
        let event = output.stdout.lines().nth(1).unwrap().parse::<serde_json::Value>().unwrap();
        assert_eq!(event["assertions"], json!({"passed": passed, "failed": failed}), "{output}");
        assert_eq!(output.code, Some(failed), "{output}");
    }
}

#[test]
fn the_deadline_stops_a_wait_which_says_what_it_saw() {
    for script in ["T::EVENTUALLY(2 + 2 == 5, 1h)?", "WAITFOR 2 + 2 == 5"] {
        let output =
            Folder::with(&[("a.fail.fql", script)]).lab(&["run", "--timeout=1", "a.fail.fql"]);
        output.fails_with("the test's limit is 1s").fails_with("4 == 5 is false");
    }
}

#[test]
fn a_server_that_never_answers_is_no_expected_error() {
    let port = ClosedPort::new();
    let script = format!("T::EVENTUALLY(IO::NET::HTTP::GET('{}'), 30ms)", port.url);
    let folder = Folder::with(&[("a.fail.fql", &script)]);
    folder.lab(&["run", ALLOW_LOCALHOST, "a.fail.fql"]).fails_with("T::EVENTUALLY waited 30ms");
}

#[test]
fn check_warns_of_an_escape_that_stays_as_typed() {
    let warned = [
        (r#""say \"hi\"""#, r#"put other quotes around the string: 'say "hi"'"#),
        (r"'it\'s'", r#"put other quotes around the string: "it's""#),
        (r#""M\u00fcller""#, "write the character itself: ü"),
        (r"`${1} \ud83d\ude00`", "write the character itself: 😀"),
        (r#""a\u00a0b""#, r#"write ENCODING::JSON_PARSE('"\u00a0"')"#),
        (r#"SPLIT("a", "\r\n")"#, r#"write ENCODING::JSON_PARSE('"\r"')"#),
        (r#""1" =~ "\\d+""#, r"write one backslash: `\d`"),
    ];
    let quiet = [
        r#""\d+\.\w*""#,
        r#""id=\"(\d+)\"""#,
        r#"REGEX_SPLIT("a", "\r\n")"#,
        r#""a" =~ "a=\"b\"""#,
        r#"ENCODING::JSON_PARSE('{"a": "\u00fc\"\r"}')"#,
        r#""C:\users\\u00fc""#,
        r#"1 // "\u00fc""#,
    ];
    let check = |value: &str| {
        let script = format!("T::NOT::NONE({value}\n)");
        Folder::with(&[("a.fql", &script)]).lab(&["check", "a.fql"]).succeeds().stdout
    };
    for (value, advice) in warned {
        let shown = check(value);
        assert!(shown.contains(advice) && shown.contains("1 warning\n"), "{shown}");
    }
    for value in quiet {
        assert!(check(value).contains("0 warnings"), "{}", check(value));
    }
}
