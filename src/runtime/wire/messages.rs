//! The protobuf messages of Wire v1 that Lab sends and reads. Methods whose requests or replies
//! have one shape share a type.

use prost::{Message, Oneof};

use crate::data::{Data, Params, number};
use crate::error::{Error, Result};

pub const FRAMING_VERSION: u32 = 1;
/// A parameter's own value is the first level.
const MAX_DEPTH: usize = 64;

// Categories of failure.
pub const COMPILATION: i32 = 2;
pub const EXECUTION: i32 = 3;
pub const CONNECTION_NOT_FOUND: i32 = 7;
pub const INTERNAL: i32 = 10;

#[derive(Clone, PartialEq, Message)]
pub struct Id {
    #[prost(string, tag = "1")]
    pub value: String,
}

#[derive(Message)]
pub struct Connect {
    #[prost(uint32, tag = "2")]
    pub framing_version: u32,
}

#[derive(Message)]
pub struct Handshake {
    #[prost(message, required, tag = "3")]
    pub connection: Id,
    #[prost(message, required, tag = "4")]
    pub protocol: Protocol,
    #[prost(bytes = "vec", optional, tag = "6")]
    pub runtime_version: Option<Vec<u8>>,
    #[prost(uint32, tag = "7")]
    pub framing_version: u32,
}

#[derive(Message)]
pub struct Protocol {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
}

/// The request of Run and Compile.
#[derive(Message)]
pub struct SourceRequest {
    #[prost(message, required, tag = "1")]
    pub connection: Id,
    #[prost(message, required, tag = "2")]
    pub source: Source,
    #[prost(message, optional, tag = "3")]
    pub params: Option<Map>,
}

/// The request of every call about the connection or one resource in it.
#[derive(Message)]
pub struct ResourceRequest {
    #[prost(message, required, tag = "1")]
    pub connection: Id,
    #[prost(message, optional, tag = "2")]
    pub resource: Option<Id>,
    #[prost(message, optional, tag = "3")]
    pub params: Option<Map>,
}

#[derive(Message)]
pub struct Source {
    #[prost(string, tag = "1")]
    pub content: String,
    #[prost(string, tag = "3")]
    pub name: String,
}

/// The reply that brings a new plan, session or execution.
#[derive(Message)]
pub struct Created {
    #[prost(message, required, tag = "1")]
    pub resource: Resource,
}

#[derive(Message)]
pub struct Resource {
    #[prost(message, required, tag = "1")]
    pub id: Id,
}

#[derive(Message)]
pub struct OutputReply {
    #[prost(message, required, tag = "1")]
    pub frame: Frame,
}

#[derive(Message)]
pub struct Frame {
    #[prost(oneof = "Part", tags = "1, 2, 3")]
    pub part: Option<Part>,
}

#[derive(Oneof)]
pub enum Part {
    #[prost(message, tag = "1")]
    Header(Header),
    #[prost(bytes = "vec", tag = "2")]
    Chunk(Vec<u8>),
    #[prost(message, tag = "3")]
    Terminal(Terminal),
}

#[derive(Message)]
pub struct Header {
    #[prost(int64, tag = "2")]
    pub length: i64,
    #[prost(bool, tag = "3")]
    pub length_known: bool,
}

#[derive(Message)]
pub struct Terminal {
    #[prost(uint64, tag = "1")]
    pub transferred: u64,
    #[prost(message, optional, tag = "2")]
    pub failure: Option<Failure>,
    #[prost(bool, tag = "3")]
    pub cancelled: bool,
    #[prost(bool, tag = "4")]
    pub deadline_exceeded: bool,
}

#[derive(Message)]
pub struct Failure {
    #[prost(int32, tag = "1")]
    pub category: i32,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(message, optional, tag = "4")]
    pub details: Option<DiagnosticSet>,
}

#[derive(Message)]
pub struct DiagnosticSet {
    #[prost(message, repeated, tag = "1")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub struct Diagnostic {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(string, tag = "3")]
    pub hint: String,
    #[prost(string, tag = "4")]
    pub note: String,
    #[prost(message, repeated, tag = "8")]
    pub annotations: Vec<Annotation>,
}

#[derive(Message)]
pub struct Annotation {
    #[prost(message, required, tag = "1")]
    pub range: Range,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(bool, tag = "3")]
    pub primary: bool,
}

#[derive(Message)]
pub struct Range {
    #[prost(message, required, tag = "1")]
    pub location: Location,
}

#[derive(Message)]
pub struct Location {
    #[prost(message, required, tag = "2")]
    pub position: Position,
}

#[derive(Message)]
pub struct Position {
    #[prost(int64, tag = "1")]
    pub line: i64,
    #[prost(int64, tag = "2")]
    pub column: i64,
}

/// `google.rpc.Status`.
#[derive(Message)]
pub struct RichStatus {
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<Any>,
}

#[derive(Message)]
pub struct Any {
    #[prost(string, tag = "1")]
    pub type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct ErrorDetail {
    #[prost(int32, tag = "1")]
    pub category: i32,
}

#[derive(Clone, Message)]
pub struct Map {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

#[derive(Clone, Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: Value,
}

#[derive(Clone, Message)]
struct Array {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Value>,
}

#[derive(Clone, Message)]
struct Value {
    #[prost(oneof = "ValueKind", tags = "1, 2, 3, 4, 5, 10, 11")]
    kind: Option<ValueKind>,
}

#[derive(Clone, Oneof)]
enum ValueKind {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(sint64, tag = "3")]
    Int(i64),
    #[prost(double, tag = "4")]
    Float(f64),
    #[prost(string, tag = "5")]
    String(String),
    #[prost(message, tag = "10")]
    Array(Array),
    #[prost(message, tag = "11")]
    Object(Map),
}

impl Map {
    pub fn from_params(params: &Params<'_>) -> Result<Self> {
        let entries = params.iter().map(|&(name, json)| {
            let data = serde_json::from_str(json).map_err(Error::usage);
            data.and_then(|data| entry(name, &data, 1))
                .map_err(|error| error.context(format_args!("parameter {name:?}")))
        });
        Ok(Self { entries: entries.collect::<Result<_, _>>()? })
    }
}

fn entry(key: &str, data: &Data, depth: usize) -> Result<Entry> {
    if key.is_empty() {
        return Err(Error::usage("Wire cannot carry an empty key"));
    }
    Ok(Entry { key: key.to_owned(), value: value(data, depth)? })
}

fn value(data: &Data, depth: usize) -> Result<Value> {
    if depth > MAX_DEPTH {
        return Err(Error::usage(format!("value nesting exceeds {MAX_DEPTH} levels")));
    }
    let kind = match data {
        Data::Null => Some(ValueKind::Null(0)),
        Data::Bool(value) => Some(ValueKind::Bool(*value)),
        Data::Number(number) if number::is_integer(number) && !number.is_i64() => {
            return Err(Error::usage(
                "Wire cannot carry an integer beyond 64 bits; pass it as a string",
            ));
        }
        Data::Number(number) => {
            number.as_i64().map(ValueKind::Int).or(number.as_f64().map(ValueKind::Float))
        }
        Data::String(text) => Some(ValueKind::String(text.clone())),
        Data::Array(items) => {
            let items = items.iter().map(|item| value(item, depth + 1));
            Some(ValueKind::Array(Array { items: items.collect::<Result<_, _>>()? }))
        }
        Data::Object(members) => {
            let entries = members.iter().map(|(key, member)| entry(key, member, depth + 1));
            Some(ValueKind::Object(Map { entries: entries.collect::<Result<_, _>>()? }))
        }
    };
    Ok(Value { kind })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hex(message: &impl Message) -> String {
        message.encode_to_vec().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    #[test]
    fn values_keep_their_tag_even_when_zero() {
        for (data, expected) in [
            (json!(null), "0800"),
            (json!(false), "1000"),
            (json!(0), "1800"),
            (json!(1), "1802"),
            (json!(-1), "1801"),
            (json!(1.5), "21000000000000f83f"),
            (json!(""), "2a00"),
            (json!([]), "5200"),
            (json!({"k": true}), "5a090a070a016b12021001"),
        ] {
            assert_eq!(hex(&value(&data, 1).unwrap()), expected, "{data}");
        }
    }

    #[test]
    fn a_run_request_has_the_bytes_of_the_schema() {
        let request = SourceRequest {
            connection: Id { value: "c".into() },
            source: Source { content: "RETURN 1".into(), name: "a".into() },
            params: Some(Map::from_params(&[("n", "1")]).unwrap()),
        };
        assert_eq!(hex(&request), "0a030a0163120d0a0852455455524e20311a01611a090a070a016e12021802");
    }

    #[test]
    fn values_that_a_host_would_refuse_name_their_parameter() {
        let nested = |levels| (1..levels).fold(json!(1), |inner, _| json!([inner]));
        let error = |data: Data| {
            Map::from_params(&[("x", &data.to_string())]).err().map(|error| error.to_string())
        };
        assert_eq!(error(nested(64)), None);
        assert_eq!(error(nested(65)).unwrap(), "parameter \"x\": value nesting exceeds 64 levels");
        assert_eq!(
            error(json!({"": 1})).unwrap(),
            "parameter \"x\": Wire cannot carry an empty key"
        );
        assert!(error(json!([u64::MAX])).unwrap().contains("an integer beyond 64 bits"));
    }
}
