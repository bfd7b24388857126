//! Starting a browser, joining a hosted one, and the browser's TLS and proxy.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::browser::{Run, flag, host_browser, wait_for_page, waiting};
use super::{html, site};
use crate::support::{self, Folder, Reply, Server};
use crate::{proxies, tls};

const NO_SANDBOX: &str =
    "echo '[1:1:0101/000000.0:FATAL:zygote.cc:1] No usable sandbox! Try using --no-sandbox.' >&2
    for n in 1 2 3 4 5 6 7 8; do echo \"#$n 0x0 <unknown>\" >&2; done; exit 1";

fn install(folder: &Folder, name: &str, script: &str) {
    let path = folder.write(name, format!("#!/bin/sh\n{script}\n")).path().join(name);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// With a flag for the browser, Lab looks for no running one.
fn run_with_path(folder: &Folder, script: &str) -> support::Output {
    let path = folder.path().join("bin");
    let arguments = ["eval", "--browser-arg", "--user-agent=Tea, with milk", "-e", script];
    folder.lab_with(&[("PATH", path.to_str().unwrap())], &arguments)
}

#[test]
fn a_browser_that_dies_is_quoted_with_its_advice() {
    let folder = Folder::new();
    install(&folder, "bin/chromium", NO_SANDBOX);
    install(&folder, "bin/google-chrome", "echo 'no libnss3' >&2");
    let output = run_with_path(&folder, "DOCUMENT('', 'cdp')");
    let output = output.fails_with("No usable sandbox!").fails_with("--browser-arg=--no-sandbox");
    assert!(!output.fails_with("no libnss3").stderr.contains("<unknown>"));
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let (folder, port) = (Folder::new(), support::ClosedPort::new());
    let cdp = format!("--cdp={}", port.url);
    for (flags, reason) in [
        (["--headed", "--browser=chrome-headless-shell"], "has no windows"),
        (["--headed", &cdp], "cannot be used with --cdp"),
        (["--browser-arg=--lang=nb", &cdp], "cannot be used with --cdp"),
        (["--browser-arg=lang=nb", "--headed"], "write the browser's flag whole"),
    ] {
        folder.eval(&flags, "RETURN 1").is_rejected(reason);
    }
}

#[test]
#[ignore = "needs a browser"]
fn the_next_browser_is_tried_and_gets_the_users_flags() {
    let folder = Folder::new();
    install(&folder, "bin/chromium", NO_SANDBOX);
    let (path, real) = (env::var("PATH").unwrap(), support::browser());
    let script = format!("PATH='{path}' exec '{}' \"$@\"", real.display());
    install(&folder, "bin/google-chrome", &script);
    let script = "RETURN PAGE::EVAL(DOCUMENT('', 'cdp'), '() => navigator.userAgent')";
    assert_eq!(run_with_path(&folder, script).json(), "Tea, with milk");
}

#[test]
#[ignore = "needs a browser"]
fn a_frozen_browser_is_replaced() {
    let (site, folder) = (site(), Folder::new());
    folder.write("a.fail.fql", waiting(&site));
    folder.write("b.fql", format!("DOCUMENT('{}/shop.html', 'cdp')", site.url));
    let run = Run::start(&folder, &["a.fail.fql", "b.fql"], Stdio::piped());
    wait_for_page(&site);
    run.signal("STOP", |line| {
        line.contains("--remote-debugging-port") && !line.contains("--type=")
    });
    run.finish().reports(&["b.fql"], &["a.fail.fql"]).fails_with("the browser stopped answering");
}

/// Stands before a browser as a hosted service does: it wants a token and a password, and has the
/// socket at its root too. Gives its port.
fn gateway(browser: (String, String), tls: Option<Arc<ServerConfig>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (browser, tls) = (browser.clone(), tls.clone());
            let plain = socket.try_clone().unwrap();
            thread::spawn(move || match tls {
                Some(tls) => {
                    let session = ServerConnection::new(tls).unwrap();
                    relay(StreamOwned::new(session, socket), &plain, &browser)
                }
                None => relay(socket, &plain, &browser),
            });
        }
    });
    port
}

fn relay(
    mut client: impl Read + Write,
    plain: &TcpStream,
    (port, socket): &(String, String),
) -> io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let mut byte = [0];
        client.read_exact(&mut byte)?;
        head.push(byte[0].into());
    }
    if !head.contains("token=t0ken-51c9 HTTP") || !head.contains(proxies::AUTHORIZATION) {
        return client.write_all(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
    }
    let head = head.replace("GET /?", &format!("GET {socket}?")).replace("?token=t0ken-51c9", "");
    let mut server = TcpStream::connect(format!("127.0.0.1:{port}"))?;
    server.write_all(head.as_bytes())?;
    for end in [plain, &server] {
        end.set_read_timeout(Some(Duration::from_millis(1)))?;
    }
    let pass = |from: &mut dyn Read, to: &mut dyn Write| {
        let mut buffer = [0; 65536];
        match from.read(&mut buffer) {
            Ok(0) => Err(io::Error::from(ErrorKind::UnexpectedEof)),
            Ok(count) => to.write_all(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            Err(error) => Err(error),
        }
    };
    loop {
        pass(&mut client, &mut server)?;
        pass(&mut server, &mut client)?;
    }
}

#[test]
#[ignore = "needs a browser"]
fn a_hosted_browser_gets_its_credentials_and_no_output_does() {
    let (site, folder) = (site(), Folder::new());
    let host = host_browser(&site, &folder);
    tls::start(&folder, |_| Reply::new(200, ""));
    let file = |name| folder.read(name).into_bytes();
    let chain = vec![CertificateDer::from_pem_slice(&file("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(&file("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(tls::provider());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let plain = gateway(host.debugging_address(), None);
    let secure = gateway(host.debugging_address(), Some(config));

    let echo = "PAGE::EVAL(DOCUMENT('', 'cdp'), '(text) => text + text', REPEAT('a', 100000))";
    folder.write("a.fql", format!("T::LEN({echo}, 200000)"));
    for (scheme, port) in [("ws", plain), ("http", plain), ("wss", secure), ("https", secure)] {
        let run = |token, trust| {
            let address = format!("{scheme}://localhost:{port}?token={token}");
            let cdp = format!("--cdp={}", proxies::with_credentials(&address));
            folder.lab(&["run", &cdp, trust, "a.fql"])
        };
        run("t0ken-51c9", "--cacert=ca.pem").succeeds();
        let refused = run("wr0ng-51c9", "--cacert=ca.pem").fails_with("401").to_string();
        assert!(!refused.contains("51c9") && !refused.contains("ssword-1"), "{refused}");
        if port == secure {
            run("t0ken-51c9", "--cacert=").fails_with("--cacert");
        }
    }
    folder.write("done", "yes");
    host.finish().reports(&["host.fql"], &[]);
}

#[test]
#[ignore = "needs a browser"]
fn a_page_trusts_what_the_flags_say_and_no_more() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    let answer = |_: &_| html(200, "<title>Tea</title><a href=/ target=_blank>a</a>");
    let ((_ours, port), (_other, other_port)) =
        (tls::start(&folder, answer), tls::start(&elsewhere, answer));
    let popup = "WAITFOR EVENT 'popup' IN page TRIGGER (CLICK(page, 'a')) TIMEOUT 30s";
    for (name, host) in [
        ("trusted", format!("localhost:{port}")),
        ("other-name", format!("127.0.0.1:{port}")),
        ("other-authority", format!("localhost:{other_port}")),
    ] {
        let script =
            format!("LET page = DOCUMENT('https://{host}/', 'cdp') T::EQ(({popup}).title, 'Tea')");
        folder.write(&format!("{name}.fql"), script);
    }
    let all = ["trusted.fql", "other-name.fql", "other-authority.fql"];
    let run = |trust| folder.run(&[&[&*flag(), trust], &all[..]].concat());
    run("--cacert=").reports(&[], &all).fails_with("ERR_CERT_AUTHORITY_INVALID");
    run("--cacert=ca.pem").reports(&all[..1], &all[1..]);
    run("--insecure").reports(&all, &[]);
}

#[test]
#[ignore = "needs a browser"]
fn a_page_goes_through_the_proxy_which_alone_gets_its_password() {
    let (folder, direct) = (Folder::new(), site());
    let proxy = Server::start(|request| match request.header("proxy-authorization") {
        Some(proxies::AUTHORIZATION) if request.path.ends_with("/private") => {
            html(401, "<title>Who?</title>").header("WWW-Authenticate", "Basic realm=site")
        }
        Some(proxies::AUTHORIZATION) => html(200, "<title>Proxied</title>"),
        _ => html(407, "<title>Refused</title>").header("Proxy-Authenticate", "Basic realm=proxy"),
    });
    let title = |proxy: &str, variables: &[(&str, &str)], path: &str| {
        let script = format!("RETURN DOCUMENT('{}/{path}', 'cdp').title", direct.url);
        folder.lab_with(variables, &["eval", &flag(), &format!("--proxy={proxy}"), "-e", &script])
    };
    let address = proxies::with_credentials(&proxy.url);
    assert_eq!(title(&address, &[], "echo").json(), "Proxied");
    assert_eq!(title(&address, &[], "private").json(), "Who?");
    assert!(!title(&address.replace("-1@", "-2@"), &[], "echo").stdout.contains("Proxied"));
    assert!(proxy.requests().iter().all(|request| request.header("authorization").is_none()));
    assert_eq!(direct.paths(), [""; 0]);
    assert_eq!(title(&address, &[("NO_PROXY", "127.0.0.1")], "echo").json(), "Echo");
}
