//! Choosing a runtime: every mistake is refused before anything is contacted.

use crate::support::{Folder, Reply, Server};

/// The target (`HTTP` and `WIRE` stand for a server of ours), one more flag, and the error.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("wire", "-t=1", "unsupported --runtime target"),
    ("HTTP", "--runtime-option=SECRET", "expected name:<JSON value>"),
    ("HTTP", "--runtime-option=path:SECRET", "strings require JSON quotes"),
    ("HTTP", r#"--runtime-option=path:"SECRET","#, "expected name:<JSON value>"),
    ("", r#"--runtime-option=path:"SECRET""#, "built-in runtimes (supported: no adapter options)"),
    ("HTTP", r#"--runtime-option=z:1,a:"SECRET""#, r#""a" is not supported by HTTP runtimes"#),
    ("HTTP", r#"--runtime-option=connect-timeout:"1s""#, "(supported: headers, cookies, path)"),
    ("HTTP", r#"--runtime-option=headers:"SECRET""#, "must be a JSON object of strings"),
    ("HTTP", "--runtime-option=cookies:null", "must be a JSON object of strings"),
    ("HTTP", r#"--runtime-option=headers:{"K":["SECRET"]}"#, r#"entry "K" must be a string"#),
    ("HTTP", r#"--runtime-option=headers:{"K":"SECRET\r\nL: 1"}"#, "not a valid HTTP header"),
    ("HTTP", r#"--runtime-option=headers:{"Content-Length":"0"}"#, "not a valid HTTP header"),
    ("HTTP", r#"--runtime-option=cookies:{"k":"SECRET; l=1"}"#, "not a valid HTTP cookie"),
    ("HTTP", r#"--runtime-option=cookies:{"k=":"SECRET"}"#, "not a valid HTTP cookie"),
    ("HTTP", "--runtime-option=path:null", "must be a JSON string"),
    ("HTTP", r#"--runtime-option=path:"/SECRET\n""#, "must be a valid URL reference"),
    ("HTTP", r#"--runtime-option=path:"file:///SECRET""#, "must resolve to an HTTP/HTTPS URL"),
    ("HTTP", r#"--runtime-option=path:"http:///SECRET""#, "must resolve to a valid HTTP/HTTPS"),
    ("WIRE", r#"--runtime-option=path:"SECRET""#, "Wire runtimes (supported: connect-timeout)"),
    ("WIRE", "--runtime-option=connect-timeout:5", "must be a JSON duration string"),
    ("WIRE", r#"--runtime-option=connect-timeout:"SECRET""#, "must be a positive duration"),
    ("WIRE", r#"--runtime-option=connect-timeout:"0s""#, "must be a positive duration"),
    ("WIRE", r#"--runtime-option=connect-timeout:"-1s""#, "must be a positive duration"),
    ("bin:./none", r#"--runtime-param=flags:"SECRET""#, "must be a JSON array of strings"),
    ("bin:./none", "--runtime-option=base:1", "binary runtimes (supported: flags)"),
    ("HTTP", r#"--runtime-param=path:"SECRET""#, "use --runtime-option"),
    ("", "--runtime-param=a:1", "use --runtime-option"),
    ("HTTP", r#"--rp=path:"SECRET""#, "use --runtime-option"),
    ("WIRE", "--runtime-endpoint=SECRET", "use --runtime=wire+tcp://"),
    ("WIRE", "--runtime-connect-timeout=1s", "connect-timeout:"),
    ("HTTP", "--policy-fs-read-only=false", "filesystem policy options are not supported by HTTP"),
    ("WIRE", "--policy-http-allow-localhost", "HTTP policy options are not supported by Wire"),
    ("bin:./none", "--policy-fs-root=.", "filesystem policy options are not supported by binary"),
    ("HTTP", "--cdp=http://127.0.0.1:1/SECRET", "--cdp is not supported by HTTP"),
    ("bin:./none", "--browser=./none", "--browser is not supported by binary"),
];

#[test]
fn mistakes_are_refused_first_and_show_no_value() {
    let server = Server::start(|_| Reply::new(200, "1"));
    let folder = Folder::with(&[("a.fql", "RETURN 1")]);
    for (target, flag, error) in MISTAKES {
        let wire = format!("wire+tcp://{}", server.host);
        let target = target.replace("HTTP", &server.url).replace("WIRE", &wire);
        let output = folder.run(&["-r", &target, flag, "--wait", &server.url, "a.fql"]);
        let output = output.is_rejected(error);
        assert!(!output.stderr.contains("SECRET"), "{output}");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn flags_replace_variables_and_later_options_replace_earlier_ones() {
    let server = Server::start(|_| Reply::new(200, "1"));
    let folder = Folder::with(&[("a.fql", "RETURN 1")]);
    let variables = [
        ("LAB_RUNTIME", &*server.url),
        ("LAB_RUNTIME_OPTION", r#"path:"/variable", headers:{"A":"1,2","B":"3"}"#),
        ("LAB_RUNTIME_PARAM", "obsolete"),
        ("LAB_RUNTIME_ENDPOINT", "obsolete"),
    ];
    folder.lab_with(&variables, &["run", "a.fql"]).succeeds();
    let twice = r#"--runtime-option=headers:{"A":"4"},headers:{"B":"5"}"#;
    folder.lab_with(&variables, &["run", twice, "a.fql"]).succeeds();
    let requests = server.requests();
    let seen: Vec<_> = requests.iter().map(|r| (&*r.path, r.header("a"), r.header("b"))).collect();
    assert_eq!(seen, [("/variable", Some("1,2"), Some("3")), ("/", None, Some("5"))]);

    let variables = [variables[0], ("LAB_POLICY_HTTP_ALLOW_LOCALHOST", "false")];
    folder.lab_with(&variables, &["run", "a.fql"]).is_rejected("LAB_POLICY_HTTP_ALLOW_LOCALHOST");
}

#[cfg(not(feature = "wire"))]
#[test]
fn a_build_without_wire_says_so() {
    let server = Server::start(|_| Reply::new(200, "1"));
    let flag = format!("--runtime=wire+tcp://{}", server.host);
    Folder::new().lab(&["version", &flag]).is_rejected("cargo feature `wire`");
}
