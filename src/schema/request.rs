//! Judging a request by its operation, for `--mock-validate`.

use super::contract::wrong_type;
use super::text_values::{self, Style, nest};
use super::validator::Validators;
use crate::data::{self, Data, Map, Step};
use crate::error::{Note, Result};
use crate::net::{form, header};
use crate::openapi::{Content, Operation, Parameter, Part, Spec};

/// The standard says to pass over parameters with these names.
const OWN_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];

/// A request. In its maps a field is text, or a list of texts if it was repeated.
pub struct Sent<'a> {
    pub path: Map,
    pub query: Map,
    /// Their names are in lower case.
    pub headers: Map,
    pub cookies: Map,
    pub content_type: &'a str,
    /// Parsed JSON, the fields of a form, or else text. `None` if it is empty.
    pub body: Option<Data>,
}

/// A line for each way in which the request does not fit. None if it fits.
pub fn request_misfits(
    spec: &Spec,
    validators: &Validators,
    operation: &Operation,
    sent: &Sent<'_>,
) -> Result<Vec<String>> {
    let judge = Judge { spec, validators, sent };
    let parameters = spec.parameters(operation)?;
    let mut misfits = Vec::new();
    for parameter in &parameters {
        misfits.extend(judge.parameter(parameter)?);
    }
    let (contents, is_required) = spec.request_body(operation, &parameters)?;
    match &sent.body {
        Some(body) => misfits.extend(judge.body(&contents, body)?),
        None if is_required => misfits.push("the required body is missing".to_owned()),
        None => {}
    }
    Ok(misfits)
}

struct Judge<'a> {
    spec: &'a Spec,
    validators: &'a Validators,
    sent: &'a Sent<'a>,
}

impl Judge<'_> {
    fn parameter(&self, parameter: &Parameter<'_>) -> Result<Vec<String>> {
        let (name, sent, no_fields) = (parameter.name, self.sent, Map::new());
        let lower_name = name.to_ascii_lowercase();
        let (noun, value) = match parameter.place {
            // A spec may declare one that its path lacks.
            "path" if !sent.path.contains_key(name) => return Ok(Vec::new()),
            "path" => {
                ("path parameter", sent.path.get(name).map(|it| without_label(parameter, it)))
            }
            "query" => ("query parameter", field(parameter, &sent.query)),
            "header" if OWN_HEADERS.contains(&lower_name.as_str()) => return Ok(Vec::new()),
            "header" => ("header", sent.headers.get(&lower_name).cloned()),
            "cookie" => ("cookie", field(parameter, &sent.cookies)),
            "formData" => {
                let fields = sent.body.as_ref().and_then(Data::as_object);
                ("form field", field(parameter, fields.unwrap_or(&no_fields)))
            }
            _ => return Ok(Vec::new()),
        };
        let Some(value) = value else {
            let missing = format!("the required {noun} {name} is missing");
            return Ok(if parameter.is_required { vec![missing] } else { Vec::new() });
        };
        let Some(schema) = &parameter.content.schema else { return Ok(Vec::new()) };
        if value == "" && parameter.part.value["allowEmptyValue"] == true {
            return Ok(Vec::new());
        }
        let value = text_values::read(&value, schema, Style::of(parameter));
        let misfits = self.validators.misfits(self.spec, schema, &value)?;
        // A line shows the value without its name, by which a credential is known.
        let is_secret = data::show_at(&[Step::Key(name)], &value) != data::show_at(&[], &value);
        if is_secret && !misfits.is_empty() {
            return Ok(vec![format!("the {noun} {name} does not fit {schema}")]);
        }
        let line = |misfit: &Note| {
            format!("the {noun} {name}{}", misfit.to_string().trim_start_matches('$'))
        };
        Ok(misfits.iter().map(line).collect())
    }

    fn body(&self, contents: &[Content<'_>], body: &Data) -> Result<Vec<String>> {
        if contents.is_empty() {
            return Ok(vec!["the operation takes no body".to_owned()]);
        }
        let Some(content) = Content::for_type(contents, self.sent.content_type) else {
            return Ok(vec![wrong_type(contents, self.sent.content_type)]);
        };
        let Some(schema) = &content.schema else { return Ok(Vec::new()) };
        let media_type = header::essence(self.sent.content_type);
        let is_form = [form::CONTENT_TYPE, "multipart/form-data"].contains(&media_type.as_str());
        let read = match body {
            _ if header::is_json(&media_type) => None,
            Data::Object(fields) if is_form => {
                let is_literal = property_names(schema).iter().any(|name| name.contains('['));
                let fields = if is_literal { fields.clone() } else { nest(fields) };
                Some(text_values::read(&fields.into(), schema, Style::BODY))
            }
            _ if is_form => return Ok(vec![format!("the body is JSON or text, not {media_type}")]),
            Data::String(_) if media_type == "text/plain" => {
                Some(text_values::read(body, schema, Style::BODY))
            }
            // A schema for any other body, such as a file or XML, is not about its bytes.
            _ => return Ok(Vec::new()),
        };
        let misfits = self.validators.misfits(self.spec, schema, read.as_ref().unwrap_or(body))?;
        Ok(misfits.iter().map(|line| format!("the body: {line}")).collect())
    }
}

/// A parameter's value among fields: under its name, as `name[key]`, or spread over its properties.
fn field(parameter: &Parameter<'_>, fields: &Map) -> Option<Data> {
    let name = parameter.name;
    if let Some(value) = fields.get(name).cloned().or_else(|| nest(fields).shift_remove(name)) {
        return Some(value);
    }
    let part = parameter.part.value;
    if part["explode"] == false || part["style"] == "deepObject" {
        return None;
    }
    let names = property_names(parameter.content.schema.as_ref()?);
    let own = fields.iter().filter(|(name, _)| names.contains(&name.as_str()));
    let own: Map = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    (!own.is_empty()).then(|| own.into())
}

fn property_names<'a>(schema: &Part<'a>) -> Vec<&'a str> {
    let parts = text_values::parts(std::slice::from_ref(schema));
    parts.iter().flat_map(|part| part.entries_of("properties")).map(|(name, _)| name).collect()
}

/// `.1.2` and `;id=1;id=2` as `1,2`.
fn without_label(parameter: &Parameter<'_>, value: &Data) -> Data {
    // A path may name one parameter twice.
    let (text, part) =
        (value.get(0).unwrap_or(value).as_str().unwrap_or_default(), parameter.part.value);
    match part["style"].as_str() {
        Some("label") if part["explode"] == true => text.trim_start_matches('.').replace('.', ","),
        Some("label") => text.trim_start_matches('.').to_owned(),
        Some("matrix") => {
            let text = text.replace(&format!(";{}=", parameter.name), ";");
            text.trim_start_matches(';').replace(';', ",")
        }
        _ => text.to_owned(),
    }
    .into()
}
