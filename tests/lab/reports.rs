//! The reporters and the JUnit file.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{ALLOW_LOCALHOST, Folder, LAB, Process, QUOTE, Reply, Server, in_shell};

const HOSTILE: &str = "<a b=\"c\">&]]>\u{1b}[31m\u{0}\u{2028}\n::error::x ##[error]y%0A";
/// A part of a file's name, and how reports show it. Windows allows fewer characters.
const IN_NAME: [&str; 2] =
    if cfg!(windows) { ["&\u{9b}", "&\\u009b"] } else { ["<&>\u{1b}", "<&>\\u001b"] };

/// A server, and a script that fails the first time it asks that server.
fn flaky() -> (Server, String) {
    let server = Server::start(|request| Reply::new(200, request.index.to_string()));
    let script =
        format!("RETURN T::NOT::EQ(TO_STRING(IO::NET::HTTP::GET('{}/n')), '0')", server.url);
    (server, script)
}

fn hostile() -> Folder {
    let name = format!("t/a,{}.fql", IN_NAME[0]);
    let folder = Folder::with(&[(&name, "PRINT(@text)\nRETURN T::FAIL(@text)")]);
    folder.write("text.json", json!({ "text": HOSTILE }).to_string());
    folder
}

#[test]
fn the_console_explains_a_failure_and_its_rerun_command_works() {
    let folder = Folder::with(&[
        (
            "t/a.yaml",
            "name: Sum\nquery: {text: RETURN 1}\nassert: {text: 'RETURN T::EQ(1, 1) AND T::EQ(2, 2)'}",
        ),
        ("t/it's b.fql", "PRINT('so far')\n\tRETURN T::EQ(@n, 2)"),
    ]);
    let output =
        folder.lab(&["run", "t", "--param=n:[1, 2],apiKey:hunter2,keyword:tea", "--shard=1/1"]);
    let mut rest = output.stdout.as_str();
    for part in [
        "✓ t/a.yaml: Sum (",
        ")\n  └─ Assertions: 2 passed, 0 failed\n✗ t/it's b.fql (",
        "  └─ Assertions: 0 passed, 1 failed\n\nFailures:\n\n✗ t/it's b.fql\n  error: assertion error",
        "   --> t/it's b.fql:2:9\n  2 |     RETURN T::EQ(@n, 2)\n    |            ^^^^^^^^^^^^\n",
        "  print: so far\n\nTests: 1 passed, 1 failed\nTime: ",
        "\n\nRerun the failures:\n  lab ",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in {output}")).1;
    }
    assert!(!output.stdout.contains('\u{1b}') && !output.stdout.contains("hunter2"), "{output}");
    let flags = format!("{QUOTE}--param=apiKey:***{QUOTE} --param=keyword:tea ");
    assert!(rest.contains(&flags), "{rest}");
    let mut shell = in_shell(&format!("\"{LAB}\" {} --reporter=simple", rest.trim()));
    let rerun = Process::start(
        shell.current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()),
    )
    .finish();
    rerun.reports(&[], &["t/it's b.fql"]).fails_with("[1, 2]");
}

#[test]
fn logs_show_for_a_failure_or_when_asked() {
    let server = Server::start(|_| Reply::new(201, ""));
    let script =
        format!("PRINT('hello') LET page = IO::NET::HTTP::GET('{}/x') RETURN 1 / @n", server.url);
    let folder = Folder::with(&[("a.fql", &script)]);
    for reporter in ["console", "simple", "json", "github"] {
        let shows = |variables: &[_], flags: &[_]| {
            let arguments =
                [&["run", "a.fql", ALLOW_LOCALHOST, "--reporter", reporter], flags].concat();
            let stdout = folder.lab_with(variables, &arguments).stdout;
            (stdout.contains("hello"), stdout.contains("/x -> 201 ("))
        };
        assert_eq!(shows(&[], &["-p=n:1"]), (false, false));
        assert_eq!(shows(&[], &["-p=n:0"]), (true, true));
        assert_eq!(shows(&[], &["-p=n:1", "--verbose"]), (true, true));
        assert_eq!(shows(&[("LOG_LEVEL", "debug")], &["-p=n:1"]), (true, true));
    }
}

#[test]
fn json_gives_one_event_a_line() {
    let (_server, script) = flaky();
    let folder = hostile();
    folder.write("t/b.fql", script);
    let output = folder.lab(&[
        "run",
        "t",
        "--reporter=json",
        "--param-file=text.json",
        "-a=2",
        ALLOW_LOCALHOST,
    ]);
    let events: Vec<Value> =
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [start, failed, flaky, summary] = &events[..] else { panic!("{output}") };
    assert_eq!(*start, json!({"event": "start", "tests": 2}));
    assert_eq!(
        json!([failed["status"], failed["errors"][0]["line"], failed["log"][0]["text"]]),
        json!(["failed", 2, HOSTILE])
    );
    assert_eq!(
        json!([flaky["status"], flaky["flaky"], flaky["retries"][0]["log"][0]["status"]]),
        json!(["passed", true, 200])
    );
    assert_eq!(json!([summary["passed"], summary["failed"], summary["flaky"]]), json!([1, 1, 1]));
}

#[test]
fn text_from_a_test_stays_text() {
    let run =
        |reporter| hostile().lab(&["run", "t", "--param-file=text.json", "--reporter", reporter]);
    for reporter in ["console", "simple", "json", "github"] {
        let output = run(reporter).fails_with("]]>");
        assert!(!output.stdout.contains(['\u{1b}', '\0', '\u{2028}']), "{output}");
    }
    let simple = run("simple");
    assert!(
        simple.stdout.lines().count() == 2 && simple.verdicts()[0].error.contains(HOSTILE),
        "{simple}"
    );
    let github = run("github").stdout;
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    let commands: Vec<_> = github.lines().filter(is_command).collect();
    let [annotation] = commands[..] else { panic!("{github}") };
    assert!(
        annotation
            .starts_with(&format!("::error file=t/a%2C{}.fql,line=2,col=8,title=", IN_NAME[1])),
        "{github}"
    );
    assert!(annotation.contains("%0A::error::x") && annotation.contains("y%250A"), "{github}");
}

#[test]
fn an_annotation_names_its_file_from_the_workspace() {
    let folder = Folder::with(&[
        ("repo/api/t/a.yaml", "ref: ../../lib/b.fql"),
        ("repo/lib/b.fql", "T::FAIL()"),
        ("outside.fql", "T::FAIL()"),
    ]);
    let annotated = |workspace: &str, location: &str| {
        let mut command = folder.command(&["run", "--reporter=github", location]);
        command.current_dir(folder.path().join("repo/api")).env("GITHUB_WORKSPACE", workspace);
        let stdout = Process::start(&mut command).finish().stdout;
        stdout.split_once("::error file=").unwrap().1.split(",line=").next().unwrap().to_owned()
    };
    let workspace = folder.path().join("repo").display().to_string();
    for location in ["t", "./t/a.yaml", "../lib", &format!("{workspace}/api/t")] {
        assert_eq!(annotated(&workspace, location), "lib/b.fql", "{location}");
    }
    assert_eq!(annotated(&format!("{workspace}/api/../"), "t"), "lib/b.fql");
    assert_eq!(annotated(&workspace, "../../outside.fql"), "../../outside.fql");
    assert_eq!(annotated("", "../lib/b.fql"), "../lib/b.fql");
}

#[test]
fn junit_is_well_formed_and_tells_of_failures_retries_and_tests_not_run() {
    let (_server, script) = flaky();
    let folder = hostile();
    folder.write("t/0.fql", script).write("t/z.fql", "RETURN 1");
    let flags = [
        "t",
        "--param-file=text.json",
        "-a=2",
        "--fail-fast",
        "--junit=out/r.xml",
        ALLOW_LOCALHOST,
    ];
    folder.run(&flags).fails_with("not_run=1");
    let xml = folder.read("out/r.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let suite = named("testsuite").next().unwrap();
    assert_eq!(
        ["tests", "failures", "skipped"].map(|name| suite.attribute(name).unwrap()),
        ["3", "1", "1"]
    );
    let children = |case: roxmltree::Node| {
        assert!(case.attribute("time").unwrap().parse::<f64>().is_ok());
        let names = case
            .children()
            .filter(|node| node.is_element())
            .map(|node| node.tag_name().name().to_owned());
        format!("{}: {}", case.attribute("name").unwrap(), names.collect::<Vec<_>>().join(" "))
    };
    let expected = [
        "t/0.fql: flakyFailure system-out",
        &*format!("t/a,{}.fql: failure rerunFailure system-out", IN_NAME[1]),
        "t/z.fql: skipped",
    ];
    assert_eq!(named("testcase").map(children).collect::<Vec<_>>(), expected);
    let failure = named("failure").next().unwrap();
    assert!(failure.attribute("message").unwrap().contains("<a b=\"c\">&]]>\\u001b[31m"), "{xml}");
    assert!(failure.text().unwrap().contains("2 | RETURN T::FAIL(@text)"), "{xml}");

    for (flag, status) in [("--exclude=t", 1), ("--param=x", 2), ("--reporter=jsno", 2)] {
        folder.write("out/r.xml", "an older report");
        assert_eq!(folder.run(&["t", flag, "--junit=out/r.xml"]).code, Some(status));
        let xml = folder.read("out/r.xml");
        let document = roxmltree::Document::parse(&xml).unwrap();
        assert!(document.descendants().any(|node| node.has_tag_name("failure")), "{xml}");
    }
}

#[test]
fn a_flaky_test_is_marked_and_can_fail_the_run() {
    for (flag, code, mark) in [("--fail-on-flaky=false", 0, "WARN"), ("--fail-on-flaky", 1, "FAIL")]
    {
        let (_server, script) = flaky();
        let output =
            Folder::with(&[("a.fql", &script)]).run(&["a.fql", "-a=3", ALLOW_LOCALHOST, flag]);
        assert!(
            output.stdout.starts_with(mark) && output.stdout.contains("flaky: attempt 1 failed"),
            "{output}"
        );
        assert_eq!((output.code, output.verdict("a.fql").attempts), (Some(code), 2));
    }
}

#[test]
fn the_last_words_of_a_failed_run_do_not_look_like_a_command() {
    let output = Folder::with(&[("a.fql", "T::EQ(1, 2)")]).lab(&["run", "a.fql"]);
    assert_eq!(output.stderr, "\nThe run has errors.\n");
}
