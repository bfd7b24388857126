//! TLS clients that trust the bundled roots and the system's.

use std::sync::{Arc, LazyLock};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::Error;

/// Reading the system's roots takes milliseconds, so it waits for the first `https` connection.
static CONFIG: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // ring lacks post-quantum key exchange; the provider that has it is 0.7 MB larger.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
});

pub fn session(host: &str) -> Result<ClientConnection, Error> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| Error::Invalid(format!("{host:?} is not a valid name for TLS")))?;
    CONFIG
        .clone()
        .and_then(|config| ClientConnection::new(config, name))
        .map_err(|error| Error::Network(format!("cannot set up TLS: {error}")))
}
