//! Objects. Values that these functions take from one object into another are deep copies.

use foldhash::HashSet;

use super::arguments::{as_text, items, iterable, list, wrong_item};
use crate::fql::Purpose::Question;
use crate::fql::value::{Headers, deeper};
use crate::fql::{Call, Family, Fields, Function, Result, Text, Value};
use crate::limits;

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Objects", functions: &[
    Function::new(&["OBJECT::KEYS", "KEYS"], "object", |call| Ok(call.object(0)?.fields().keys().cloned().collect()),
        "The keys, in order."),
    Function::new(&["OBJECT::VALUES", "VALUES"], "object",
        |call| call.object(0)?.fields().values().map(Value::deep_copy).collect(),
        "Copies of the values, in order."),
    Function::new(&["OBJECT::ENTRIES"], "object", entries, "A `[key, value]` pair for each key."),
    Function::new(&["OBJECT::FROM_ENTRIES"], "pairs", from_entries, "An Object from `[key, value]` pairs."),
    Function::new(&["OBJECT::ZIP", "ZIP"], "keys, values", zip, "An Object from two Arrays of one length."),
    Function::new(&["OBJECT::HAS_KEY", "HAS"], "object, key",
        has_key,
        "Whether it has the key, even with the value NONE.").purpose(Question),
    Function::new(&["OBJECT::KEEP_KEYS", "KEEP_KEYS"], "object, key, more...", keep_keys,
        "A copy with only these keys, which may be given as one Array."),
    Function::new(&["OBJECT::OMIT_KEYS"], "object, key, more...", omit_keys, "A copy without these keys."),
    Function::new(&["OBJECT::MERGE", "MERGE"], "object, more...", merge::<false>,
        "A copy with the keys of all the objects, which may be given as one Array; the last wins."),
    Function::new(&["OBJECT::MERGE_DEEP", "MERGE_RECURSIVE"], "object, more...", merge::<true>,
        "As `OBJECT::MERGE`, and objects under one key are merged too."),
    Function::new(&["OBJECT::MUT::KEEP_KEYS"], "object, key, more...", keep_in_place,
        "Removes all other keys from the object, and gives it.").mutating(),
    Function::new(&["OBJECT::MUT::OMIT_KEYS"], "object, key, more...", omit_in_place,
        "Removes these keys from the object, and gives it.").mutating(),
    Function::new(&["OBJECT::MUT::MERGE"], "object, sources...", merge_in_place::<false>,
        "Merges the sources into the object, and gives it.").mutating(),
    Function::new(&["OBJECT::MUT::MERGE_DEEP"], "object, sources...", merge_in_place::<true>,
        "Likewise, as `OBJECT::MERGE_DEEP` does.").mutating(),
]};

fn entries(call: &Call<'_>) -> Result<Value> {
    let fields = call.object(0)?.fields();
    fields.iter().map(|(key, value)| Ok(vec![key.clone().into(), value.deep_copy()?])).collect()
}

fn from_entries(call: &Call<'_>) -> Result<Value> {
    let mut fields = Fields::new();
    for entry in iterable(call, 0)?.iterate()? {
        limits::check()?;
        let (entry, _) = entry?;
        let wrong = || wrong_item(call, 0, "an Array of a String and a value", &entry);
        let Value::Array(pair) = &entry else { return Err(wrong()) };
        let [key, value] = &*pair.items() else {
            return Err(call.invalid(0, format_args!("must hold pairs, not {}", entry.preview())));
        };
        fields.insert(as_text(key).ok_or_else(wrong)?, value.deep_copy()?);
    }
    Ok(fields.into())
}

fn zip(call: &Call<'_>) -> Result<Value> {
    let (length, values) = (call.array(0)?.len(), call.array(1)?.items());
    if values.len() != length {
        return Err(call.invalid(1, format_args!("must have {length} items, one for each key")));
    }
    let pairs = items(call, 0, "a String", as_text)?.into_iter().zip(values.iter());
    let copies = pairs.map(|(key, value)| {
        limits::check()?;
        Ok((key, value.deep_copy()?))
    });
    Ok(copies.collect::<Result<Fields>>()?.into())
}

fn listed_keys(call: &Call<'_>) -> Result<HashSet<Text>> {
    let keys = list(call, 1, "a String", as_text)?.into_iter();
    keys.map(|key| {
        limits::check()?;
        Ok(call.value(0).as_host::<Headers>().map_or(key.clone(), |headers| headers.spelling(&key)))
    })
    .collect()
}

fn has_key(call: &Call<'_>) -> Result<Value> {
    call.object(0)?;
    Ok(call.value(0).field(call.string(1)?).is_some().into())
}

fn keep_keys(call: &Call<'_>) -> Result<Value> {
    let (fields, keys) = (call.object(0)?.fields(), listed_keys(call)?);
    let kept = fields.iter().filter(|(key, _)| keys.contains(*key));
    let copies = kept.map(|(key, value)| Ok((key.clone(), value.deep_copy()?)));
    Ok(like_first(call, copies.collect::<Result<Fields>>()?))
}

fn omit_keys(call: &Call<'_>) -> Result<Value> {
    let (object, keys) = (call.object(0)?, listed_keys(call)?);
    let mut kept = object.copy()?;
    kept.remove_all(&keys);
    Ok(like_first(call, call.copies.of_values(kept)?))
}

/// Headers if the first argument is that, or else an object.
fn like_first(call: &Call<'_>, fields: Fields) -> Value {
    match call.value(0).as_host::<Headers>() {
        Some(headers) => headers.with_fields(fields),
        None => fields.into(),
    }
}

fn keep_in_place(call: &Call<'_>) -> Result<Value> {
    let (object, keys) = (call.object(0)?, listed_keys(call)?);
    object.modify(|fields| fields.retain(|key| keys.contains(key)));
    Ok(call.value(0).clone())
}

fn omit_in_place(call: &Call<'_>) -> Result<Value> {
    let (object, keys) = (call.object(0)?, listed_keys(call)?);
    object.modify(|fields| fields.remove_all(&keys));
    Ok(call.value(0).clone())
}

fn sources(call: &Call<'_>, start: usize) -> Result<Vec<Value>> {
    list(call, start, "an Object", |value| value.as_object().map(|_| value.clone()))
}

fn deep_copy(call: &Call<'_>, source: &Value) -> Result<Fields> {
    limits::check()?;
    source.as_object().map_or(Ok(Fields::new()), |object| call.copies.of_values(object.copy()?))
}

fn merge<const DEEP: bool>(call: &Call<'_>) -> Result<Value> {
    let sources = sources(call, 0)?;
    // What is merged with headers gives headers.
    if let Some(headers) = sources.iter().find_map(Value::as_host::<Headers>) {
        let merged = headers.with_fields(Fields::new());
        merge_into::<DEEP>(call, &merged, &sources)?;
        return Ok(merged);
    }
    let mut merged = Fields::new();
    for source in &sources {
        let source = deep_copy(call, source)?;
        if DEEP && !merged.is_empty() {
            absorb(&mut merged, &source, 0)?;
        } else {
            merged.merge_owned(source);
        }
    }
    Ok(merged.into())
}

fn merge_in_place<const DEEP: bool>(call: &Call<'_>) -> Result<Value> {
    call.object(0)?;
    merge_into::<DEEP>(call, call.value(0), &sources(call, 1)?)?;
    Ok(call.value(0).clone())
}

fn merge_into<const DEEP: bool>(call: &Call<'_>, value: &Value, sources: &[Value]) -> Result<()> {
    let Some(target) = value.as_object() else { return Ok(()) };
    for source in sources {
        let mut source = deep_copy(call, source)?;
        if let Some(headers) = value.as_host::<Headers>() {
            source = headers.respell(&source)?;
        }
        if DEEP {
            // An inner object may be shared, so its copy is changed in its place.
            let mut merged = Fields::new();
            for (key, value) in source.iter() {
                if let (Some(inner @ Value::Object(_)), Value::Object(_)) = (target.get(key), value)
                {
                    merged.insert(key.clone(), inner.deep_copy()?);
                }
            }
            absorb(&mut merged, &source, 0)?;
            source = merged;
        }
        call.context.written.note(value);
        target.modify(|fields| fields.merge(&source));
    }
    Ok(())
}

/// An inner object that both have is replaced by a merged copy.
fn absorb(target: &mut Fields, source: &Fields, depth: usize) -> Result<()> {
    let depth = deeper(depth)?;
    for (key, value) in source.iter() {
        match (target.get(key), value) {
            (Some(Value::Object(inner)), Value::Object(addition)) => {
                let mut merged = inner.copy()?;
                absorb(&mut merged, &addition.fields(), depth)?;
                target.insert(key.clone(), merged.into());
            }
            _ => target.insert(key.clone(), value.clone()),
        }
    }
    Ok(())
}
