//! From flags to the TLS settings and the proxy that every connection of a run uses.

use std::path::{Path, PathBuf};

use super::flags;
use super::given::{Given, Value};
use crate::error::Result;
use crate::net::{ConnectionSettings, Proxy, Tls};
use crate::{secrets, text};

/// Reads the files now, so that a mistake stops the run before any test. An empty value turns off
/// what the project or a variable says.
pub fn settings(given: &Given) -> Result<ConnectionSettings> {
    let value = |flag| given.last(flag).filter(|value| !value.text.is_empty());
    let mut tls = Tls::default().with_insecure(given.switch(&flags::INSECURE));
    if let Some(file) = value(&flags::CACERT) {
        tls = tls
            .with_more_authorities(&read(file)?)
            .map_err(|why| file.invalid(format_args!("{}: {why}", file.text)))?;
        tls.files.authorities = Some(path(file).into());
    }
    match (value(&flags::CERT), value(&flags::KEY)) {
        (Some(certificate), key) => {
            let certificate_pem = read(certificate)?;
            let key_pem = key.map(read).transpose()?;
            tls = tls
                .with_identity(&certificate_pem, key_pem.as_ref().unwrap_or(&certificate_pem))
                .map_err(|why| {
                    certificate.invalid(format_args!("{}: {why} (see --key too)", certificate.text))
                })?;
            tls.files.certificate = Some(path(certificate).into());
            tls.files.key = Some(path(key.unwrap_or(certificate)).into());
        }
        (None, Some(key)) => return Err(key.invalid("it needs --cert as well")),
        (None, None) => {}
    }
    Ok(ConnectionSettings { tls, proxy: value(&flags::PROXY).map(proxy).transpose()? })
}

fn proxy(value: Value<'_>) -> Result<Proxy> {
    let proxy = Proxy::parse(value.text).map_err(|why| value.invalid(why))?;
    if let Some((_, password)) = proxy.url().credentials() {
        secrets::declare_header("password", &password);
    }
    Ok(proxy)
}

fn path(file: Value<'_>) -> PathBuf {
    file.path(Path::new(file.text))
}

fn read(file: Value<'_>) -> Result<Vec<u8>> {
    if file.text.contains("-----BEGIN") {
        return Err(file.invalid("give a file's path, and not its content"));
    }
    let path = path(file);
    match text::read_file(&path) {
        Ok(pem) => Ok(pem.into_bytes()),
        Err(error) if error.raw_os_error().is_some() => {
            Err(file.invalid(format_args!("cannot read {}: {error}", path.display())))
        }
        Err(_) => Err(file.invalid(format_args!(
            "{} is not PEM text; convert DER or PKCS#12 with openssl",
            path.display()
        ))),
    }
}
