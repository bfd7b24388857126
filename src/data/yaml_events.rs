//! The YAML parser's own events, which show depth and anchors before serde loads a whole document.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;

use libyaml_rs as yaml;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum YamlEvent {
    Document,
    Open,
    Close,
    Other,
}

/// Calls `visit` with each event, its offset and its anchor, up to the end or a syntax error.
pub fn for_each_yaml_event<E>(
    text: &str,
    mut visit: impl FnMut(YamlEvent, usize, Option<&CStr>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut parser, mut event) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (parser, event) = (parser.as_mut_ptr(), event.as_mut_ptr());
    let mut result = Ok(());
    // SAFETY: the parser stays in place, and is deleted while `text` lives. An event is read
    // only after it was parsed, by the field that its type names, and before it is deleted.
    unsafe {
        if yaml::yaml_parser_initialize(parser).fail {
            return result;
        }
        yaml::yaml_parser_set_encoding(parser, yaml::YAML_UTF8_ENCODING);
        yaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        let mut is_over = false;
        while !is_over && !yaml::yaml_parser_parse(parser, event).fail {
            let (data, none) = (&(*event).data, std::ptr::null_mut());
            let (kind, anchor) = match (*event).type_ {
                yaml::YAML_DOCUMENT_START_EVENT => (YamlEvent::Document, none),
                yaml::YAML_SEQUENCE_START_EVENT => (YamlEvent::Open, data.sequence_start.anchor),
                yaml::YAML_MAPPING_START_EVENT => (YamlEvent::Open, data.mapping_start.anchor),
                yaml::YAML_SEQUENCE_END_EVENT | yaml::YAML_MAPPING_END_EVENT => {
                    (YamlEvent::Close, none)
                }
                yaml::YAML_SCALAR_EVENT => (YamlEvent::Other, data.scalar.anchor),
                _ => (YamlEvent::Other, none),
            };
            let anchor = (!anchor.is_null()).then(|| CStr::from_ptr(anchor.cast()));
            result = visit(kind, (*event).start_mark.index as usize, anchor);
            is_over = result.is_err() || (*event).type_ == yaml::YAML_STREAM_END_EVENT;
            yaml::yaml_event_delete(event);
        }
        yaml::yaml_parser_delete(parser);
    }
    result
}
