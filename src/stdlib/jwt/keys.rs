//! The keys of tokens, and the algorithms that sign with them.

use std::rc::Rc;

use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{
    self as algorithms, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaEncoding, RsaKeyPair,
    UnparsedPublicKey, VerificationAlgorithm,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer};

use super::{der, failure};
use crate::fql::{Call, Error, Host, Result, Value};

const SUPPORTED_KEYS: &str =
    "it takes RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519, with no passphrase";

#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyType {
    Hmac,
    Rsa,
    P256,
    P384,
    Ed25519,
}

pub struct Key {
    key_type: KeyType,
    /// The HMAC secret, or the public key.
    verifier: Vec<u8>,
    private: Option<PrivateKey>,
}

enum PrivateKey {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

enum Algorithm {
    Hmac(hmac::Algorithm),
    Rsa(&'static dyn VerificationAlgorithm, &'static dyn RsaEncoding),
    Curve(&'static dyn VerificationAlgorithm, KeyType),
}

impl Algorithm {
    fn named(name: &str) -> Option<Self> {
        use algorithms::*;
        Some(match name {
            "HS256" => Self::Hmac(hmac::HMAC_SHA256),
            "HS384" => Self::Hmac(hmac::HMAC_SHA384),
            "HS512" => Self::Hmac(hmac::HMAC_SHA512),
            "RS256" => Self::Rsa(&RSA_PKCS1_2048_8192_SHA256, &RSA_PKCS1_SHA256),
            "RS384" => Self::Rsa(&RSA_PKCS1_2048_8192_SHA384, &RSA_PKCS1_SHA384),
            "RS512" => Self::Rsa(&RSA_PKCS1_2048_8192_SHA512, &RSA_PKCS1_SHA512),
            "PS256" => Self::Rsa(&RSA_PSS_2048_8192_SHA256, &RSA_PSS_SHA256),
            "PS384" => Self::Rsa(&RSA_PSS_2048_8192_SHA384, &RSA_PSS_SHA384),
            "PS512" => Self::Rsa(&RSA_PSS_2048_8192_SHA512, &RSA_PSS_SHA512),
            "ES256" => Self::Curve(&ECDSA_P256_SHA256_FIXED, KeyType::P256),
            "ES384" => Self::Curve(&ECDSA_P384_SHA384_FIXED, KeyType::P384),
            "EdDSA" => Self::Curve(&ED25519, KeyType::Ed25519),
            _ => return None,
        })
    }

    fn key_type(&self) -> KeyType {
        match self {
            Self::Hmac(_) => KeyType::Hmac,
            Self::Rsa(..) => KeyType::Rsa,
            Self::Curve(_, key_type) => *key_type,
        }
    }
}

pub fn hmac_key(call: &Call<'_>) -> Result<Value> {
    let secret = call.bytes(0)?;
    if secret.is_empty() {
        return Err(failure(call, "invalid_key", "HMAC secret must not be empty"));
    }
    Ok(Key { key_type: KeyType::Hmac, verifier: secret.to_vec(), private: None }.into_value())
}

pub fn public_key(call: &Call<'_>) -> Result<Value> {
    let key = read_public_key(pem_argument(call)?.as_bytes());
    let invalid = || failure(call, "invalid_key", "invalid PEM public key").note(SUPPORTED_KEYS);
    key.map(Key::into_value).ok_or_else(invalid)
}

pub fn private_key(call: &Call<'_>) -> Result<Value> {
    let key = read_private_key(pem_argument(call)?.as_bytes());
    let invalid = || failure(call, "invalid_key", "invalid PEM private key").note(SUPPORTED_KEYS);
    key.map(Key::into_value).ok_or_else(invalid)
}

/// Without the indentation that it has inside a script, and without a file's byte order mark.
fn pem_argument(call: &Call<'_>) -> Result<String> {
    let text = crate::text::decode(call.bytes(0)?).unwrap_or_default();
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

fn read_public_key(pem: &[u8]) -> Option<Key> {
    let bare = SubjectPublicKeyInfoDer::from_pem_slice(pem);
    let certificate = CertificateDer::from_pem_slice(pem);
    let public = match &bare {
        Ok(der) => der::PublicKey::read(der)?,
        Err(_) => der::PublicKey::of_certificate(certificate.as_ref().ok()?)?,
    };
    let key_type = match public.identifier {
        [0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x01] => KeyType::Rsa,
        [0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07] => KeyType::P256,
        [0x2b, 0x81, 0x04, 0x00, 0x22] => KeyType::P384,
        [0x2b, 0x65, 0x70] => KeyType::Ed25519,
        _ => return None,
    };
    Some(Key { key_type, verifier: public.key.to_vec(), private: None })
}

fn read_private_key(pem: &[u8]) -> Option<Key> {
    let key = PrivateKeyDer::from_pem_slice(pem).ok()?;
    let der = key.secret_der();
    let with =
        |key_type, verifier, private| Some(Key { key_type, verifier, private: Some(private) });
    if let Ok(pair) = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)) {
        return with(KeyType::Rsa, pair.public_key().as_ref().to_vec(), PrivateKey::Rsa(pair));
    }
    if let Ok(pair) = Ed25519KeyPair::from_pkcs8_maybe_unchecked(der) {
        return with(
            KeyType::Ed25519,
            pair.public_key().as_ref().to_vec(),
            PrivateKey::Ed25519(pair),
        );
    }
    let random = SystemRandom::new();
    for (key_type, curve) in [
        (KeyType::P256, &algorithms::ECDSA_P256_SHA256_FIXED_SIGNING),
        (KeyType::P384, &algorithms::ECDSA_P384_SHA384_FIXED_SIGNING),
    ] {
        let pair = match der::ec_key_halves(der) {
            Some((private, public)) => {
                EcdsaKeyPair::from_private_key_and_public_key(curve, private, public, &random)
            }
            None => EcdsaKeyPair::from_pkcs8(curve, der, &random),
        };
        if let Ok(pair) = pair {
            return with(key_type, pair.public_key().as_ref().to_vec(), PrivateKey::Ecdsa(pair));
        }
    }
    None
}

impl Key {
    fn into_value(self) -> Value {
        Value::Host(Rc::new(self))
    }

    /// The error names only the type of a wrong argument, which may well be the secret itself.
    pub fn argument<'a>(call: &Call<'a>, index: usize) -> Result<&'a Self> {
        let value = call.value(index);
        if let Some(key) = value.as_host() {
            return Ok(key);
        }
        Err(failure(call, "invalid_key", format!("expected a key, got {}", value.type_name()))
            .note("make one with SECURITY::JWT::HMAC_KEY, PRIVATE_KEY or PUBLIC_KEY"))
    }

    /// The algorithm called `name`, if this is a key for it.
    fn algorithm(&self, call: &Call<'_>, name: &str) -> Result<Algorithm> {
        if name.eq_ignore_ascii_case("none") {
            return Err(failure(call, "unexpected_algorithm", "alg none is not allowed"));
        }
        let Some(algorithm) = Algorithm::named(name) else {
            let detail = format!("unsupported JWT algorithm {}", Value::from(name).preview());
            return Err(failure(call, "unsupported_algorithm", detail)
                .note("it takes HS, RS and PS with 256, 384 or 512, ES256, ES384 and EdDSA"));
        };
        let needed = match algorithm.key_type() {
            key_type if key_type == self.key_type => return Ok(algorithm),
            KeyType::Hmac => "HMAC key",
            KeyType::Rsa => "RSA key",
            KeyType::P256 => "ECDSA key on P-256",
            KeyType::P384 => "ECDSA key on P-384",
            KeyType::Ed25519 => "Ed25519 key",
        };
        Err(failure(call, "invalid_key", format!("algorithm requires an {needed}")))
    }

    pub fn sign(&self, call: &Call<'_>, algorithm: &str, message: &[u8]) -> Result<Vec<u8>> {
        let random = SystemRandom::new();
        let signature = match (self.algorithm(call, algorithm)?, &self.private) {
            (Algorithm::Hmac(hash), _) => {
                Ok(hmac::sign(&hmac::Key::new(hash, &self.verifier), message).as_ref().to_vec())
            }
            (Algorithm::Rsa(_, padding), Some(PrivateKey::Rsa(pair))) => {
                let mut signature = vec![0; pair.public().modulus_len()];
                pair.sign(padding, &random, message, &mut signature).map(|()| signature)
            }
            (_, Some(PrivateKey::Ecdsa(pair))) => {
                pair.sign(&random, message).map(|signature| signature.as_ref().to_vec())
            }
            (_, Some(PrivateKey::Ed25519(pair))) => Ok(pair.sign(message).as_ref().to_vec()),
            _ => {
                return Err(failure(
                    call,
                    "invalid_key",
                    "signing requires an HMAC or private key",
                ));
            }
        };
        signature.map_err(|_| Error::runtime("cannot sign: the system gives no random numbers"))
    }

    pub fn verifies(
        &self,
        call: &Call<'_>,
        algorithm: &str,
        message: &[u8],
        signature: &[u8],
    ) -> Result<bool> {
        let outcome = match self.algorithm(call, algorithm)? {
            Algorithm::Hmac(hash) => {
                hmac::verify(&hmac::Key::new(hash, &self.verifier), message, signature)
            }
            Algorithm::Rsa(check, _) | Algorithm::Curve(check, _) => {
                UnparsedPublicKey::new(check, &self.verifier).verify(message, signature)
            }
        };
        Ok(outcome.is_ok())
    }
}

impl Host for Key {
    fn type_name(&self) -> &'static str {
        match (self.key_type, &self.private) {
            (KeyType::Hmac, _) => "security.jwt.hmac_key",
            (_, Some(_)) => "security.jwt.private_key",
            (_, None) => "security.jwt.public_key",
        }
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(format!("<{}>", self.type_name()).into())
    }
}
