//! TLS settings, the sessions made from them, and their failures in words.

use std::io;
use std::sync::{Arc, LazyLock, OnceLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection};

use super::Error;
use super::trust::{self, Authorities, Verifier};
use crate::journal::TlsFiles;
use crate::{error, text};

// ring lacks post-quantum key exchange; the provider that has it is 0.7 MB larger.
#[allow(deprecated)]
static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// Whom to trust, and who to be. Equal settings share connections, and no others do.
///
/// An error of a `with_` method is the cause alone, for the caller to put after the file's name.
#[derive(Clone, Default)]
pub struct Tls {
    authorities: Option<Arc<Authorities>>,
    identity: Option<Identity>,
    insecure: Option<bool>,
    /// For the `curl` line of a report.
    pub files: TlsFiles,
}

impl PartialEq for Tls {
    fn eq(&self, other: &Self) -> bool {
        self.authorities == other.authorities
            && self.identity == other.identity
            && self.insecure == other.insecure
    }
}

/// A client certificate with its key.
#[derive(Clone)]
struct Identity(Arc<CertifiedKey>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl Tls {
    /// Trusts the certificates in a PEM file, and no others.
    pub fn with_only_authorities(self, pem: &[u8]) -> error::Result<Self> {
        let authorities = Authorities::only(trust::certificates(pem)?)?;
        Ok(Self { authorities: Some(Arc::new(authorities)), ..self })
    }

    /// Trusts the certificates in a PEM file, beside the bundled ones and the system's.
    pub fn with_more_authorities(self, pem: &[u8]) -> error::Result<Self> {
        let authorities = Authorities::beside_the_usual(trust::certificates(pem)?)?;
        Ok(Self { authorities: Some(Arc::new(authorities)), ..self })
    }

    /// Shows this certificate to a server that asks. One PEM file may be given as both.
    pub fn with_identity(self, certificate_pem: &[u8], key_pem: &[u8]) -> error::Result<Self> {
        let chain = trust::certificates(certificate_pem)?;
        let key_text = text::read(key_pem).unwrap_or_default();
        if key_text.contains("ENCRYPTED PRIVATE KEY") || key_text.contains("4,ENCRYPTED") {
            return Err(error::Error::usage(
                "the key has a password; remove it with `openssl pkey`",
            ));
        }
        let key = PrivateKeyDer::from_pem_slice(key_text.as_bytes()).map_err(|_| {
            error::Error::usage("there is no private key in PEM form (BEGIN PRIVATE KEY)")
        })?;
        let key = PROVIDER.key_provider.load_private_key(key).map_err(|_| {
            error::Error::usage(
                "the key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
            )
        })?;
        // rustls compares them only in X.509 version 3, and `openssl x509 -req` may write 1.
        let is_in = |der: &CertificateDer<'_>| {
            key.public_key().is_none_or(|public| memchr::memmem::find(der, &public).is_some())
        };
        if !chain.first().is_some_and(is_in) {
            return Err(error::Error::usage("the key does not belong to the certificate"));
        }
        Ok(Self { identity: Some(Identity(Arc::new(CertifiedKey::new(chain, key)))), ..self })
    }

    pub fn without_identity(self) -> Self {
        let files = TlsFiles { certificate: None, key: None, ..self.files };
        Self { identity: None, files, ..self }
    }

    /// Whether to accept any certificate.
    pub fn with_insecure(self, insecure: bool) -> Self {
        Self { insecure: Some(insecure), ..self }
    }

    pub fn is_insecure(&self) -> bool {
        self.insecure == Some(true)
    }

    pub fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    /// The certificates that were given to trust, in DER.
    pub fn authorities(&self) -> &[CertificateDer<'static>] {
        self.authorities.as_ref().map_or(&[], |authorities| authorities.given())
    }

    /// These settings, with what they leave open taken from `flags`.
    pub(super) fn over(&self, flags: &Self) -> Self {
        Self {
            authorities: self.authorities.clone().or_else(|| flags.authorities.clone()),
            identity: self.identity.clone().or_else(|| flags.identity.clone()),
            insecure: self.insecure.or(flags.insecure),
            files: TlsFiles {
                authorities: self.files.authorities.clone().or(flags.files.authorities.clone()),
                certificate: self.files.certificate.clone().or(flags.files.certificate.clone()),
                key: self.files.key.clone().or(flags.files.key.clone()),
            },
        }
    }

    fn config(&self) -> error::Result<Arc<ClientConfig>> {
        let algorithms = PROVIDER.signature_verification_algorithms;
        let verifier = if self.is_insecure() {
            Verifier::accepting_all(algorithms)
        } else {
            Verifier::new(self.authorities.as_deref(), algorithms)?
        };
        let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_safe_default_protocol_versions()
            .map_err(error::Error::bug)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(Arc::new(match &self.identity {
            Some(Identity(key)) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(key))))
            }
            None => builder.with_no_client_auth(),
        }))
    }
}

/// Reading the system's roots takes milliseconds, so it waits for the first session.
pub struct TlsClient {
    settings: Tls,
    config: OnceLock<error::Result<Arc<ClientConfig>>>,
}

impl TlsClient {
    pub fn new(settings: Tls) -> Self {
        Self { settings, config: OnceLock::new() }
    }

    pub fn session(&self, host: &str) -> Result<ClientConnection, Error> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::Invalid(format!("{host:?} is not a valid name for TLS")))?;
        (self.config.get_or_init(|| self.settings.config()).clone())
            .and_then(|config| ClientConnection::new(config, name).map_err(error::Error::runtime))
            .map_err(|cause| Error::Network(format!("TLS: {cause}")))
    }
}

/// What went wrong and what to do about it, if it was TLS that failed.
pub fn explain(error: &io::Error) -> Option<String> {
    use AlertDescription as Alert;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};

    let error = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let cause = match error {
        InvalidCertificate(fault) => {
            return Some(format!("TLS: the server's certificate {}", certificate_fault(fault)));
        }
        InvalidMessage(_) => "the server does not speak TLS on this port; try http://",
        AlertReceived(Alert::CertificateRequired) => {
            "the server requires a client certificate; give one with --cert and --key"
        }
        AlertReceived(Alert::CertificateExpired) => "the client certificate has expired",
        AlertReceived(
            Alert::BadCertificate
            | Alert::UnsupportedCertificate
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::UnknownCA
            | Alert::AccessDenied
            | Alert::DecryptError,
        ) => "the server refused the client certificate, or wants one (see --cert)",
        AlertReceived(Alert::HandshakeFailure) => {
            "the server refused the handshake: it wants a client certificate (see --cert), \
             or has only ciphers that are no longer safe"
        }
        AlertReceived(Alert::UnrecognisedName) => "the server has no site of that name",
        AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity)
        | PeerIncompatible(_) => {
            "the server offers no version or cipher of TLS 1.2 or 1.3 that Lab has"
        }
        error => return Some(format!("TLS: {error}")),
    };
    Some(format!("TLS: {cause}"))
}

fn certificate_fault(fault: &CertificateError) -> String {
    const REMEDY: &str = "trust it with --cacert FILE, or check nothing with --insecure";
    let date = |time: &UnixTime| {
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(time.as_secs());
        httpdate::fmt_http_date(time)
    };
    match (fault, trust::webpki_cause(fault)) {
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, _) => {
            format!("is not signed by an authority that Lab trusts; {REMEDY}")
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            format!("is self-signed or an authority's own, and is not trusted; {REMEDY}")
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "is of X.509 version 1, which names no host; issue it with a subjectAltName".into()
        }
        (CertificateError::ExpiredContext { not_after, .. }, _) => {
            format!("expired on {}", date(not_after))
        }
        (CertificateError::NotValidYetContext { not_before, .. }, _) => {
            format!("is not valid before {}", date(not_before))
        }
        (CertificateError::NotValidForNameContext { expected, presented }, _) => {
            // Each comes as `DnsName("a.test")` or `IpAddress(::1)`.
            let names = presented.iter().filter_map(|name| name.split(['(', ')']).nth(1));
            let names = names.collect::<Vec<_>>().join(", ").replace('"', "");
            let names = match &*names {
                "" => "it has no subjectAltName".to_owned(),
                names => format!("it is for {}", text::abbreviate(names, 200)),
            };
            format!("is not valid for name {:?}: {names}", expected.to_str())
        }
        (CertificateError::InvalidPurposeContext { .. }, _) => {
            "is not meant for servers: its extendedKeyUsage lacks serverAuth".into()
        }
        (fault, _) => format!("cannot be used: {fault}"),
    }
}
