//! `SECURITY::JWT`.

use rcgen::{CertificateParams, KeyPair};
use serde_json::json;

use crate::support::{Folder, Output};

fn eval(script: &str) -> Output {
    let prelude = "USE SECURITY::JWT AS jwt\nLET key = jwt::HMAC_KEY('your-256-bit-secret')\n";
    Folder::new().eval(&[], &format!("{prelude}{script}"))
}

#[test]
fn a_token_is_signed_with_its_options_and_read_back() {
    let script = "LET token = jwt::SIGN({n: 1}, key, {algorithm: 'HS256', header: {kid: 'a', alg: 'none'},
            issuer: 'i', audience: ['x', 'y'], subject: 's', expires_in: 60, not_before: 5, issued_at: true})
        LET seen = jwt::INSPECT(token)
        LET read = jwt::VERIFY(token, key, {algorithms: ['HS256'], issuer: 'i', audience: 'y', subject: 's', required: ['n'], max_age: 600})
        T::SUBSET(read.claims, {n: 1, iss: 'i', nbf: 5, exp: read.claims.iat + 60})
        T::EQ([seen.claims, JOIN(VALUES(seen.raw), '.')], [read.claims, token])
        RETURN [read.header, read.verified, seen.verified, key]";
    let header = json!({"alg": "HS256", "kid": "a", "typ": "JWT"});
    assert_eq!(eval(script).json(), json!([header, true, false, "<security.jwt.hmac_key>"]));
}

#[test]
fn each_wrong_token_is_refused_with_its_code() {
    for (claims, options, code) in [
        ("exp: 99", "now: 100", "expired"),
        ("exp: 99", "now: 110, leeway: 10", "expired"),
        ("exp: 100", "now: 100", "expired"),
        ("sub: NONE", "required: ['sub']", "claim_missing"),
        ("exp: 'soon'", "", "invalid_token"),
        ("nbf: 101", "now: 100", "not_yet_valid"),
        ("iat: 10", "now: 100, max_age: 89", "expired"),
        ("", "max_age: 5", "claim_missing"),
        ("", "required: ['sub']", "claim_missing"),
        ("iss: 'a'", "issuer: 'b'", "issuer_mismatch"),
        ("iss: 'a'", "issuer: {}.issuer", "issuer_mismatch"),
        ("aud: ['a']", "audience: 'b'", "audience_mismatch"),
        ("", "subject: 'b'", "subject_mismatch"),
        ("", "algorithms: ['HS512']", "unexpected_algorithm"),
        ("", "algorithms: []", "invalid_token"),
    ] {
        eval(&format!(
            "LET token = jwt::SIGN({{{claims}}}, key, {{algorithm: 'HS256'}})
            jwt::VERIFY(token, key, {{algorithms: ['HS256'], {options}}})"
        ))
        .fails_with(&format!("SECURITY::JWT VERIFY failed: jwt.{code}"));
    }
    let verify =
        |token, key| format!("jwt::VERIFY({token}, {key}, {{algorithms: ['HS256', 'none']}})");
    let token = "jwt::SIGN({}, key, {algorithm: 'HS256'})";
    for (script, code) in [
        (verify(token, "jwt::HMAC_KEY('other')"), "invalid_signature"),
        (verify(token, "'plain text'"), "invalid_key"),
        (verify("jwt::SIGN({}, key, {algorithm: 'HS256', expires_in: -5})", "key"), "expired"),
        (verify("'eyJhbGciOiJub25lIn0.e30.AA'", "key"), "unexpected_algorithm"),
        (verify("'a.b'", "key"), "invalid_token"),
        ("jwt::SIGN({}, key, {algorithm: 'RS256'})".into(), "invalid_key"),
        ("jwt::SIGN({}, key, {algorithm: 'ES512'})".into(), "unsupported_algorithm"),
        ("jwt::SIGN({sub: 1}, key, {algorithm: 'HS256', subject: 's'})".into(), "invalid_token"),
        ("jwt::PUBLIC_KEY('nonsense')".into(), "invalid_key"),
    ] {
        eval(&script).fails_with(&format!("failed: jwt.{code}"));
    }
}

#[test]
fn a_key_pair_verifies_its_own_tokens_alone() {
    for (algorithm, kind) in [
        ("ES256", &rcgen::PKCS_ECDSA_P256_SHA256),
        ("ES384", &rcgen::PKCS_ECDSA_P384_SHA384),
        ("EdDSA", &rcgen::PKCS_ED25519),
    ] {
        let [pair, other] = [(); 2].map(|()| KeyPair::generate_for(kind).unwrap());
        let certificate = CertificateParams::default().self_signed(&pair).unwrap().pem();
        let (private, public, other) =
            (pair.serialize_pem(), pair.public_key_pem(), other.public_key_pem());
        let script = format!(
            "LET private = jwt::PRIVATE_KEY('{private}')
            LET token = jwt::SIGN({{}}, private, {{algorithm: '{algorithm}'}})
            RETURN FOR it IN [private, jwt::PUBLIC_KEY('  {public}'), jwt::PUBLIC_KEY('{certificate}'), jwt::PUBLIC_KEY('{other}')]
                RETURN (jwt::VERIFY(token, it, {{algorithms: ['{algorithm}']}})?) != NONE"
        );
        assert_eq!(eval(&script).json(), json!([true, true, true, false]), "{algorithm}");
    }
}
