//! The keywords of JSON Schema, and the slips that would make a schema check less than it seems to.

use crate::data::{Data, Map};
use crate::openapi::Version;
use crate::text;

/// What a keyword's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// A schema, or a list of them.
    Schemas,
    /// Schemas by name.
    NamedSchemas,
    /// Schemas by name, which apply only where a `$ref` names them.
    Definitions,
    /// A rule about the value.
    Rule,
    /// It describes the schema, and checks nothing.
    Annotation,
}

/// Each with the first draft that has it.
#[rustfmt::skip]
const KEYWORDS: &[(Holds, u16, &[&str])] = &[
    (Holds::Schemas, 4, &["allOf", "anyOf", "oneOf", "not", "items", "additionalItems", "additionalProperties"]),
    (Holds::Schemas, 6, &["contains", "propertyNames"]),
    (Holds::Schemas, 7, &["if", "then", "else"]),
    (Holds::Schemas, 2019, &["unevaluatedItems", "unevaluatedProperties"]),
    (Holds::Schemas, 2020, &["prefixItems"]),
    (Holds::NamedSchemas, 4, &["properties", "patternProperties", "dependencies"]),
    (Holds::NamedSchemas, 2019, &["dependentSchemas"]),
    (Holds::Definitions, 4, &["definitions", "$defs"]),
    (Holds::Rule, 4, &[
        "$ref", "type", "enum", "format", "pattern", "required", "multipleOf", "minimum", "maximum",
        "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems",
        "uniqueItems", "minProperties", "maxProperties",
    ]),
    (Holds::Rule, 6, &["const"]),
    (Holds::Rule, 2019, &["$recursiveRef", "dependentRequired", "minContains", "maxContains"]),
    (Holds::Rule, 2020, &["$dynamicRef"]),
    (Holds::Annotation, 4, &[
        "$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment",
        "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly",
        "contentEncoding", "contentMediaType", "contentSchema",
        "nullable", "example", "discriminator", "externalDocs", "xml",
    ]),
];

#[rustfmt::skip]
const FORMATS: &[&str] = &[
    "date", "date-time", "time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4",
    "ipv6", "uri", "uri-reference", "iri", "iri-reference", "uri-template", "uuid", "json-pointer",
    "relative-json-pointer", "regex",
];

/// The keywords that say nothing about a value of another type.
#[rustfmt::skip]
const KEYWORDS_BY_TYPE: &[(&str, &[&str])] = &[
    ("string", &["minLength", "maxLength", "pattern"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("array", &["items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"]),
    ("object", &["properties", "required", "minProperties", "maxProperties"]),
];

/// The rules by which a schema is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// It names its draft in `$schema`, and that standard holds.
    Draft(u16),
    /// It names none: draft 2020-12 with formats checked, OpenAPI 3.0's forms, and no unknown keyword.
    Plain,
    OpenApi(Version),
}

impl Dialect {
    /// What a schema's `$schema` or a document's `openapi` says.
    pub fn declared_by(document: &Data) -> Option<Self> {
        if let Some(version) = Version::of(document) {
            return Some(Self::OpenApi(version));
        }
        Some(Self::Draft(match boon::Draft::from_url(document.get("$schema")?.as_str()?) {
            Some(boon::Draft::V4) => 4,
            Some(boon::Draft::V6) => 6,
            Some(boon::Draft::V7) => 7,
            Some(boon::Draft::V2019_09) => 2019,
            _ => 2020,
        }))
    }

    pub fn draft(self) -> u16 {
        match self {
            Self::Draft(draft) => draft,
            _ => 2020,
        }
    }
}

fn row(keyword: &str) -> Option<(Holds, u16)> {
    let row = KEYWORDS.iter().find(|(.., names)| names.contains(&keyword));
    row.map(|&(holds, since, _)| (holds, since))
}

pub fn holds(keyword: &str) -> Option<Holds> {
    row(keyword).map(|(holds, _)| holds)
}

/// Whether any keyword of it can refuse a value.
pub fn checks_something(schema: &Map) -> bool {
    schema.iter().any(|(keyword, value)| match holds(keyword) {
        Some(Holds::Schemas | Holds::NamedSchemas) => !value.as_object().is_some_and(Map::is_empty),
        Some(Holds::Rule) => true,
        _ => false,
    })
}

/// Such as `minLength` beside `type: array`.
fn for_another_type(keyword: &str, schema: &Data) -> Option<(String, String)> {
    let declared = schema["type"].as_str()?;
    let family = if declared == "integer" { "number" } else { declared };
    let (_, fitting) = KEYWORDS_BY_TYPE.iter().find(|(name, _)| *name == family)?;
    let (other, _) = KEYWORDS_BY_TYPE.iter().find(|(_, keywords)| keywords.contains(&keyword))?;
    (*other != family).then(|| {
        let problem = format!("`{keyword}` checks nothing beside `type: {declared}`");
        (problem, format!("it is for the type {other}; this one has {}", fitting.join(", ")))
    })
}

/// What is wrong with a keyword that a validator would pass over in silence, and what to do.
pub fn slip(keyword: &str, schema: &Data, dialect: Dialect) -> Option<(String, String)> {
    let did_you_mean = |name| format!("did you mean `{name}`?");
    match row(keyword) {
        Some((_, since)) if since > dialect.draft() => Some((
            format!("draft {} has no keyword `{keyword}`", dialect.draft()),
            "name a later draft in `$schema`, or leave `$schema` out".to_owned(),
        )),
        Some(_) if keyword == "format" && dialect == Dialect::Plain => {
            let format = schema[keyword].as_str().filter(|format| !FORMATS.contains(format))?;
            let nearest = text::nearest(format, FORMATS.iter().copied())?;
            Some((format!("unknown format `{format}`"), did_you_mean(nearest)))
        }
        Some(_) if dialect == Dialect::Plain => for_another_type(keyword, schema),
        Some(_) => None,
        None if keyword.starts_with("x-") => None,
        None => {
            // Ordinary words are one letter away from the shortest keywords.
            let rules = KEYWORDS.iter().filter(|(holds, ..)| *holds != Holds::Annotation);
            let rules = rules.flat_map(|(.., names)| names.iter().copied());
            let rules = rules.filter(|name| !matches!(*name, "not" | "if" | "then" | "else"));
            let advice = match text::nearest(keyword, rules) {
                Some(nearest) => did_you_mean(nearest),
                None if dialect == Dialect::Plain => {
                    "an object's keys go under `properties`; start a keyword of your own with `x-`"
                        .to_owned()
                }
                None => return None,
            };
            Some((format!("unknown keyword `{keyword}`"), advice))
        }
    }
}
