//! The validator's errors as lines, each with a path, and with values masked.

use boon::{ErrorKind, InstanceToken, Type, ValidationError};

use super::own_checks;
use crate::data::{self, Data, Step};
use crate::error::Note;
use crate::text;

const SHOWN_MISFITS: usize = 10;

/// A line for each of the first few places where `value` does not fit, and the number of the rest.
pub fn describe(error: &ValidationError<'_, '_>, value: &Data) -> Vec<Note> {
    let mut causes = Vec::new();
    collect(error, &mut causes);
    let mut lines: Vec<_> =
        causes.iter().take(SHOWN_MISFITS).map(|cause| line(cause, value)).collect();
    if causes.len() > SHOWN_MISFITS {
        lines.push(format!("and {} more", causes.len() - SHOWN_MISFITS).into());
    }
    lines
}

/// Whether references lead back to themselves for one value, which is the schema's fault.
pub fn has_cycle(error: &ValidationError<'_, '_>) -> bool {
    matches!(error.kind, ErrorKind::RefCycle { .. }) || error.causes.iter().any(has_cycle)
}

fn collect<'e, 's, 'v>(
    error: &'e ValidationError<'s, 'v>,
    found: &mut Vec<&'e ValidationError<'s, 'v>>,
) {
    match error.kind {
        ErrorKind::Group
        | ErrorKind::Schema { .. }
        | ErrorKind::Reference { .. }
        | ErrorKind::AllOf
            if !error.causes.is_empty() =>
        {
            error.causes.iter().for_each(|cause| collect(cause, found));
        }
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => {
            // A choice of another type is not what was meant. Of the others, the nearest is shown.
            let mut choices = Vec::new();
            for choice in &error.causes {
                let mut causes = Vec::new();
                collect(choice, &mut causes);
                if !causes.iter().any(|cause| is_wrong_type_of(cause, error)) {
                    choices.push(causes);
                }
            }
            if choices.len() != 1 {
                found.push(error);
            }
            found.extend(choices.into_iter().min_by_key(Vec::len).unwrap_or_default());
        }
        _ => found.push(error),
    }
}

fn is_wrong_type_of(cause: &ValidationError<'_, '_>, outer: &ValidationError<'_, '_>) -> bool {
    matches!(cause.kind, ErrorKind::Type { .. })
        && cause.instance_location.tokens.len() == outer.instance_location.tokens.len()
}

fn line(error: &ValidationError<'_, '_>, whole: &Data) -> Note {
    let (mut path, mut value) = (Vec::new(), whole);
    for token in &error.instance_location.tokens {
        match token {
            InstanceToken::Prop(key) => {
                path.push(Step::Key(key));
                value = &value[&**key];
            }
            InstanceToken::Item(index) => {
                path.push(Step::Index(*index));
                value = &value[index];
            }
        }
    }
    let place = data::write_path(&path);
    let expected = match &error.kind {
        ErrorKind::Type { want, .. } => either(want.iter()),
        ErrorKind::Const { want } => data::show_at(&path, want),
        ErrorKind::Enum { want } => format!("one of {}", data::show_at(&path, &want[..].into())),
        ErrorKind::Pattern { want, .. } => format!("a match for `{want}`"),
        ErrorKind::Format { want, err, .. } if want.starts_with(own_checks::PREFIX) => {
            err.to_string()
        }
        ErrorKind::Format { want, .. } => format!("the format {want}"),
        ErrorKind::Minimum { want, .. } => format!("at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("more than {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("less than {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("a multiple of {want}"),
        ErrorKind::FalseSchema => "nothing".to_owned(),
        ErrorKind::Not => "what its `not` does not match".to_owned(),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => choices(error),
        ErrorKind::OneOf(Some((first, second))) => {
            return format!("{place}: fits both choice {first} and choice {second} of its `oneOf`")
                .into();
        }
        other => return format!("{place}: {}", text::abbreviate(&other.to_string(), 300)).into(),
    };
    Note::Difference { place, expected, found: data::show_at(&path, value) }
}

/// The types that were wanted, if that is all that is wrong.
fn choices(error: &ValidationError<'_, '_>) -> String {
    let mut causes = Vec::new();
    error.causes.iter().for_each(|choice| collect(choice, &mut causes));
    let mut types = Vec::new();
    for cause in causes {
        match &cause.kind {
            ErrorKind::Type { want, .. } if is_wrong_type_of(cause, error) => {
                types.extend(want.iter())
            }
            _ => return format!("one of its {} choices", error.causes.len()),
        }
    }
    types.dedup();
    either(types.into_iter())
}

fn either(types: impl Iterator<Item = Type>) -> String {
    let with_article = |name| match name {
        Type::Null => "null".to_owned(),
        Type::Integer | Type::Array | Type::Object => format!("an {name}"),
        _ => format!("a {name}"),
    };
    types.map(with_article).collect::<Vec<_>>().join(" or ")
}

/// As [`describe`], for a schema that does not fit its metaschema.
pub fn describe_rules(error: &ValidationError<'_, '_>) -> Vec<Note> {
    let mut causes = Vec::new();
    collect(error, &mut causes);
    let line = |cause: &ValidationError<'_, '_>| {
        format!("#{}: {}", cause.instance_location, cause.kind).into()
    };
    let mut lines: Vec<_> = causes.into_iter().take(SHOWN_MISFITS).map(line).collect();
    lines.dedup();
    lines
}
