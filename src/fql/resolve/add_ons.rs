//! Ferret's add-on modules that the built-in runtime lacks.

const NAMESPACES: &[&str] = &[
    "AI::LLM",
    "ARCHIVE",
    "CSV",
    "DB::POSTGRES",
    "DB::REDIS",
    "DB::SQLITE",
    "DOCUMENT::PDF",
    "DOCUMENT::XLSX",
    #[cfg(not(feature = "jwt"))]
    "SECURITY::JWT",
    "SECURITY::OAUTH2",
    "TOML",
    "WEB::ARTICLE",
    "WEB::ROBOTS",
    "WEB::SITEMAP",
    "XML",
    "YAML",
];

/// What to tell a script that calls `name`, which is in upper case, if that is in one of them.
pub fn advice(name: &str) -> Option<String> {
    let (namespace, _) = name.rsplit_once("::")?;
    NAMESPACES.contains(&namespace).then(|| {
        format!(
            "{namespace} is a Ferret add-on that the built-in runtime lacks; run this test on a \
             remote runtime that has it, with --runtime"
        )
    })
}
