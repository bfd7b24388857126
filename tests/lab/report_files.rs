//! Where reports and snapshots go: a full disk, links, pipes and descriptors.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use crate::support::{Folder, LAB, Output, Process};

/// Each flag, and how its report ends.
const REPORTS: &[(&str, &str)] = &[("--junit", "</testsuites>\n"), ("--html", "</html>\n")];
const UNFINISHED: &str = "did not finish";

/// Runs `script`, in which `$0` is Lab.
fn shell(folder: &Folder, script: &str) -> Output {
    let mut command = Command::new("sh");
    command.args(["-c", script, LAB]).current_dir(folder.path());
    Process::start(command.stdout(Stdio::piped()).stderr(Stdio::piped())).finish()
}

/// A write past `blocks` of 512 bytes fails, as on a full disk.
fn with_room(folder: &Folder, blocks: usize, arguments: &str) -> Output {
    shell(folder, &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run {arguments}"))
}

fn names_in(folder: &Folder, inner: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path().join(inner)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_full_disk_leaves_neither_half_a_report_nor_an_older_one() {
    let rows = format!("name: sum\neach: {:?}\ntext: T::INT(@row)", Vec::from_iter(0..2000));
    let folder = Folder::with(&[("a.yaml", &rows)]);
    for (flag, end) in REPORTS {
        let arguments = format!("a.yaml --reporter=simple {flag}=out/report");
        with_room(&folder, 100_000, &arguments).succeeds();
        with_room(&folder, 8, &arguments).fails_with("cannot write the");
        let report = folder.read("out/report");
        assert!(report.contains(UNFINISHED) && report.ends_with(end), "{report}");
        assert_eq!(names_in(&folder, "out"), ["report"]);

        with_room(&folder, 100_000, &arguments).succeeds();
        with_room(&folder, 0, &arguments).stops_with("cannot write out/report");
        assert!(names_in(&folder, "out").is_empty());
    }
}

#[test]
fn a_mistake_in_the_settings_leaves_no_older_report() {
    for (flag, _) in REPORTS {
        let key = format!("{}: report", &flag[2..]);
        let variable = format!("LAB_{}=report", flag[2..].to_uppercase());
        // The variables, the flags and the project's file.
        for (variables, flags, project) in [
            ("", format!("--no-such-flag {flag} report"), String::new()),
            ("", format!("--timeout=soon --help {flag}=report"), String::new()),
            ("", format!("{flag}=report --watch --timeout"), String::new()),
            ("", format!("{flag}=report"), "[".into()),
            ("LAB_TIMES=often", format!("{flag}=report"), String::new()),
            (&*variable, "--no-such-flag".into(), String::new()),
            ("", "--no-such-flag".into(), key.clone()),
            ("", String::new(), format!("timeuot: 1\n{key}")),
            ("", String::new(), format!("times: often\n{key}\nparams: 1")),
            ("", "--env=ci".into(), format!("environments: {{a: 1, ci: {{times: often, {key}}}}}")),
        ] {
            let folder =
                Folder::with(&[("a.fql", "1 == 1"), ("lab.yaml", &project), ("report", "green")]);
            let output = shell(&folder, &format!("{variables} \"$0\" run a.fql {flags}; echo $?"));
            assert_eq!(output.stdout, "2\n", "{flags} {project}");
            assert!(folder.read("report").contains(UNFINISHED), "{flags} {project}");
        }
    }
}

#[test]
fn a_full_disk_leaves_a_snapshot_as_it_was() {
    let suite = "query: {text: RETURN FOR n IN 1..9000 RETURN n}\nexpect: {snapshot: kept/a.json}";
    let folder = Folder::with(&[("a.yaml", suite), ("kept/a.json", "[1]")]);
    with_room(&folder, 8, "a.yaml --update-snapshots").fails_with("too large");
    assert_eq!(folder.read("kept/a.json"), "[1]");
    assert_eq!(names_in(&folder, "kept"), ["a.json"]);
}

#[test]
fn a_link_is_followed_and_stays_a_link() {
    for (flag, end) in REPORTS {
        let folder = Folder::with(&[("a.fql", "RETURN 1"), ("links/keep", "")]);
        let path = |name| folder.path().join(name);
        symlink("../real/report", path("links/near")).unwrap();
        symlink(path("links/near"), path("far")).unwrap();
        folder.run(&["a.fql", flag, "far"]).succeeds();
        fs::set_permissions(path("real/report"), fs::Permissions::from_mode(0o600)).unwrap();
        folder.run(&["a.fql", flag, "far"]).succeeds();
        let report = folder.read("real/report");
        assert!(report.contains("a.fql") && report.ends_with(end), "{report}");
        assert!(path("far").is_symlink() && path("links/near").is_symlink());
        assert_eq!(path("real/report").metadata().unwrap().permissions().mode() & 0o777, 0o600);

        symlink("circle", path("circle")).unwrap();
        folder.run(&["a.fql", flag, "circle"]).stops_with("cannot write circle");
    }
}

#[test]
fn a_pipe_or_a_descriptor_gets_the_report_once() {
    for (flag, end) in REPORTS {
        let folder = Folder::with(&[("a.fql", "RETURN 1")]);
        let run = format!("\"$0\" run a.fql --reporter=simple {flag}");
        for (script, has_console) in [
            (format!("{run}=/dev/stdout"), true),
            (format!("{run}=/dev/stdout >log; cat log"), true),
            (format!("{run}=/dev/fd/3 3>three >/dev/null; cat three"), false),
            (format!("mkfifo pipe; cat pipe & {run}=pipe >/dev/null; wait; test -p pipe"), false),
        ] {
            let text = shell(&folder, &script).succeeds().stdout;
            assert!(text.ends_with(end) && text.matches(end).count() == 1, "{script}: {text}");
            assert!(!text.contains(UNFINISHED), "{script}: {text}");
            assert_eq!(text.starts_with("PASS "), has_console, "{script}: {text}");
        }
    }
}
