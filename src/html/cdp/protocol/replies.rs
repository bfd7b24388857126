//! The results of the commands that Lab reads, under the protocol's own names.

use std::fmt;

use serde::Deserialize;

use crate::data::Data;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreatedContext {
    pub browser_context_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreatedTarget {
    pub target_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NavigationStarted {
    pub loader_id: Option<String>,
    #[serde(default)]
    pub error_text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub current_index: i64,
    pub entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
pub struct HistoryEntry {
    pub id: i64,
    pub url: String,
}

#[derive(Deserialize)]
pub struct Cookies {
    pub cookies: Vec<Cookie>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    pub name: String,
    pub value: String,
    pub path: String,
    pub domain: String,
    pub expires: Option<f64>,
    pub secure: bool,
    pub http_only: bool,
    #[serde(default)]
    pub same_site: String,
}

#[derive(Deserialize)]
pub struct CookieSet {
    pub success: bool,
}

/// A file, in base64.
#[derive(Deserialize)]
pub struct Capture {
    pub data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseBody {
    pub body: String,
    pub base64_encoded: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReference {
    pub backend_node_id: i64,
}

#[derive(Deserialize)]
pub struct DescribedNode {
    pub node: NodeReference,
}

#[derive(Deserialize)]
pub struct ResolvedNode {
    pub object: RemoteObject,
}

#[derive(Deserialize)]
pub struct BoxModel {
    pub model: Quads,
}

/// Each is four points, clockwise from the top left, as x and y in turn.
#[derive(Deserialize)]
pub struct Quads {
    pub content: [f64; 8],
    pub border: [f64; 8],
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub css_content_size: Size,
    pub css_visual_viewport: Viewport,
}

#[derive(Deserialize)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Viewport {
    pub page_x: f64,
    pub page_y: f64,
    pub client_width: f64,
    pub client_height: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluated {
    pub result: RemoteObject,
    pub exception_details: Option<ExceptionDetails>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionDetails {
    pub exception_id: i64,
    pub text: String,
    pub exception: Option<RemoteObject>,
    #[serde(default)]
    pub url: String,
    pub stack_trace: Option<StackTrace>,
    pub execution_context_id: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackTrace {
    pub call_frames: Vec<CallFrame>,
}

#[derive(Deserialize)]
pub struct CallFrame {
    pub url: String,
}

impl ExceptionDetails {
    /// Whether the script of this name threw it, with no call from another script.
    pub fn is_from(&self, script: &str) -> bool {
        match self.stack_trace.as_ref().and_then(|stack| stack.call_frames.last()) {
            Some(outermost) => outermost.url == script,
            None => self.url == script,
        }
    }
}

/// A JavaScript value.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteObject {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub subtype: String,
    #[serde(default)]
    pub value: Data,
    pub description: Option<String>,
    pub object_id: Option<String>,
    pub preview: Option<Preview>,
    pub deep_serialized_value: Option<DeepValue>,
}

#[derive(Deserialize)]
pub struct Preview {
    pub properties: Vec<PropertyPreview>,
}

#[derive(Deserialize)]
pub struct PropertyPreview {
    pub name: String,
    #[serde(default)]
    pub value: String,
}

/// The form of `value` depends on the kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeepValue {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub value: Data,
    pub weak_local_object_reference: Option<u64>,
}

impl fmt::Display for ExceptionDetails {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.exception {
            Some(exception) => exception.fmt(out),
            None => out.write_str(&self.text),
        }
    }
}

/// As a console shows it.
impl fmt::Display for RemoteObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let properties = self.preview.as_ref().map_or(&[][..], |preview| &preview.properties);
        match (&self.value, &self.description) {
            (Data::String(text), _) => out.write_str(text),
            _ if !properties.is_empty() && self.subtype != "error" => {
                let pair = |pair: &PropertyPreview| {
                    // The browser cuts the middle out of a long value. The end of a secret could not be masked.
                    let start = pair.value.split_inclusive('…').next().unwrap_or_default();
                    format!("{}: {start}", pair.name)
                };
                write!(out, "{{{}}}", properties.iter().map(pair).collect::<Vec<_>>().join(", "))
            }
            (_, Some(description)) => out.write_str(description),
            _ if self.kind == "undefined" => out.write_str("undefined"),
            (other, None) => other.fmt(out),
        }
    }
}
