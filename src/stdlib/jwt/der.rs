//! Finds the parts of DER-encoded keys that `ring` wants bare. `ring` checks what they hold.

const BIT_STRING: u8 = 0x03;
const OCTET_STRING: u8 = 0x04;
const OBJECT_IDENTIFIER: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
/// The tag of the public half in an `ECPrivateKey`.
const EC_PUBLIC_KEY: u8 = 0xa1;

/// The tag and the content of each element, up to the first that is malformed.
fn elements(mut input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (tag, length, rest) = match *input {
            [tag, 0x82, high, low, ref rest @ ..] => (tag, u16::from_be_bytes([high, low]), rest),
            [tag, 0x81, length, ref rest @ ..] | [tag, length @ ..=0x7f, ref rest @ ..] => {
                (tag, length.into(), rest)
            }
            _ => return None,
        };
        let (content, after) = rest.split_at_checked(length.into())?;
        input = after;
        Some((tag, content))
    })
}

fn find(input: &[u8], wanted: u8) -> Option<&[u8]> {
    elements(input).find(|&(tag, _)| tag == wanted).map(|(_, content)| content)
}

fn bits(input: &[u8]) -> Option<&[u8]> {
    find(input, BIT_STRING)?.strip_prefix(&[0])
}

/// A public key, with the last identifier of its algorithm: for an elliptic curve, that of the curve.
pub struct PublicKey<'a> {
    pub identifier: &'a [u8],
    pub key: &'a [u8],
}

impl<'a> PublicKey<'a> {
    /// Reads a `SubjectPublicKeyInfo`.
    pub fn read(der: &'a [u8]) -> Option<Self> {
        Self::from_fields(find(der, SEQUENCE)?)
    }

    pub fn of_certificate(der: &'a [u8]) -> Option<Self> {
        let signed = find(find(der, SEQUENCE)?, SEQUENCE)?;
        // It follows the signature's algorithm, the issuer, the dates and the subject.
        Self::from_fields(elements(signed).filter(|&(tag, _)| tag == SEQUENCE).nth(4)?.1)
    }

    fn from_fields(fields: &'a [u8]) -> Option<Self> {
        let algorithm = elements(find(fields, SEQUENCE)?);
        let (_, identifier) = algorithm.filter(|&(tag, _)| tag == OBJECT_IDENTIFIER).last()?;
        Some(Self { identifier, key: bits(fields)? })
    }
}

/// The private and the public half of an `ECPrivateKey`.
pub fn ec_key_halves(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let fields = find(der, SEQUENCE)?;
    Some((find(fields, OCTET_STRING)?, bits(find(fields, EC_PUBLIC_KEY)?)?))
}
