//! Which server certificates are accepted.

use std::sync::LazyLock;
use std::{env, fs};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::{error, text};

type Certificates = Vec<CertificateDer<'static>>;

static SYSTEM_CERTIFICATES: LazyLock<error::Result<Certificates>> = LazyLock::new(|| {
    // The loader passes over a file that it cannot read, which would look like an unknown issuer.
    if let Some(path) = env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        let pem = fs::read(&path).map_err(error::Error::usage);
        let named = pem.and_then(|pem| certificates(&pem));
        let mut named = named.map_err(|why| {
            why.context(format_args!("cannot use SSL_CERT_FILE {}", path.display()))
        })?;
        if env::var_os("SSL_CERT_DIR").is_some() {
            named.extend(rustls_native_certs::load_native_certs().certs);
        }
        return Ok(named);
    }
    Ok(rustls_native_certs::load_native_certs().certs)
});

/// Those in a PEM file, of which there is at least one.
pub fn certificates(pem: &[u8]) -> error::Result<Certificates> {
    let text = text::read(pem).unwrap_or_default();
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        Ok(_) => {
            Err(error::Error::usage("there is no certificate in PEM form (BEGIN CERTIFICATE)"))
        }
        Err(_) => Err(error::Error::usage("a certificate in it is damaged")),
    }
}

#[derive(PartialEq)]
pub struct Authorities {
    given: Certificates,
    /// Whether the bundled roots and the system's count too.
    includes_usual: bool,
}

impl Authorities {
    pub fn only(given: Certificates) -> error::Result<Self> {
        let (usable, _) = RootCertStore::empty().add_parsable_certificates(given.clone());
        if usable == 0 {
            return Err(error::Error::usage("a certificate in it is damaged"));
        }
        Ok(Self { given, includes_usual: false })
    }

    pub fn beside_the_usual(given: Certificates) -> error::Result<Self> {
        Ok(Self { includes_usual: true, ..Self::only(given)? })
    }

    pub fn given(&self) -> &[CertificateDer<'static>] {
        &self.given
    }
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts every certificate.
    trusted: Option<Trusted>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Trusted {
    roots: RootCertStore,
    /// A server may show one of these itself.
    certificates: Certificates,
}

impl Verifier {
    pub fn new(
        authorities: Option<&Authorities>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> error::Result<Self> {
        let mut roots = RootCertStore::empty();
        let mut certificates = authorities.map(|given| given.given.clone()).unwrap_or_default();
        if authorities.is_none_or(|authorities| authorities.includes_usual) {
            roots.roots.extend_from_slice(webpki_roots::TLS_SERVER_ROOTS);
            certificates.extend(SYSTEM_CERTIFICATES.clone()?);
        }
        roots.add_parsable_certificates(certificates.iter().map(|der| der.as_ref().into()));
        Ok(Self { trusted: Some(Trusted { roots, certificates }), algorithms })
    }

    pub fn accepting_all(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { trusted: None, algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trusted { roots, certificates }) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(leaf)?;
        let is_trusted_itself = certificates.iter().any(|trusted| trusted == leaf);
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms,
        ) {
            // The dates are checked before either of these faults is found.
            Err(Error::InvalidCertificate(fault))
                if is_trusted_itself && is_about_issuer(&fault) => {}
            outcome => outcome?,
        }
        match verify_server_name(&parsed, name) {
            // `openssl req -x509` puts the host in the common name alone, unless told otherwise.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if is_trusted_itself && presented.is_empty() && has_common_name(leaf, name) => {}
            outcome => outcome?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => verify_tls12_signature(message, leaf, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => verify_tls13_signature(message, leaf, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A fault that rustls has no name of its own for.
pub fn webpki_cause(fault: &CertificateError) -> Option<&webpki::Error> {
    match fault {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}

fn is_about_issuer(fault: &CertificateError) -> bool {
    *fault == CertificateError::UnknownIssuer
        || matches!(webpki_cause(fault), Some(webpki::Error::CaUsedAsEndEntity))
}

fn has_common_name(leaf: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    /// The attribute's identifier in DER. A string's tag, its length and its text follow.
    const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
    let Ok(leaf) = webpki::EndEntityCert::try_from(leaf) else { return false };
    let subject = leaf.subject();
    let Some(at) = memchr::memmem::rfind(subject, COMMON_NAME) else { return false };
    let [_tag, length, rest @ ..] = &subject[at + COMMON_NAME.len()..] else { return false };
    let written = rest.get(..usize::from(*length));
    written.is_some_and(|written| written.eq_ignore_ascii_case(name.to_str().as_bytes()))
}
