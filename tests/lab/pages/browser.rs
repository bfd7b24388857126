//! The browser driver in a real browser: its cases, the policy, failures, and what it leaves behind.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{html, run_cases, site};
use crate::support::{self, Folder, Process, Server, wait_until};

pub fn flag() -> String {
    format!("--browser={}", support::browser().display())
}

fn open(site: &Server, path: &str) -> String {
    format!("LET page = DOCUMENT('{}/{path}', 'cdp')\n", site.url)
}

/// The group, id and command line of each live process.
fn processes() -> Vec<[String; 3]> {
    let listing =
        Command::new("ps").args(["-e", "-ww", "-o", "pgid=,pid=,args="]).output().unwrap().stdout;
    let columns = |line: &str| {
        let mut words = line.split_whitespace().map(String::from);
        [words.next().unwrap(), words.next().unwrap(), words.collect::<Vec<_>>().join(" ")]
    };
    String::from_utf8_lossy(&listing)
        .lines()
        .filter(|line| !line.ends_with("<defunct>"))
        .map(columns)
        .collect()
}

/// A run whose temporary files go to a folder of its own.
pub struct Run {
    temporary: Folder,
    process: Process,
}

impl Run {
    pub fn start(folder: &Folder, arguments: &[&str], stdout: Stdio) -> Self {
        let temporary = Folder::new();
        let mut command = folder
            .command(&[&["run", "--reporter=simple", "--timeout=60", &flag()], arguments].concat());
        let process = Process::start(command.env("TMPDIR", temporary.path()).stdout(stdout));
        Self { temporary, process }
    }

    /// The process groups whose command lines name the run's folder, as its browser's does.
    fn groups(temporary: &Folder) -> Vec<String> {
        let path = format!("{}/", temporary.path().display());
        processes()
            .into_iter()
            .filter(|[.., line]| line.contains(&path))
            .map(|[group, ..]| group)
            .collect()
    }

    pub fn profile(&self) -> std::path::PathBuf {
        fs::read_dir(self.temporary.path()).unwrap().next().unwrap().unwrap().path()
    }

    /// The port and the socket's path of the browser that the run has started.
    pub fn debugging_address(&self) -> (String, String) {
        let details = fs::read_to_string(self.profile().join("DevToolsActivePort")).unwrap();
        let (port, socket) = details.split_once('\n').unwrap();
        (port.into(), socket.into())
    }

    /// Signals those of the run's own browser processes that `is_chosen` picks by their command line.
    pub fn signal(&self, name: &str, is_chosen: impl Fn(&str) -> bool) {
        let (groups, mut processes) = (Self::groups(&self.temporary), processes());
        processes.retain(|[group, ..]| groups.contains(group));
        let ids: Vec<_> =
            processes.iter().filter(|[.., line]| is_chosen(line)).map(|[_, id, _]| &**id).collect();
        assert!(!ids.is_empty(), "{processes:#?}");
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", ids.join(" "))])
            .status()
            .unwrap();
    }

    /// Asserts that no process and no file is left.
    pub fn finish(self) -> support::Output {
        let (output, path) = (self.process.finish(), self.temporary.path());
        let is_empty = || fs::read_dir(path).unwrap().count() == 0;
        assert!(output.code.is_none() || is_empty(), "files are left: {output}");
        wait_until("the browser is gone", || {
            is_empty() && Self::groups(&self.temporary).is_empty()
        });
        output
    }
}

/// A script that tells the site when its page is open, and then waits.
pub fn waiting(site: &Server) -> String {
    open(site, "form.html") + "CLICK(page, '#fetch') RETURN WAIT_ELEMENT(page, '#never', 60s)?"
}

pub fn wait_for_page(site: &Server) {
    wait_until("the page is open", || site.paths().contains(&"/echo".into()));
}

#[test]
#[ignore = "needs a browser"]
fn shared_cases_hold() {
    run_cases("both.yaml", "cdp", "shop.html", &[&flag()]);
}

#[test]
#[ignore = "needs a browser"]
fn state_cases_hold() {
    run_cases("states.yaml", "cdp", "states.html", &[&flag()]);
}

#[test]
#[ignore = "needs a browser"]
fn browser_cases_hold() {
    run_cases("browser.yaml", "cdp", "form.html", &[&flag()]);
}

#[test]
#[ignore = "needs a browser"]
fn a_blocked_host_gets_no_request_from_any_part_of_a_page() {
    for (keep_cookies, lists_allowed) in [(false, false), (true, false), (false, true)] {
        check_host_lists(keep_cookies, lists_allowed);
    }
}

fn check_host_lists(keep_cookies: bool, lists_allowed: bool) {
    let blocked = site();
    let target = blocked.url.clone();
    let allowed = Server::start(move |request| {
        let script = |text: String| {
            crate::support::Reply::new(200, text).header("Content-Type", "text/javascript")
        };
        let attempt = |name: &str| {
            let report = format!("() => new WebSocket('/tried-{name}')");
            let then = match name {
                // Chrome has no way to stop the WebSockets of this one.
                "shared" => report,
                _ => format!("() => new WebSocket('{target}/socket-{name}').onerror = {report}"),
            };
            format!("fetch('{target}/{name}').catch({then});")
        };
        let port = request.header("host").unwrap().rsplit(':').next().unwrap();
        match request.path.as_str() {
            "/" => html(200, format!(
                "<img src='{target}/image'><iframe src='{target}/frame'></iframe>
                 <iframe src='http://localhost:{port}/frame'></iframe>
                 <a target=_blank href='{target}/window'>Blocked</a> <a target=_blank href=/popup>Allowed</a>
                 <script>{} new Worker('/worker'); new SharedWorker('/shared');
                 navigator.serviceWorker.register('/service')</script>",
                attempt("page")
            )),
            "/frame" | "/popup" => html(200, format!("<script>{}</script>", attempt(&request.path[1..]))),
            "/worker" | "/shared" | "/service" => script(attempt(&request.path[1..])),
            _ => super::answer(request),
        }
    });
    let folder = Folder::new();
    folder.write(
        "a.fql",
        format!(
            "LET page = DOCUMENT('{}/', {{driver: 'cdp', keepCookies: {keep_cookies}}})
             CLICK_ALL(page, 'a') WAITFOR IO::FS::READ('done')? TIMEOUT 50s",
            allowed.url
        ),
    );
    folder.write("b.fql", open(&allowed, &format!("redirect?{}/", blocked.url)));
    folder.write("c.fql", open(&blocked, ""));
    let (list, hosts) = match lists_allowed {
        true => ("--policy-http-allowed-hosts", format!("{},localhost", allowed.host)),
        false => ("--policy-http-blocked-hosts", blocked.host.clone()),
    };
    let rule = format!("{list}={hosts}");
    let run = Run::start(&folder, &[&rule, "a.fql", "b.fql", "c.fql"], Stdio::piped());
    for name in ["page", "frame", "popup", "worker", "shared", "service"] {
        wait_until(&format!("the {name} has tried"), || {
            assert_eq!(blocked.paths(), [""; 0]);
            allowed.paths().contains(&format!("/tried-{name}"))
        });
    }
    folder.write("done", "yes");
    let output = run.finish().reports(&["a.fql"], &["b.fql", "c.fql"]);
    for file in ["b.fql", "c.fql"] {
        assert!(output.verdict(file).error.contains(list), "{output}");
    }
    assert_eq!(blocked.paths(), [""; 0]);
}

#[test]
#[ignore = "needs a browser"]
fn a_failed_test_leaves_its_pages_and_shows_a_missed_click() {
    let (site, folder) = (site(), Folder::new());
    folder.write(
        "a.fql",
        open(&site, "form.html")
            + "LET _ = CLICK(page, '#sned') WAIT_CLASS(page, '#done', 'ready', 50)",
    );
    folder.write("b.fql", open(&site, "form.html"));
    let output = folder.lab(&["run", &flag(), "--artifacts=saved", "a.fql", "b.fql"]);
    let output =
        output.fails_with("CLICK found no `#sned`").fails_with("`#done` to have the class `ready`");
    let saved = |extension: &str| format!("saved/1-a.fql/attempt-1/page-1.{extension}");
    assert!(
        ["png", "html", "log"].iter().all(|kind| output.stdout.contains(&saved(kind))),
        "{output}"
    );
    assert!(fs::read(folder.path().join(saved("png"))).unwrap().starts_with(b"\x89PNG"));
    assert!(folder.read(&saved("html")).starts_with("<!DOCTYPE html>\n<html><head>"));
    assert!(folder.read(&saved("log")).contains("warning: form is ready {fields: 5}"));
    assert_eq!(fs::read_dir(folder.path().join("saved")).unwrap().count(), 1);
}

#[test]
#[ignore = "needs a browser"]
fn a_page_that_hangs_times_out_alone() {
    let (site, folder) = (site(), Folder::new());
    let script = open(&site, "form.html")
        + "CLICK(page, '#hang') WAIT(200) RETURN INNER_TEXT(page) ON ERROR RETURN 1";
    folder.write("a.fql", open(&site, "form.html")).write("c.fql", open(&site, "form.html"));
    folder.write(
        "b.yaml",
        json!({"timeout": 8, "query": {"text": script}, "expect": {"error": {}}}).to_string(),
    );
    let run =
        Run::start(&folder, &["--artifacts=saved", "a.fql", "b.yaml", "c.fql"], Stdio::piped());
    run.finish().reports(&["a.fql", "c.fql"], &["b.yaml"]).fails_with("the test's limit is 8s");
    assert!(folder.read("saved/2-b.yaml/attempt-1/page-1.html").contains("<title>Form"));
}

#[test]
#[ignore = "needs a browser"]
fn a_crash_fails_its_test_and_the_next_one_runs() {
    for (is_tab, cause) in [(true, "tab crashed"), (false, "the browser crashed")] {
        let (site, folder) = (site(), Folder::new());
        folder.write("a.fail.fql", waiting(&site)).write("b.fql", open(&site, "shop.html"));
        let run = Run::start(&folder, &["a.fail.fql", "b.fql"], Stdio::piped());
        wait_for_page(&site);
        run.signal("KILL", |line| match is_tab {
            true => line.contains("--type=renderer"),
            false => line.contains("--remote-debugging-port") && !line.contains("--type="),
        });
        run.finish().reports(&["b.fql"], &["a.fail.fql"]).fails_with(cause);
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs a browser"]
fn a_signal_leaves_no_browser_or_profile() {
    for (signal, code) in [("INT", Some(1)), ("TERM", Some(1)), ("KILL", None)] {
        let (site, folder) = (site(), Folder::new());
        let run = Run::start(folder.write("a.fql", waiting(&site)), &["a.fql"], Stdio::piped());
        wait_for_page(&site);
        let groups = Run::groups(&run.temporary);
        let count = || processes().iter().filter(|[group, ..]| groups.contains(group)).count();
        assert!(count() > 2);
        run.process.signal(signal);
        assert_eq!(run.finish().code, code);
        wait_until("the browser's children are gone", || count() == 0);
    }
}

#[test]
#[ignore = "needs a browser"]
fn a_closed_stdout_leaves_no_browser_or_profile() {
    let (site, folder) = (site(), Folder::new());
    folder.write("a.fql", open(&site, "shop.html")).write("b.fql", waiting(&site));
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(Run::start(&folder, &["a.fql", "b.fql"], closed.into()).finish().code, Some(1));
    assert!(site.paths().contains(&"/shop.html".into()));
}

/// Lab starts a browser and holds one page in it, as some other client would, until `done` is written.
pub fn host_browser(site: &Server, folder: &Folder) -> Run {
    let script = open(site, "form.html")
        + "CLICK(page, '#fetch') WAITFOR IO::FS::READ('done')? TIMEOUT 100s T::EQ(page.title, 'Form')";
    let host = Run::start(
        folder.write("host.fql", script),
        &["--timeout=110", "host.fql"],
        Stdio::piped(),
    );
    wait_for_page(site);
    host
}

#[test]
#[ignore = "needs a browser"]
fn kept_cookies_last_for_one_run_and_never_meet_the_browsers_own() {
    let (site, folder) = (site(), Folder::new());
    let host = host_browser(&site, &folder);
    let address = format!("http://127.0.0.1:{}", host.debugging_address().0);
    // Opens a page in the default context, as the browser's user would, and gives the cookies sent.
    let visit_as_user = |path: &str| {
        let script =
            format!("IO::NET::HTTP::PUT({{url: '{address}/json/new?{}{path}'}})", site.url);
        folder.eval(&[support::ALLOW_LOCALHOST], &script).succeeds();
        wait_until("the user's page is open", || site.paths().contains(&path.into()));
        let request = site.requests().into_iter().find(|request| request.path == path).unwrap();
        request.header("cookie").map(String::from)
    };
    visit_as_user("/cookie");
    let mut visits = 0..;
    wait_until("the user has a cookie", || {
        visit_as_user(&format!("/echo?{}", visits.next().unwrap())).is_some()
    });

    let page = format!("DOCUMENT('{}/echo', {{driver: 'cdp', keepCookies: true}})", site.url);
    let cookies = format!("SORTED(KEYS({page}.cookies))");
    folder.write("none.fql", format!("T::EQ({cookies}, [])"));
    for name in ["a", "b", "c"] {
        let set = format!("COOKIE_SET({page}, {{name: '{name}', value: '1'}})");
        let all_are_set = format!("WAITFOR {cookies} == ['a', 'b', 'c'] TIMEOUT 25s");
        folder.write(&format!("{name}.fql"), format!("{set} T::TRUE({all_are_set})"));
    }
    folder.write("later.fql", format!("T::EQ({cookies}, ['a'])"));
    folder.write("first.fql", format!("COOKIE_SET({page}, {{name: 'a', value: '1'}})"));
    let cdp = format!("--cdp={address}");
    for (concurrency, tests) in [
        ("--concurrency=3", &["a.fql", "b.fql", "c.fql"][..]),
        ("--concurrency=1", &["none.fql", "first.fql", "later.fql"]),
    ] {
        folder.run(&[&[&cdp, concurrency], tests].concat()).reports(tests, &[]);
    }
    assert_eq!(visit_as_user("/echo?last").as_deref(), Some("visit=7"));
    folder.write("done", "yes");
    host.finish().reports(&["host.fql"], &[]);
}

#[test]
#[ignore = "needs a browser"]
fn a_page_that_cannot_be_reached_is_an_expected_error_only_by_name() {
    let (site, blocked, folder) = (site(), site(), Folder::new());
    // It holds its port and answers a TLS handshake in plain text.
    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let not_tls = format!("https://{}", plain.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in plain.incoming().flatten() {
            let _ = std::io::Write::write_all(&mut stream, b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
    });
    let stalled = format!("DOCUMENT('{}/stall', {{driver: 'cdp', timeout: 300}})", site.url);
    let (mut passing, mut failing) = (Vec::new(), Vec::new());
    for (name, script, cause) in [
        ("dropped", open(&site, "drop"), "net::ERR_"),
        ("tls", format!("DOCUMENT('{not_tls}', 'cdp')"), "net::ERR_"),
        ("denied", open(&blocked, ""), "blocked"),
        ("redirected", open(&site, &format!("redirect?{}/", blocked.url)), "blocked"),
        ("stalled", stalled, "deadline exceeded"),
    ] {
        let named = json!({"query": {"text": script}, "expect": {"error": {"contains": cause}}});
        passing.push(format!("{name}.yaml"));
        failing.push(format!("{name}.fail.fql"));
        folder.write(&format!("{name}.yaml"), named.to_string());
        folder.write(&format!("{name}.fail.fql"), script);
    }
    passing.push("status.fail.fql".into());
    folder.write("status.fail.fql", format!("DOCUMENT('{}/missing')", site.url));
    let [passing, failing] =
        [&passing, &failing].map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    let rule = format!("--policy-http-blocked-hosts={}", blocked.host);
    let flags = [&flag(), support::ALLOW_LOCALHOST, &rule];
    folder.run(&[&flags[..], &passing, &failing].concat()).reports(&passing, &failing);
}

#[test]
#[ignore = "needs a browser"]
fn a_running_browser_is_shared_and_left_as_it_was() {
    let (site, folder) = (site(), Folder::new());
    let host = host_browser(&site, &folder);
    let (port, socket) = host.debugging_address();

    let count = format!(
        "LENGTH((FOR target IN JSON_PARSE(TO_STRING(DOWNLOAD('http://127.0.0.1:{port}/json'))) FILTER target.type == 'page' RETURN 1))"
    );
    let allow = crate::support::ALLOW_LOCALHOST;
    let wait_for_hosts_tabs = || {
        wait_until("only the host's page and its spare tab are open", || {
            folder.eval(&[allow], &format!("RETURN {count}")).json() == 2
        });
    };
    wait_for_hosts_tabs();
    for (address, keep) in [
        (format!("http://localhost:{port}"), false),
        (format!("ws://localhost:{port}{socket}"), true),
    ] {
        let script = format!(
            "RETURN MAX((FOR i IN 1..15 LET page = DOCUMENT('{}/shop.html', {{driver: 'cdp', keepCookies: {keep}}}) RETURN {count}))",
            site.url
        );
        let most = folder
            .lab_with(&[("LAB_CDP", &address)], &["eval", allow, "--timeout=100", "-e", &script])
            .json();
        assert!((3.0..=9.0).contains(&most.as_f64().unwrap()), "{most} pages were open");
        wait_for_hosts_tabs();
    }
    folder.write("done", "yes");
    host.finish().reports(&["host.fql"], &[]);
}
