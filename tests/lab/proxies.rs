//! `--proxy` and the proxy variables.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::support::{ALLOW_LOCALHOST, ClosedPort, Folder, Reply, Server};
use crate::tls::{self, TRUST};

/// `user:p/ssword-1`
pub const AUTHORIZATION: &str = "Basic dXNlcjpwL3Nzd29yZC0x";

pub fn with_credentials(url: &str) -> String {
    url.replace("//", "//user:p%2Fssword-1@")
}

fn get(url: &str) -> String {
    format!("RETURN TO_STRING(IO::NET::HTTP::GET('{url}'))")
}

fn answering(body: &'static str) -> Server {
    Server::start(move |_| Reply::new(200, body))
}

/// The URL of a proxy whose every tunnel leads to `port`, and the head of each request to it.
fn tunnelling(port: u16) -> (String, Receiver<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, heads) = mpsc::channel();
    let serve = move |mut client: TcpStream| {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        sender.send(lines.take_while(|line| !line.is_empty()).collect()).unwrap();
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server)?;
        server.shutdown(Shutdown::Both)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client))));
    (url, heads)
}

#[test]
fn a_source_goes_through_the_proxy_for_its_scheme() {
    let folder = Folder::new();
    let (_server, port) = tls::start(&folder, |_| Reply::new(200, "RETURN 1"));
    let (proxy, heads) = tunnelling(port);
    // Loopback addresses skip a proxy. This one does not, and still means this machine.
    let url = format!("https://0.0.0.0:{port}/a.fql");
    let run = |variables: &[(&str, &str)]| {
        folder.lab_with(&[variables, &[TRUST]].concat(), &["run", "--reporter=simple", &url])
    };
    let request_line = |variables: &[(&str, &str)]| {
        run(variables).reports(&[&url], &[]);
        heads.try_recv().ok().map(|head| head[0].clone())
    };
    let connect = Some(format!("CONNECT 0.0.0.0:{port} HTTP/1.1"));
    assert_eq!(request_line(&[("HTTPS_PROXY", &proxy)]), connect);
    assert_eq!(request_line(&[("all_proxy", &proxy), ("NO_PROXY", "0.0.0.0:1")]), connect);
    assert_eq!(request_line(&[("HTTP_PROXY", &proxy)]), None);
    assert_eq!(request_line(&[("HTTPS_PROXY", &proxy), ("no_proxy", "a, 0.0.0.0/8")]), None);

    let socks = with_credentials(&proxy).replace("http", "socks5");
    let output = run(&[("HTTPS_PROXY", &socks)]).fails_with("cannot use HTTPS_PROXY");
    assert!(!output.to_string().contains("ssword-1"), "{output}");
}

#[test]
fn plain_http_is_forwarded_by_its_proxy_with_no_tunnel() {
    let (proxy, server) = (answering("RETURN 1"), answering("RETURN 1"));
    let urls =
        ["a", "b"].map(|name| format!("{}/{name}.fql", server.url).replace("127.0.0.1", "0.0.0.0"));
    let arguments = ["run", "--concurrency=1", &urls[0], &urls[1]];
    Folder::new().lab_with(&[("http_proxy", &proxy.url)], &arguments).succeeds();
    assert_eq!((proxy.paths(), server.paths()), (urls.to_vec(), Vec::new()));
}

#[test]
fn the_flag_covers_waits_sources_runtimes_and_scripts() {
    let (proxy, server) = (answering("1"), answering("2"));
    let (flag, url) = (format!("--proxy={}", with_credentials(&proxy.url)), &server.url);
    let (health, source) = (format!("{url}/health"), format!("{url}/a.fql"));
    Folder::new().run(&[&flag, "--wait", &health, "--runtime", url, &source]).succeeds();
    assert_eq!(Folder::new().eval(&[&flag, ALLOW_LOCALHOST], &get(url)).json(), "1");

    let mut paths = proxy.paths();
    paths.sort();
    assert_eq!(paths, [format!("{url}/"), format!("{url}/"), source, health]);
    for request in proxy.requests() {
        assert_eq!(request.header("proxy-authorization"), Some(AUTHORIZATION));
    }
    assert_eq!(server.paths(), [""; 0]);

    let arguments = ["eval", &flag, ALLOW_LOCALHOST, "-e", &get(url)];
    assert_eq!(Folder::new().lab_with(&[("NO_PROXY", "127.0.0.0/8")], &arguments).json(), "2");
    assert_eq!(server.requests()[0].header("proxy-authorization"), None);
}

#[test]
fn a_tunnel_is_kept_and_its_credentials_stay_outside_it() {
    let folder = Folder::new();
    let (server, port) = tls::start(&folder, |_| Reply::new(200, ""));
    let (proxy, heads) = tunnelling(port);
    let flags = [ALLOW_LOCALHOST, "--cacert=ca.pem", "--proxy", &with_credentials(&proxy)];
    let script = format!("RETURN FOR i IN 1..3 {}", get(&format!("https://localhost:{port}")));
    folder.eval(&flags, &script).succeeds();
    let heads: Vec<_> = heads.try_iter().collect();
    assert_eq!(heads.len(), 1);
    assert!(heads[0].contains(&format!("Proxy-Authorization: {AUTHORIZATION}")), "{heads:?}");
    let requests = server.requests();
    assert_eq!((requests.len(), requests[0].header("proxy-authorization")), (3, None));
}

#[test]
fn a_proxy_may_itself_speak_tls() {
    let (folder, server) = (Folder::new(), answering("direct"));
    let (_proxy, port) = tls::start(&folder, |request| Reply::new(200, request.path.clone()));
    let flag = format!("--proxy=https://localhost:{port}");
    let url = format!("{}/a", server.url);
    assert_eq!(folder.eval(&[ALLOW_LOCALHOST, &flag, "--cacert=ca.pem"], &get(&url)).json(), url);
    (folder.eval(&[ALLOW_LOCALHOST, &flag], &get(&url)))
        .fails_with(&format!("proxy https://localhost:{port}: TLS: "));
}

#[test]
fn the_policy_judges_the_target_of_each_proxied_hop() {
    let (first, second) = (answering(""), answering(""));
    let location = second.url.clone();
    let proxy = Server::start(move |_| Reply::new(302, "").header("Location", &location));
    let flag = format!("--proxy={}", proxy.url);
    Folder::new().eval(&[&flag], &get(&first.url)).fails_with(ALLOW_LOCALHOST);
    assert_eq!(proxy.paths(), [""; 0]);
    let allowed = format!("--policy-http-allowed-hosts={}", first.host);
    (Folder::new().eval(&[&flag, ALLOW_LOCALHOST, &allowed], &get(&first.url)))
        .fails_with("redirect destination blocked");
    assert_eq!(proxy.paths(), [format!("{}/", first.url)]);
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password() {
    let (refusing, closed) = (Server::start(|_| Reply::new(407, "")), ClosedPort::new());
    let server = answering("");
    for (proxy, cause) in [(&refusing.url, "it answered 407"), (&closed.url, "cannot connect")] {
        for url in [server.url.clone(), server.url.replace("http", "https")] {
            let folder = Folder::with(&[("a.fql", &get(&url))]);
            let flag = format!("--proxy={}", with_credentials(proxy));
            let output = (folder.lab(&["run", ALLOW_LOCALHOST, &flag, "a.fql"]))
                .fails_with(&format!("proxy {proxy}: {cause}"));
            assert!(!output.to_string().contains("ssword-1"), "{output}");
        }
    }
    for (proxy, reason) in [
        ("socks5://user:ssword-1@localhost:1", "but not socks5"),
        ("http://user:ssword-1@localhost:port", "url port"),
        ("user:1/ssword-1@localhost", "%2F"),
    ] {
        let output = Folder::new().eval(&["--proxy", proxy], "RETURN 1").is_rejected(reason);
        assert!(!output.to_string().contains("ssword-1"), "{output}");
    }
}

#[test]
fn a_local_file_fetches_its_refs_as_the_flags_say() {
    let folder = Folder::new();
    let (server, port) = tls::start(&folder, |_| Reply::new(200, "RETURN T::TRUE(true)"));
    let script = format!("{{ref: 'https://localhost:{port}/a.fql'}}");
    folder.write("a.yaml", format!("query: {script}\nassert: {script}"));
    folder.run(&["a.yaml"]).fails_with("TLS");
    let (proxy, heads) = tunnelling(port);
    folder
        .run(&["a.yaml", "--cacert=ca.pem", &format!("--proxy={proxy}")])
        .reports(&["a.yaml"], &[]);
    assert_eq!(heads.try_iter().count(), 1);

    let fetched = server.paths().len();
    folder
        .write("lab.yaml", format!("cacert: ca.pem\nsetup: {script}"))
        .write("b.fql", "T::TRUE(@lab.setup)");
    folder.run(&["b.fql"]).reports(&["b.fql"], &[]);
    assert!(server.paths().len() > fetched);
}
