//! HTTPS with private authorities, self-signed certificates and client certificates.

use std::sync::Arc;

use lab::net::{self, Client, Tls, Url};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use rustls::pki_types::CertificateDer;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Process, Reply, Request, Server};

pub const TRUST: (&str, &str) = ("SSL_CERT_FILE", "ca.pem");

type Authority = CertifiedIssuer<'static, KeyPair>;

/// An HTTPS server and its port. The CA is left in the folder.
pub fn start(
    folder: &Folder,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Server, u16) {
    let (certificate, key) = issue(&authority(folder, "ca"), folder, "server");
    serve(certificate, key, WebPkiClientVerifier::no_client_auth(), answer)
}

/// Leaves its certificate in `NAME.pem`.
fn authority(folder: &Folder, name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    folder.write(&format!("{name}.pem"), authority.pem());
    authority
}

/// Leaves the pair in `NAME.pem` and `NAME.key`.
fn issue(authority: &Authority, folder: &Folder, name: &str) -> (CertificateDer<'static>, KeyPair) {
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["localhost", "0.0.0.0"].map(String::from)).unwrap();
    let certificate = names.signed_by(&key, authority).unwrap();
    folder.write(&format!("{name}.pem"), certificate.pem());
    folder.write(&format!("{name}.key"), key.serialize_pem());
    (certificate.into(), key)
}

#[allow(deprecated)]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn serve(
    certificate: CertificateDer<'static>,
    key: KeyPair,
    clients: Arc<dyn ClientCertVerifier>,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Server, u16) {
    let config = ServerConfig::builder_with_provider(provider());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(clients);
    let config = Arc::new(config.with_single_cert(vec![certificate], key.into()).unwrap());
    let session =
        move |socket| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
    let server = Server::start_on(session, answer);
    let port = server.host.rsplit_once(':').unwrap().1.parse().unwrap();
    (server, port)
}

/// A server that takes only the clients of `authority`, and its URL.
fn serve_mutual(
    authority: &Authority,
    folder: &Folder,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Server, String) {
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    let (certificate, key) = issue(authority, folder, "server");
    let (server, port) = serve(certificate, key, clients.build().unwrap(), answer);
    (server, format!("https://localhost:{port}"))
}

fn connection_number(request: &Request) -> Reply {
    Reply::new(200, request.connection.to_string())
}

fn get(folder: &Folder, flags: &[&str], url: &str) -> Output {
    let script = format!("RETURN TO_STRING(IO::NET::HTTP::GET('{url}'))");
    folder.eval(&[&[ALLOW_LOCALHOST], flags].concat(), &script)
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
    assert_eq!(eval(&[TRUST], "localhost").json(), serde_json::json!(["0", "0", "0"]));
    eval(&[], "localhost").fails_with("not signed by an authority that Lab trusts");
    eval(&[TRUST], "127.0.0.1").fails_with(r#"name "127.0.0.1": it is for localhost, 0.0.0.0"#);
    eval(&[(TRUST.0, "gone.pem")], "localhost").fails_with("cannot use SSL_CERT_FILE gone.pem");
}

#[test]
fn the_flags_cover_waits_sources_and_runtimes() {
    let folder = Folder::new();
    let (server, port) = start(&folder, |_| Reply::new(200, "1"));
    let url = format!("https://localhost:{port}");
    folder
        .write("as saved.pem", format!("\u{feff}{}", folder.read("ca.pem").replace('\n', "\r\n")));
    for flag in ["--cacert=as saved.pem", "--insecure"] {
        folder.run(&[flag, "--wait", &url, "--runtime", &url, &format!("{url}/a.fql")]).succeeds();
    }
    assert_eq!(server.requests().len(), 6);
}

#[test]
fn a_trusted_certificate_may_be_the_servers_own_for_its_name_and_dates() {
    let folder = Folder::new();
    let url_for = |common_name: &str, names: &[&str], years: [i32; 2]| {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, common_name);
        [params.not_before, params.not_after] = years.map(|year| date_time_ymd(year, 1, 1));
        let key = KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();
        folder.write("own.pem", certificate.pem());
        let clients = WebPkiClientVerifier::no_client_auth();
        let (server, port) = serve(certificate.into(), key, clients, connection_number);
        (server, format!("https://localhost:{port}"))
    };
    for (common_name, names, years, fault) in [
        ("a", &["localhost"][..], [2000, 3000], ""),
        ("localhost", &[], [2000, 3000], ""),
        ("localhost.a", &[], [2000, 3000], "it has no subjectAltName"),
        ("localhost", &["a"], [2000, 3000], "it is for a"),
        ("a", &["localhost"], [2000, 2001], "expired on Mon, 01 Jan 2001"),
        ("a", &["localhost"], [2999, 3000], "is not valid before"),
    ] {
        let (_server, url) = url_for(common_name, names, years);
        let output = get(&folder, &["--cacert=own.pem"], &url);
        if fault.is_empty() {
            output.succeeds();
            // The file now holds another certificate with the same names.
            url_for(common_name, names, years);
            get(&folder, &["--cacert=own.pem"], &url).fails_with("is self-signed");
        } else {
            output.fails_with(fault);
        }
        get(&folder, &["--insecure"], &url).succeeds();
    }
}

#[test]
fn a_client_certificate_is_shown_when_it_is_given() {
    let folder = Folder::new();
    let ours = authority(&folder, "ca");
    let (_server, url) = serve_mutual(&ours, &folder, connection_number);
    issue(&ours, &folder, "ada");
    issue(&authority(&folder, "other"), &folder, "bob");
    folder.write("ca.der", ours.der());
    folder.write("both.pem", folder.read("ada.key") + &folder.read("ada.pem"));
    let get = |flags: &[&str]| get(&folder, &[&["--cacert=ca.pem"], flags].concat(), &url);
    get(&["--cert=ada.pem", "--key=ada.key"]).succeeds();
    get(&["--cert=both.pem"]).succeeds();
    folder.write("lab.yaml", "{cacert: ca.pem, cert: ada.pem, key: ada.key}");
    folder.write("in/a.fql", format!("IO::NET::HTTP::GET('{url}')"));
    let mut command = folder.command(&["run", ALLOW_LOCALHOST, "--config=../lab.yaml", "a.fql"]);
    Process::start(command.current_dir(folder.path().join("in"))).finish().succeeds();
    folder.write("lab.yaml", "{}");
    get(&[]).fails_with("the server requires a client certificate");
    get(&["--cert=bob.pem", "--key=bob.key"]).fails_with("refused the client certificate");
    for (flags, reason) in [
        (&["--cert=ada.pem", "--key=bob.key"][..], "the key does not belong to the certificate"),
        (&["--cert=ada.pem"], "there is no private key"),
        (&["--key=ada.key"], "it needs --cert"),
        (&["--cacert=ada.key"], "there is no certificate"),
        (&["--cacert=ca.der"], "ca.der is not PEM text"),
        (&["--cacert=gone.pem"], "cannot read gone.pem"),
        (&["--cert=ada.pem", "--key=-----BEGIN PRIVATE KEY-----"], "and not its content"),
    ] {
        folder.eval(flags, "RETURN 1").is_rejected(reason);
    }
}

#[test]
fn connections_are_shared_by_equal_settings_alone_and_a_certificate_stays_with_its_origin() {
    let folder = Folder::new();
    let ours = authority(&folder, "ca");
    let (_other, other_url) = serve_mutual(&ours, &folder, connection_number);
    let (_server, url) = serve_mutual(&ours, &folder, move |request| match &*request.path {
        "/away" => Reply::new(302, "").header("Location", &other_url),
        _ => connection_number(request),
    });
    let file = |name: &str| folder.read(name).into_bytes();
    let anonymous = || Tls::default().with_only_authorities(&file("ca.pem")).unwrap();
    issue(&ours, &folder, "ada");
    issue(&ours, &folder, "bob");
    let user = |name| {
        let [certificate, key] = ["pem", "key"].map(|kind| file(&format!("{name}.{kind}")));
        anonymous().with_identity(&certificate, &key).unwrap()
    };
    let client = Client::open(100);
    let get = |tls, path| {
        let url = Url::parse(&format!("{url}{path}")).unwrap();
        match client.send(net::Request { tls, ..net::Request::get(url) }) {
            Ok(response) => String::from_utf8(response.body).unwrap(),
            Err(error) => error.to_string(),
        }
    };
    assert_eq!(["ada", "bob", "ada", "bob"].map(|name| get(user(name), "/")), ["0", "1", "0", "1"]);
    assert!(get(anonymous(), "/").contains("requires a client certificate"));
    assert!(get(user("ada"), "/away").contains("requires a client certificate"));
}

#[test]
fn a_server_with_no_tls_is_named_as_one() {
    let greeting = |mut socket: std::net::TcpStream| {
        std::io::Write::write_all(&mut socket, b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        socket
    };
    let server = Server::start_on(greeting, connection_number);
    get(&Folder::new(), &[], &server.url.replace("http", "https")).fails_with("does not speak TLS");
}
