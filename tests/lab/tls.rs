//! HTTPS with a private CA, directly and through a proxy. `openssl` makes the certificates.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::{ALLOW_LOCALHOST, Folder};

const TRUST: (&str, &str) = ("SSL_CERT_FILE", "ca.pem");

/// Serves a script that returns the connection's number. The CA is left in the folder.
fn start_server(folder: &Folder) -> u16 {
    for certificate in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,IP:0.0.0.0",
    ] {
        let common = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let arguments = common.split(' ').chain(certificate.split_whitespace());
        let made = Command::new("openssl").args(arguments).current_dir(folder.path()).output();
        assert!(made.as_ref().is_ok_and(|made| made.status.success()), "{made:?}");
    }
    let chain = vec![CertificateDer::from_pem_file(folder.path().join("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path().join("server.key")).unwrap();
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key);
    let config = Arc::new(config.unwrap());
    listen(move |number, socket| {
        let session = ServerConnection::new(Arc::clone(&config)).unwrap();
        let mut stream = BufReader::new(StreamOwned::new(session, socket));
        while read_head(&mut stream).is_some() {
            write!(
                stream.get_mut(),
                "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nRETURN {number}"
            )?;
        }
        Ok(())
    })
}

fn listen(serve: impl Fn(usize, TcpStream) -> io::Result<()> + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (number, socket) in listener.incoming().flatten().enumerate() {
            let _ = serve(number, socket);
        }
    });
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
    let port = start_server(&folder);
    let eval = |variables: &[(&str, &str)], host: &str| {
        let call = format!("IO::NET::HTTP::GET('https://{host}:{port}')");
        let script = format!("RETURN FOR i IN 1..3 RETURN TO_STRING({call})");
        folder.lab_with(variables, &["eval", ALLOW_LOCALHOST, "-e", &script])
    };
    assert_eq!(eval(&[TRUST], "localhost").json(), serde_json::json!(vec!["RETURN 0"; 3]));
    eval(&[], "localhost").fails_with("SSL_CERT_FILE");
    eval(&[TRUST], "127.0.0.1").fails_with("not valid for name");
}

#[test]
fn a_source_goes_through_the_proxy_for_its_scheme() {
    let folder = Folder::new();
    let port = start_server(&folder);
    let (sender, requests) = mpsc::channel();
    let proxy = listen(move |_, mut client| {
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
