//! Ferret's add-on modules that the built-in runtime lacks, in this build or in all.

const REMOTE_ONLY: &[&str] = &[
    "AI::LLM",
    "ARCHIVE",
    "DB::POSTGRES",
    "DB::REDIS",
    "DB::SQLITE",
    "DOCUMENT::PDF",
    "DOCUMENT::XLSX",
    "SECURITY::OAUTH2",
    "WEB::ARTICLE",
];

/// The cargo features that this build lacks, each with the add-ons that it brings.
const MISSING_FEATURES: &[(&str, &[&str])] = &[
    #[cfg(not(feature = "formats"))]
    ("formats", &["CSV", "TOML", "WEB::ROBOTS", "WEB::SITEMAP", "XML", "YAML"]),
    #[cfg(not(feature = "jwt"))]
    ("jwt", &["SECURITY::JWT"]),
];

/// What to tell a script that calls `name`, which is in upper case, if that is in one of them.
pub fn advice(name: &str) -> Option<String> {
    let (namespace, _) = name.rsplit_once("::")?;
    if let Some((feature, _)) = MISSING_FEATURES.iter().find(|(_, all)| all.contains(&namespace)) {
        return Some(format!(
            "{namespace} is not in this build of Lab: it needs the `{feature}` feature"
        ));
    }
    REMOTE_ONLY.contains(&namespace).then(|| {
        format!(
            "{namespace} is a Ferret add-on that the built-in runtime lacks; run this test on a \
             remote runtime that has it, with --runtime"
        )
    })
}
