//! HTTPS with a private CA, directly and through a proxy.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Request, Server};

pub const TRUST: (&str, &str) = ("SSL_CERT_FILE", "ca.pem");

/// An HTTPS server and its port. The CA is left in the folder.
pub fn start(
    folder: &Folder,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Server, u16) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    folder.write(TRUST.1, authority.pem());

    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["localhost", "0.0.0.0"].map(String::from)).unwrap();
    let chain = vec![names.signed_by(&key, &authority).unwrap().into()];
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key.into());
    let config = Arc::new(config.unwrap());
    let session =
        move |socket| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
    let server = Server::start_on(session, answer);
    let port = server.host.rsplit_once(':').unwrap().1.parse().unwrap();
    (server, port)
}

fn connection_number(request: &Request) -> Reply {
    Reply::new(200, format!("RETURN {}", request.connection))
}

fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(serve(socket))));
    port
}

/// Gives the request line.
fn read_head(stream: &mut impl BufRead) -> Option<String> {
    let lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().into_iter().next()
}

#[test]
fn a_private_ca_is_trusted_only_when_named_and_only_for_its_hosts() {
    let folder = Folder::new();
    let (_server, port) = start(&folder, connection_number);
    let eval = |variables: &[(&str, &str)], host: &str| {
        let call = format!("IO::NET::HTTP::GET('https://{host}:{port}')");
        let script = format!("RETURN FOR i IN 1..3 RETURN TO_STRING({call})");
        folder.lab_with(variables, &["eval", ALLOW_LOCALHOST, "-e", &script])
    };
    assert_eq!(eval(&[TRUST], "localhost").json(), serde_json::json!(vec!["RETURN 0"; 3]));
    eval(&[], "localhost").fails_with("--cacert");
    eval(&[TRUST], "127.0.0.1").fails_with("not valid for name");
}

#[test]
fn a_source_goes_through_the_proxy_for_its_scheme() {
    let folder = Folder::new();
    let (_server, port) = start(&folder, connection_number);
    let (sender, requests) = mpsc::channel();
    let proxy = listen(move |mut client| {
        sender.send(read_head(&mut BufReader::new(&client))).unwrap();
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server)?;
        server.shutdown(std::net::Shutdown::Both)
    });
    let proxy = format!("http://127.0.0.1:{proxy}");
    // Loopback addresses skip a proxy. This one does not, and still means this machine.
    let url = format!("https://0.0.0.0:{port}/a.fql");
    let run = |variables: &[(&str, &str)]| {
        let arguments = ["run", "--reporter=simple", &url];
        folder.lab_with(&[variables, &[TRUST]].concat(), &arguments).reports(&[&url], &[]);
        requests.try_recv().ok().flatten()
    };
    assert_eq!(run(&[("HTTPS_PROXY", &proxy)]), Some(format!("CONNECT 0.0.0.0:{port} HTTP/1.1")));
    assert_eq!(run(&[("HTTP_PROXY", &proxy)]), None);
    assert_eq!(run(&[("HTTPS_PROXY", &proxy), ("NO_PROXY", "0.0.0.0")]), None);
}

#[test]
fn plain_http_is_forwarded_by_its_proxy_with_no_tunnel() {
    let (proxy, server) = (Server::start(connection_number), Server::start(connection_number));
    let urls =
        ["a", "b"].map(|name| format!("{}/{name}.fql", server.url).replace("127.0.0.1", "0.0.0.0"));
    let arguments = ["run", "--concurrency=1", &urls[0], &urls[1]];
    Folder::new().lab_with(&[("http_proxy", &proxy.url)], &arguments).succeeds();
    assert_eq!((proxy.paths(), server.paths()), (urls.to_vec(), Vec::new()));
}
