//! JSON Web Tokens, under the names and with the error codes of Ferret's `SECURITY::JWT` add-on.

mod der;
mod keys;

use std::fmt::Display;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use self::keys::Key;
use crate::data::Data;
use crate::fql::value::json;
use crate::fql::{Call, Error, Family, Function, Keys, Options, Result, Value};

const MAX_TOKEN_SIZE: usize = 64 * 1024;
/// Keeps every sum of times within an `i64`.
const MAX_SECONDS: i64 = 1 << 53;

static SIGN_OPTIONS: Keys = Keys::new(&[
    "algorithm",
    "header",
    "issuer",
    "audience",
    "subject",
    "expires_in",
    "not_before",
    "issued_at",
]);
static VERIFY_OPTIONS: Keys = Keys::new(&[
    "algorithms",
    "issuer",
    "audience",
    "subject",
    "required",
    "leeway",
    "now",
    "max_age",
]);

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "JSON Web Tokens", functions: &[
    Function::new(&["SECURITY::JWT::HMAC_KEY"], "secret", keys::hmac_key,
        "A key for HS256, HS384 and HS512, from a String or Binary."),
    Function::new(&["SECURITY::JWT::PRIVATE_KEY"], "pem", keys::private_key,
        "An RSA, ECDSA or Ed25519 key that signs and verifies."),
    Function::new(&["SECURITY::JWT::PUBLIC_KEY"], "pem", keys::public_key,
        "A key that verifies, from a public key or a certificate."),
    Function::new(&["SECURITY::JWT::SIGN"], "claims, key, options", sign,
        "A token. `options` must name the `algorithm`.").with_options(2, &SIGN_OPTIONS),
    Function::new(&["SECURITY::JWT::VERIFY"], "token, key, options", verify,
        "`{header, claims, verified}`, or an error. `options` must list the allowed `algorithms`.")
        .with_options(2, &VERIFY_OPTIONS),
    Function::new(&["SECURITY::JWT::INSPECT"], "token", inspect,
        "`{header, claims, raw, verified}` of a token, which it does not verify."),
]};

/// `code` is upstream's, without its `jwt.`.
fn failure(call: &Call<'_>, code: &str, detail: impl Display) -> Error {
    let operation = call.name.rsplit("::").next().unwrap_or_default();
    Error::script(format_args!("SECURITY::JWT {operation} failed: jwt.{code}: {detail}"))
}

fn seconds(options: &Options, key: &str) -> Result<Option<i64>> {
    // Upstream cannot tell 0 from a key that is left out.
    Ok(options.whole(key, -MAX_SECONDS, MAX_SECONDS)?.filter(|&seconds| seconds != 0))
}

fn unix_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

fn sign(call: &Call<'_>) -> Result<Value> {
    call.object(0)?;
    let (key, options) = (Key::argument(call, 1)?, call.options(2, &SIGN_OPTIONS)?);
    let Some(algorithm) = options.string("algorithm")? else {
        return Err(failure(call, "invalid_token", "algorithm option is required"));
    };

    let mut claims = json::to_data(call.value(0))?;
    let now = unix_time();
    let from_options = [
        ("issuer", "iss", Value::from(options.string("issuer")?)),
        ("audience", "aud", options.value("audience")),
        ("subject", "sub", options.string("subject")?.into()),
        ("expires_in", "exp", seconds(&options, "expires_in")?.map(|left| now + left).into()),
        ("not_before", "nbf", seconds(&options, "not_before")?.into()),
        ("issued_at", "iat", (options.boolean("issued_at")? == Some(true)).then_some(now).into()),
    ];
    for (option, claim, value) in from_options.iter().filter(|(.., value)| !value.is_none()) {
        if claims.get(claim).is_some() {
            return Err(failure(call, "invalid_token", format!("{option} conflicts with claims")));
        }
        claims[claim] = json::to_data(value)?;
    }

    let given =
        options.get("header", "an Object", |value| value.as_object().map(|_| value.clone()))?;
    let mut header = given.as_ref().map(json::to_data).transpose()?.unwrap_or_default();
    header["alg"] = algorithm.as_str().into();
    if header.get("typ").is_none() {
        header["typ"] = "JWT".into();
    }

    // Sorted keys give the token that upstream gives.
    let encode = |mut part: Data| {
        part.sort_all_objects();
        BASE64.encode(part.to_string())
    };
    let signed = format!("{}.{}", encode(header), encode(claims));
    let signature = key.sign(call, &algorithm, signed.as_bytes())?;
    Ok(format!("{signed}.{}", BASE64.encode(signature)).into())
}

struct Token<'a> {
    /// The header, the claims and the signature, as they are written.
    parts: [&'a str; 3],
    header: Value,
    claims: Value,
}

impl<'a> Token<'a> {
    fn argument(call: &Call<'a>) -> Result<Self> {
        let invalid = |detail: &str| failure(call, "invalid_token", detail);
        let text = str::from_utf8(call.bytes(0)?).unwrap_or_default();
        if text.len() > MAX_TOKEN_SIZE {
            return Err(invalid("token exceeds maximum size of 64 KiB"));
        }
        let parts = <[&str; 3]>::try_from(text.split('.').collect::<Vec<_>>()).ok();
        let Some(parts) = parts.filter(|parts| !parts.contains(&"")) else {
            return Err(invalid("malformed compact JWT: it must be three parts with dots between"));
        };
        let decode = |part: &str, problem: &str| {
            let text = BASE64.decode(part).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            match json::decode(&text.unwrap_or_default()) {
                Ok(object @ Value::Object(_)) => Ok(object),
                Err(error) if !error.is_catchable() => Err(error),
                _ => Err(invalid(problem)),
            }
        };
        let header = decode(parts[0], "invalid JWT header")?;
        Ok(Self { parts, header, claims: decode(parts[1], "invalid JWT payload")? })
    }

    fn claim(&self, name: &str) -> Option<Value> {
        self.claims.as_object()?.get(name)
    }

    fn time(&self, call: &Call<'_>, name: &str) -> Result<Option<f64>> {
        let Some(claim) = self.claim(name) else { return Ok(None) };
        let invalid = || failure(call, "invalid_token", format!("invalid {name} claim"));
        claim.as_number().map(Some).ok_or_else(invalid)
    }
}

fn inspect(call: &Call<'_>) -> Result<Value> {
    let Token { parts, header, claims } = Token::argument(call)?;
    let raw =
        Value::object(["header", "payload", "signature"].into_iter().zip(parts.map(Value::from)));
    Ok(Value::object([
        ("header", header),
        ("claims", claims),
        ("raw", raw),
        ("verified", false.into()),
    ]))
}

fn verify(call: &Call<'_>) -> Result<Value> {
    let (key, options) = (Key::argument(call, 1)?, call.options(2, &VERIFY_OPTIONS)?);
    let allowed = options.strings("algorithms")?.unwrap_or_default();
    if allowed.is_empty() {
        return Err(failure(call, "invalid_token", "algorithms option is required"));
    }
    let token = Token::argument(call)?;
    let algorithm = token.header.member(&"alg".into())?;
    let Some(name) = algorithm.as_str().filter(|name| allowed.iter().any(|it| it.trim() == *name))
    else {
        let detail = format!("token algorithm is not allowed: {}", algorithm.preview());
        return Err(failure(call, "unexpected_algorithm", detail));
    };
    let [header, claims, signature] = token.parts;
    let signature = BASE64.decode(signature).unwrap_or_default();
    if !key.verifies(call, name, format!("{header}.{claims}").as_bytes(), &signature)? {
        return Err(failure(call, "invalid_signature", "invalid JWT signature"));
    }
    check_times(call, &token, &options)?;
    check_claims(call, &token, &options)?;
    Ok(Value::object([
        ("header", token.header),
        ("claims", token.claims),
        ("verified", true.into()),
    ]))
}

fn check_times(call: &Call<'_>, token: &Token<'_>, options: &Options) -> Result<()> {
    let now = seconds(options, "now")?.unwrap_or_else(unix_time) as f64;
    let leeway = seconds(options, "leeway")?.unwrap_or(0) as f64;
    if let Some(end) = token.time(call, "exp")?
        && now >= end + leeway
    {
        return Err(failure(call, "expired", format!("token has expired {}s ago", now - end)));
    }
    if let Some(start) = token.time(call, "nbf")?
        && now + leeway < start
    {
        let detail = format!("token is not yet valid, for {}s more", start - now);
        return Err(failure(call, "not_yet_valid", detail));
    }
    let Some(max_age) = seconds(options, "max_age")? else { return Ok(()) };
    let Some(issued) = token.time(call, "iat")? else {
        return Err(failure(call, "claim_missing", "token is missing required iat claim"));
    };
    if now > issued + max_age as f64 + leeway {
        let detail = format!("token has expired: it is {}s old", now - issued);
        return Err(failure(call, "expired", detail));
    }
    Ok(())
}

fn check_claims(call: &Call<'_>, token: &Token<'_>, options: &Options) -> Result<()> {
    let required = options.strings("required")?.unwrap_or_default();
    if let Some(name) = required.iter().find(|name| token.claim(name).unwrap_or_default().is_none())
    {
        return Err(failure(
            call,
            "claim_missing",
            format!("token is missing required claim {name}"),
        ));
    }
    for (option, claim) in [("issuer", "iss"), ("audience", "aud"), ("subject", "sub")] {
        // NONE is compared too, so that a misspelt key does not switch the check off.
        let Some(expected) = options.given(option) else { continue };
        let actual = token.claim(claim).unwrap_or_default();
        let is_expected =
            |value: &Value| value.as_str().is_some() && value.as_str() == expected.as_str();
        let matches = match &actual {
            Value::Array(audiences) if claim == "aud" => audiences.items().iter().any(is_expected),
            _ => is_expected(&actual),
        };
        if !matches {
            let (expected, actual) = (expected.preview(), actual.preview());
            let detail =
                format!("token {option} does not match: expected {expected}, got {actual}");
            return Err(failure(call, &format!("{option}_mismatch"), detail));
        }
    }
    Ok(())
}
