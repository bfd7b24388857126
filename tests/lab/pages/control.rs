//! `PAGE::`, popups, downloads and a page's errors, in a real browser.

use std::fs;

use super::browser::{Run, flag};
use super::{html, run_cases, site};
use crate::support::{Folder, Reply, Server};

fn page(body: &'static str) -> Server {
    Server::start(move |request| match request.path.as_str() {
        "/" => html(200, body),
        _ => super::answer(request),
    })
}

fn open(server: &Server) -> String {
    format!("LET page = DOCUMENT('{}/', 'cdp')\n", server.url)
}

#[test]
#[ignore = "needs a browser"]
fn control_cases_hold() {
    run_cases("control.yaml", "cdp", "stage.html", &[&flag()]);
}

#[test]
#[ignore = "needs a browser"]
fn a_function_that_never_ends_runs_out_of_the_tests_time() {
    let (server, folder) = (page("<p>"), Folder::new());
    for (name, source) in [("b", "() => new Promise(() => {})"), ("c", "() => { for (;;); }")] {
        let script = format!("{}LET _ = PAGE::EVAL(page, '{source}')?", open(&server));
        let suite = serde_json::json!({"timeout": 5, "text": script});
        folder.write(&format!("{name}.yaml"), suite.to_string());
    }
    folder.write("a.fql", open(&server)).write("d.fql", open(&server));
    let output = folder.run(&[&flag(), "a.fql", "b.yaml", "c.yaml", "d.fql"]);
    output.reports(&["a.fql", "d.fql"], &["b.yaml", "c.yaml"]).fails_with("limit is 5s");
}

#[test]
#[ignore = "needs a browser"]
fn uncaught_errors_explain_a_failure_and_make_one_under_the_flag() {
    let server = page("<button onclick='cart.add()'>a</button><a href=/ target=_blank>a</a>");
    let (folder, start) = (Folder::new(), open(&server));
    folder.write("quiet.fql", &start);
    folder.write("thrown.fql", format!("{start}CLICK(page, 'button')"));
    folder.write("expected.fail.fql", format!("{start}CLICK(page, 'button') T::FAIL()"));
    folder.write(
        "let-go.fql",
        format!("FOR i IN 1..5 {{ {start} i == 1 AND CLICK(page, 'button') }}"),
    );
    let popup = "WAITFOR EVENT 'popup' IN page TRIGGER (CLICK(page, 'a')) TIMEOUT 30s";
    folder.write("popup.fql", format!("{start}CLICK({popup}, 'button')"));
    let throwing = ["thrown.fql", "expected.fail.fql", "let-go.fql", "popup.fql"];
    let all = [&throwing[..], &["quiet.fql"]].concat();
    folder.run(&[&[&*flag()], &all[..]].concat()).reports(&all, &[]);
    let strict = [&*flag(), "--fail-on-page-error", "--artifacts=saved"];
    let output = folder.run(&[&strict[..], &all].concat()).reports(&["quiet.fql"], &throwing);
    for name in throwing {
        assert!(output.verdict(name).error.contains("cart is not defined"), "{output}");
    }
    assert!(folder.read("saved/4-popup.fql/attempt-1/page-1-popup-1.log").contains("uncaught"));

    let script = "PAGE::ROUTE(page, '*/crat', {}) CLICK(page, 'button') T::EQ(1, 2)";
    folder.write("failed.fql", start + script);
    (folder.lab(&["run", &flag(), "failed.fql"]))
        .fails_with("uncaught in the page: ReferenceError: cart is not defined")
        .fails_with("the route `*/crat` answered no request");
}

#[test]
#[ignore = "needs a browser"]
fn downloads_obey_the_limit_and_the_policy_and_leave_no_file() {
    let blocked = site();
    let target = format!("{}/attachment", blocked.url);
    let server = Server::start(move |request| match request.path.as_str() {
        "/" => html(
            200,
            "<a id=small href=/attachment>a</a> <a id=large href=/large>b</a>
                          <a id=away href=/away download>c</a> <a id=cut href=/cut download>d</a>",
        ),
        "/large" => Reply::Stall(
            [&b"HTTP/1.1 200 OK\r\nContent-Disposition: attachment\r\n\r\n"[..], &[0; 100_000]]
                .concat(),
        ),
        "/cut" => Reply::Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf".to_vec()),
        "/away" => Reply::new(302, "").header("Location", &target),
        _ => super::answer(request),
    });
    let folder = Folder::new();
    for (name, seconds) in [("small", 30), ("large", 30), ("cut", 30), ("away", 2)] {
        let wait = format!("WAITFOR EVENT 'download' IN page TRIGGER (CLICK(page, '#{name}'))");
        let check = format!("LET file = {wait} TIMEOUT {seconds}s T::EQ(file.name, 'teas.csv')");
        folder.write(&format!("{name}.fql"), open(&server) + &check);
    }
    let last = "CLICK(page, '#small') IO::FS::WRITE('ready', TO_BINARY('yes')) WAITFOR IO::FS::READ('done')? TIMEOUT 50s";
    folder.write("unawaited.fql", open(&server) + last);
    let rule = format!("--policy-http-blocked-hosts={}", blocked.host);
    let failing = ["large.fql", "cut.fql", "away.fql"];
    let flags = ["--policy-http-max-response-size=50000", &rule, "small.fql"];
    let run = Run::start(
        &folder,
        &[&flags[..], &failing, &["unawaited.fql"]].concat(),
        std::process::Stdio::piped(),
    );
    crate::support::wait_until("the last test waits", || folder.path().join("ready").exists());
    let is_download =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().contains("downloads");
    assert!(!fs::read_dir(run.profile()).unwrap().flatten().any(|entry| is_download(&entry)));
    folder.write("done", "yes");
    let output = run.finish().reports(&["small.fql", "unawaited.fql"], &failing);
    output.fails_with("past the limit of 50000 bytes").fails_with("it broke off");
    assert_eq!(blocked.paths(), [""; 0]);
}

#[test]
#[ignore = "needs a browser"]
fn the_projects_setup_logs_in_once_and_no_output_shows_how() {
    const SECRETS: [&str; 3] = ["c00kie-4f9a1b", "st0red-77e2c1", "n3sted-90ab12"];
    let server = Server::start(|request| {
        match request.path.as_str() {
        "/login" => html(200, r#"<script>localStorage.u = "st0red-77e2c1";
                                 localStorage.user = '{"name": "Ada", "accessToken": "n3sted-90ab12"}'</script>"#)
            .header("Set-Cookie", "s=c00kie-4f9a1b; HttpOnly"),
        _ if request.header("cookie") == Some("s=c00kie-4f9a1b") => {
            html(200, "<script>document.title = JSON.parse(localStorage.user).name</script>")
        }
        _ => html(403, "<title>Who?</title>"),
    }
    });
    let (folder, url) = (Folder::new(), &server.url);
    folder.write("login.fql", format!("RETURN PAGE::STATE(DOCUMENT('{url}/login', 'cdp'))"));
    folder.write("lab.yaml", "setup: {ref: login.fql}");
    let account = format!("DOCUMENT('{url}/account', {{driver: 'cdp', state: @lab.setup}})");
    folder.write("in.fql", format!("T::EQ({account}.title, 'Ada')"));
    folder.write("out.fql", format!("T::EQ(DOCUMENT('{url}/account', 'cdp').title, 'Who?')"));
    folder.write("shown.fql", "PRINT(JSON_STRINGIFY(@lab.setup)) T::EQ(@lab.setup.origins, [])");
    folder.run(&[&flag(), "in.fql", "out.fql"]).reports(&["in.fql", "out.fql"], &[]);
    let mut paths = server.paths();
    paths.retain(|path| path != "/favicon.ico");
    assert_eq!(paths, ["/login", "/account", "/account"]);

    let output = folder.lab(&["run", &flag(), "shown.fql"]).fails_with(url).to_string();
    assert!(!SECRETS.iter().any(|secret| output.contains(secret)), "{output}");
}
