//! One bad test fails alone, and nothing turns a failure green: counting, signals, limits, size.

use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::time::Duration;
use std::{io, thread};

use lab::case::{Run, Snapshots};
use lab::error::Result;
use lab::journal::Artifacts;
use lab::limits::Budget;
use lab::plan::{Request, Selection};
use lab::recording::Library;
use lab::runner::{self, Event, Report, Settings, Summary};
use lab::runtime::{Executor, Job, Output, Runtime};
use lab::sandbox::KeptFiles;

use crate::support::{ALLOW_LOCALHOST, Folder, LAB, Process, Reply, Server, wait_until};

const ENDLESS: &str = "FOR i IN 1..100000000000 FILTER i < 0 RETURN i";

fn many(count: usize, script: &str) -> Folder {
    let folder = Folder::new();
    (0..count).for_each(|index| _ = folder.write(&format!("t/{index:05}.fql"), script));
    folder
}

#[test]
fn every_sequence_of_passes_and_failures_is_counted_right() {
    // A script is a sequence such as `PFP`; after its end it keeps failing.
    let sequences: Vec<String> = (1..=6)
        .flat_map(|length| {
            (0..1 << length)
                .map(move |bits| (0..length).map(|i| ['F', 'P'][bits >> i & 1]).collect())
        })
        .collect();
    let folder = Folder::new();
    sequences.iter().for_each(|sequence| _ = folder.write(&format!("t/{sequence}.fql"), sequence));
    for (times, attempts) in
        (1..=3).flat_map(|times| (1..=3).map(move |attempts| (times, attempts)))
    {
        let seen = Mutex::new(std::collections::HashMap::new());
        let server = Server::start(move |request| {
            let sequence = request.json()["text"].as_str().unwrap().to_owned();
            let turn =
                *seen.lock().unwrap().entry(sequence.clone()).and_modify(|n| *n += 1).or_insert(0);
            match sequence.as_bytes().get(turn) {
                Some(b'P') => Reply::new(200, "1"),
                _ => Reply::new(400, r#"{"error":"no"}"#),
            }
        });
        let flags = [format!("--times={times}"), format!("--attempts={attempts}")];
        let output = folder.run(&["t", "-r", &server.url, "-c=3", &flags[0], &flags[1]]);
        let verdicts = output.verdicts();
        assert_eq!(verdicts.len(), sequences.len());
        assert_eq!(
            verdicts.iter().map(|v| v.attempts).sum::<u64>(),
            server.requests().len() as u64
        );
        for verdict in verdicts {
            let played = verdict.file[2..].replace(".fql", "FFF");
            let last_pass =
                played.match_indices('P').nth(times - 1).map_or(usize::MAX, |(at, _)| at + 1);
            let end = last_pass.min(played.find(&"F".repeat(attempts)).unwrap() + attempts);
            let expected =
                (end == last_pass, end as u64, played[..end].matches('P').count().max(1) as u64);
            assert_eq!(
                (verdict.passed, verdict.attempts, verdict.times),
                expected,
                "{played} {flags:?}"
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn a_signal_fails_the_running_test_and_still_writes_every_report() {
    use std::os::unix::process::CommandExt;

    for (signal, name, script) in [
        ("TERM", "t/b.fail.fql", ENDLESS),
        ("INT", "t/b.fql", "WAIT(600000) RETURN 1"),
        ("HUP", "t/b.fql", ENDLESS),
    ] {
        let server = Server::start(|_| Reply::new(200, ""));
        let script = format!("LET started = IO::NET::HTTP::GET('{}') {script}", server.url);
        let folder =
            Folder::with(&[("t/a.fql", "RETURN 1"), (name, &script), ("t/c.fql", "RETURN 1")]);
        let mut command = folder.command(&[
            "run",
            "t",
            "--reporter=simple",
            "-t=600",
            "-a=9",
            "--junit=r.xml",
            ALLOW_LOCALHOST,
        ]);
        // When these tests run under `nohup`, Lab would inherit an ignored SIGHUP.
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut process = Process::start(&mut command);
        // This also shows that a result is printed while the next test is still running.
        process.wait_for_line("PASS");
        wait_until("the test starts", || !server.paths().is_empty());
        process.signal(signal);
        let output = process.finish().reports(&["t/a.fql"], &[name]).fails_with(" not_run=1\n");
        assert!(
            output.verdict(name).error.starts_with("interrupted")
                && output.verdict(name).attempts == 1
        );
        assert!(folder.read("r.xml").contains(r#"tests="3" failures="1""#));
    }
}

#[cfg(unix)]
#[test]
fn a_signal_between_repeats_is_not_a_pass() {
    let server = Server::start(|_| Reply::new(200, "1"));
    let flags =
        ["run", "t", "--reporter=simple", "-r", &server.url, "--times=3", "--times-interval=600"];
    let folder = many(1, "RETURN 1");
    let process = folder.start(&flags);
    wait_until("the first run", || !server.paths().is_empty());
    process.signal("TERM");
    process.finish().reports(&[], &["t/00000.fql"]).fails_with("interrupted");
}

#[cfg(unix)]
#[test]
fn a_signal_at_any_moment_never_gives_success_with_work_undone() {
    let folder = many(200, "RETURN 1");
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..20 {
        let process = folder.start(&["run", "t", "--reporter=simple", "-c=2", "--times=5"]);
        thread::sleep(Duration::from_micros(random.u64(..40_000)));
        process.signal(["TERM", "INT"][round % 2]);
        let output = process.finish();
        let complete =
            output.verdicts().iter().filter(|verdict| verdict.passed && verdict.times == 5).count();
        match output.code {
            Some(0) => assert_eq!(complete, 200),
            Some(code) => assert!(
                code == 1 && output.stdout.contains(&format!("DONE passed={complete} ")),
                "{output}"
            ),
            None => assert_eq!(output.stdout, ""),
        }
    }
}

#[test]
fn a_report_that_cannot_be_written_fails_the_run() {
    let folder = Folder::with(&[("t/a.fql", "RETURN 1"), ("t/b.fql", ENDLESS)]);
    let to = |stdout: Stdio, arguments: &[&str]| {
        Process::start(folder.command(arguments).stdout(stdout)).finish()
    };
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let unread = to(writer.into(), &["run", "t", "-t=600", "--junit=r.xml"]);
    assert_eq!((unread.code, unread.stderr.as_str()), (Some(1), ""));
    assert!(folder.read("r.xml").ends_with("</testsuites>\n"));
    if cfg!(target_os = "linux") {
        for command in ["run", "eval", "check"] {
            to(File::create("/dev/full").unwrap().into(), &[command, "t/a.fql"])
                .stops_with("cannot write to stdout");
        }
        folder.run(&["t/a.fql", "--junit=/dev/full"]).fails_with("cannot write the JUnit report");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", "\"$0\" run t/a.fql >&-", LAB])
            .current_dir(folder.path())
            .stderr(Stdio::piped());
        Process::start(&mut shell).finish().stops_with("it is closed");
    }
}

#[test]
fn a_file_past_a_limit_fails_alone() {
    let suite = |extra: String| {
        format!("query: {{text: RETURN 1}}\nassert: {{text: RETURN true}}\n{extra}")
    };
    let nested = |depth: usize| suite(format!("deep: {}{}", "[".repeat(depth), "]".repeat(depth)));
    let aliases = (1..10)
        .map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(9)));
    let largest = format!("RETURN 1{}", " ".repeat((16 << 20) - 8));
    let folder = Folder::with(&[
        ("t/largest.fql", &largest),
        ("t/larger.fail.fql", &format!("{largest} ")),
        ("t/deep.yaml", &(nested(100) + "\nnotes: a" + &"[".repeat(10_000))),
        ("t/deeper.yaml", &nested(100_000)),
        ("t/disguised.yaml", &format!("a: {}", r#"["]","#.repeat(1_000_000))),
        ("t/aliases.yaml", &suite(format!("k0: &k0 x\n{}", aliases.collect::<String>()))),
    ]);
    folder.write("t/latin.fql", b"RETURN 1\n// caf\xe9");
    let output = folder.run(&["t"]);
    let failures = [
        ("t/larger.fail.fql", "16 MiB"),
        ("t/deeper.yaml", "128 levels"),
        ("t/disguised.yaml", "128 levels"),
        ("t/aliases.yaml", "aliases"),
        ("t/latin.fql", "line 2"),
    ];
    for (file, reason) in failures {
        assert!(output.verdict(file).error.contains(reason), "{output}");
    }
    output.reports(&["t/largest.fql", "t/deep.yaml"], &failures.map(|(file, _)| file));
    folder.lab(&["check", "t/disguised.yaml"]).fails_with("128 levels");
    for flag in ["--param-file=t/disguised.yaml", "--mock=t/disguised.yaml"] {
        folder.run(&["t/deep.yaml", flag]).is_rejected("128 levels");
    }
}

#[test]
fn a_value_of_ordinary_depth_passes_through_every_step() {
    let deep = format!("{}1{}", r#"{"a":["#.repeat(60), "]}".repeat(60));
    let suite = format!(
        "setup: {{text: RETURN @own, params: {{own: {deep}}}}}
query: {{text: RETURN @lab.data.setup.result}}
assert: {{text: RETURN @lab.data.query.result == @lab.data.query.params.given}}
expect: {{snapshot: deep.json}}
cleanup: {{text: 'RETURN T::EQ(@lab.data.setup.params.own, @given)'}}"
    );
    let folder = Folder::with(&[("a.yaml", &suite), ("deep.json", &deep)]);
    folder.run(&["a.yaml", &format!("--param=given:{deep}")]).reports(&["a.yaml"], &[]);
}

#[cfg(unix)]
#[test]
fn cleanup_gets_a_moment_after_a_signal() {
    let server = Server::start(|request| match request.path.as_str() {
        "/query" | "/slow" => Reply::Stall(Vec::new()),
        _ => Reply::new(200, ""),
    });
    let get = |path| format!("IO::NET::HTTP::GET('{}/{path}')", server.url);
    let suite = format!(
        "query:\n  text: RETURN {}\nexpect: {{error: {{}}}}\ncleanup:\n  text: RETURN [{}, {}]",
        get("query"),
        get("tidy"),
        get("slow")
    );
    let folder = Folder::with(&[("a.yaml", &suite)]);
    // On a busy machine the moment may pass unused.
    wait_until("cleanup has run", || {
        let before = server.paths().len();
        let process =
            folder.start(&["run", "a.yaml", "--reporter=simple", "-t=600", ALLOW_LOCALHOST]);
        wait_until("the query starts", || server.paths()[before..].contains(&"/query".into()));
        process.signal("TERM");
        let error = process.finish().reports(&[], &["a.yaml"]).verdict("a.yaml").error;
        error.contains("cleanup script: interrupted") && server.paths().contains(&"/tidy".into())
    });
}

#[cfg(unix)]
#[test]
fn a_reader_that_has_stopped_does_not_hold_up_a_signal() {
    let folder = many(1, "FOR i IN 1..100 { PRINT(REPEAT('x', 10000)) } RETURN 1");
    folder.write("t/last.fql", ENDLESS);
    let (mut reader, writer) = io::pipe().unwrap();
    let mut command = folder.command(&["run", "t", "--verbose", "-t=600", "--junit=r.xml"]);
    let process = Process::start(command.stderr(writer.try_clone().unwrap()).stdout(writer));
    io::Read::read_exact(&mut reader, &mut [0]).unwrap();
    process.signal("TERM");
    assert_eq!(process.finish().code, Some(1));
    assert!(folder.read("r.xml").contains(r#"tests="2""#));
}

#[test]
fn a_test_past_the_memory_limit_fails_alone() {
    let folder = Folder::with(&[
        ("t/a.fail.fql", "FOR i IN 1..10000000 RETURN [i]"),
        (
            "t/b.yaml",
            "query: {text: RETURN 1..900000}\nassert: {text: 'RETURN @lab.data.query.result[*]'}",
        ),
        ("t/big.yaml", &format!("a: [{}]", "1,".repeat(1_000_000))),
        ("t/c.fql", "FOR i IN 1..1000 RETURN [i]"),
    ]);
    let output = folder
        .run(&["t", "--max-memory=16MiB"])
        .reports(&["t/c.fql"], &["t/a.fail.fql", "t/b.yaml", "t/big.yaml"]);
    assert!(
        output.verdicts()[..3].iter().all(|v| v.error.contains("memory limit of 16 MiB")),
        "{output}"
    );
}

#[test]
fn twenty_thousand_files_are_each_reported_once() {
    let output =
        many(20_000, "RETURN 1").run(&["t", "--concurrency=200", "--junit=r.xml"]).succeeds();
    let files: std::collections::HashSet<_> =
        output.verdicts().into_iter().map(|v| v.file).collect();
    assert_eq!((files.len(), output.stdout.lines().count()), (20_000, 20_001));
}

#[test]
fn concurrency_is_reached_and_not_exceeded() {
    let (together, inside) = (Barrier::new(50), AtomicUsize::new(0));
    let server = Server::start(move |_| {
        let status = if inside.fetch_add(1, SeqCst) < 50 { 200 } else { 500 };
        together.wait();
        inside.fetch_sub(1, SeqCst);
        Reply::new(status, "1")
    });
    many(100, "RETURN 1").run(&["t", "-r", &server.url, "-c=50"]).succeeds();
}

#[cfg(target_os = "linux")]
#[test]
fn many_repeats_need_no_more_memory_than_one() {
    let folder = many(1, "PRINT('a line of some length, which must not pile up') RETURN 1");
    folder.write("t/last.fql", ENDLESS);
    let peak = |times: &str| {
        let mut process = folder.start(&[
            "run",
            "t",
            "--reporter=simple",
            "--verbose",
            "-t=600",
            "--times",
            times,
        ]);
        assert!(process.wait_for_line("PASS").ends_with(&format!("times={times}")));
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", process.child.id())).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let (few, many) = (peak("2"), peak("100000"));
    assert!(
        !cfg!(target_os = "linux") || many.unwrap() < few.unwrap() + 2048,
        "{few:?} {many:?} KiB"
    );
}

/// A runtime with the faults that no script can bring about. A script's text names the fault.
#[derive(Default)]
struct Faulty {
    is_released: AtomicBool,
    calls: Mutex<Vec<String>>,
}

impl Runtime for Faulty {
    fn version(&self) -> Result<String> {
        Ok(String::new())
    }

    fn executor(&self, _repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(self)
    }
}

impl Executor for &Faulty {
    fn run(&mut self, job: Job<'_>) -> Result<Output> {
        let script = job.script;
        match script.text.as_str() {
            "panic" => panic!("on purpose"),
            "hang" => wait_until("the run is over", || self.is_released.load(SeqCst)),
            _ => {}
        }
        self.calls.lock().unwrap().push(script.text.clone());
        Ok(Output::Json("null".into()))
    }

    fn end_attempt(&mut self, artifacts: Option<&Artifacts>) -> Result<()> {
        let artifacts = artifacts.and_then(|artifacts| artifacts.folder.as_deref());
        self.calls.lock().unwrap().push(format!("end {artifacts:?}"));
        Ok(())
    }
}

fn run_faulty(files: &[(&str, &str)]) -> (Vec<Report>, Summary, Vec<String>) {
    let (folder, runtime) = (Folder::with(files), std::sync::Arc::new(Faulty::default()));
    let run = Run {
        runtime: runtime.clone(),
        params: Default::default(),
        lab: Default::default(),
        imports: Vec::new(),
        recordings: Library::new(Default::default(), KeptFiles::new("", true), &Default::default())
            .into(),
        snapshots: Snapshots::new(KeptFiles::new(folder.path(), true), false).into(),
    };
    let budget = Budget { timeout: Duration::from_secs(60), memory: usize::MAX };
    let settings = Settings { artifacts: Some("saved".into()), ..Settings::new(budget) };
    let locations = vec![folder.path().display().to_string()];
    let request = Request {
        locations,
        selection: Selection::default(),
        not_tests: Vec::new(),
        mocks: Vec::new(),
        policy: Default::default(),
        budget,
    };
    let plan = request.plan(&[], Default::default()).unwrap();
    let mut reports = Vec::new();
    let mut listen = |event| {
        if let Event::Finished(report) = event {
            reports.push(*report);
        }
    };
    let summary = crossbeam::scope(|scope| {
        let summary = runner::run(scope, &plan.tests, run, &settings, &mut listen);
        runtime.is_released.store(true, SeqCst);
        summary
    });
    let calls = runtime.calls.lock().unwrap().clone();
    (reports, summary.unwrap(), calls)
}

#[test]
fn a_panic_fails_one_test_which_is_still_cleaned_up() {
    let suite = "query: {text: panic}\nexpect: {error: {}}\ncleanup: {text: tidy}";
    let (reports, summary, calls) = run_faulty(&[("a.yaml", suite), ("b.fql", "fine")]);
    assert_eq!(reports[0].verdict.failures[0].message, "internal error: on purpose");
    assert_eq!((summary.passed, summary.failed), (1, 1));
    assert_eq!([&calls[0], &calls[2], &calls[3]], ["tidy", "fine", "end None"]);
    let end = calls[1].replace(r"\\", "/");
    assert!(
        end.starts_with("end Some(\"saved/1-") && end.ends_with("a.yaml/attempt-1\")"),
        "{calls:?}"
    );
}

#[test]
fn a_worker_that_ignores_its_deadline_is_given_up_and_replaced() {
    let suite = "timeout: 10ms\nquery: {text: hang}\nexpect: {error: {}}";
    let (reports, summary, _) = run_faulty(&[("a.yaml", suite), ("b.fql", "fine")]);
    assert!(
        reports[0].verdict.failures[0].message.ends_with("the test's limit is 10ms"),
        "{reports:?}"
    );
    assert_eq!((summary.passed, summary.failed), (1, 1));
}

#[cfg(unix)]
#[test]
fn a_stuck_worker_does_not_hold_up_the_exit_after_a_signal() {
    // A file that turns into a pipe after it was listed blocks its worker in `open`.
    let gate = std::sync::Arc::new(Barrier::new(2));
    let server_gate = gate.clone();
    let server = Server::start(move |_| {
        server_gate.wait();
        Reply::new(200, "1")
    });
    let folder = many(3, "RETURN 1");
    let mut process = folder.start(&["run", "t", "--reporter=simple", "-t=600", "-r", &server.url]);
    wait_until("the first test starts", || !server.paths().is_empty());
    let pipe = folder.path().join("t/00001.fql");
    std::fs::remove_file(&pipe).unwrap();
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
    gate.wait();
    process.wait_for_line("PASS");
    process.signal("TERM");
    process
        .finish()
        .reports(&["t/00000.fql"], &["t/00001.fql"])
        .fails_with("given up")
        .fails_with("not_run=1");
}
