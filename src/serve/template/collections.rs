//! Template functions on lists and dictionaries.

use std::collections::HashSet;

use gotmpl::Value;

use super::call::{Arguments, Dictionary, Function, MANY, Outcome, display, give};
use super::numbers::same;
use super::reserve;
use super::value::{bounded, to_json};
use crate::error::Error;
use crate::sort;

pub static FUNCTIONS: &[Function] = &[
    Function("list", 0..=MANY, |it| bounded(it.0.to_vec())),
    Function("first", 1..=1, |it| give(it.list(0)?.first())),
    Function("last", 1..=1, |it| give(it.list(0)?.last())),
    Function("rest", 1..=1, |it| collect(it.list(0)?.iter().skip(1))),
    Function("initial", 1..=1, |it| collect(it.list(0)?.iter().rev().skip(1).rev())),
    Function("reverse", 1..=1, |it| collect(it.list(0)?.iter().rev())),
    Function("append", 2..=2, |it| bounded([it.list(0)?, &it.0[1..]].concat())),
    Function("prepend", 2..=2, |it| bounded([&it.0[1..], it.list(0)?].concat())),
    Function("concat", 0..=MANY, |it| {
        let lists = (0..it.0.len()).map(|index| it.list(index)).collect::<Outcome<Vec<_>>>()?;
        reserve(lists.iter().map(|list| size_of_val(*list)).sum())?;
        bounded(lists.concat())
    }),
    Function("has", 2..=2, |it| give(holds(it.list(1)?, &it.0[0]))),
    Function("without", 1..=MANY, |it| {
        collect(it.list(0)?.iter().filter(|item| !holds(&it.0[1..], item)))
    }),
    Function("compact", 1..=1, |it| collect(it.list(0)?.iter().filter(|item| item.is_truthy()))),
    Function("uniq", 1..=1, |it| {
        let mut seen = HashSet::new();
        collect(it.list(0)?.iter().filter(|item| seen.insert(to_json(item))))
    }),
    Function("chunk", 2..=2, |it| match it.count(0) {
        0 => Err(Error::usage("the size must be at least 1")),
        size => bounded(
            it.list(1)?.chunks(size).map(|part| part.to_vec().into()).collect::<Vec<Value>>(),
        ),
    }),
    Function("toStrings", 1..=1, |it| give(Vec::from_iter(Arguments(it.list(0)?).texts()))),
    Function("sortAlpha", 1..=1, |it| {
        let mut texts = Vec::from_iter(Arguments(it.list(0)?).texts());
        sort::ascending(&mut texts);
        give(texts)
    }),
    Function("dict", 0..=MANY, |it| {
        let entry = |pair: &[Value]| {
            (display(&pair[0]).into(), pair.get(1).cloned().unwrap_or_else(|| "".into()))
        };
        bounded(it.0.chunks(2).map(entry).collect::<Dictionary>())
    }),
    Function("get", 2..=2, |it| give(it.dictionary(0)?.get(&*it.text(1)?).unwrap_or(&"".into()))),
    Function("hasKey", 2..=2, |it| give(it.dictionary(0)?.contains_key(&*it.text(1)?))),
    Function("set", 3..=3, |it| {
        let mut entries = it.dictionary(0)?.clone();
        entries.insert(it.text(1)?.into(), it.0[2].clone());
        bounded(entries)
    }),
    Function("unset", 2..=2, |it| select(it, false)),
    Function("omit", 1..=MANY, |it| select(it, false)),
    Function("pick", 1..=MANY, |it| select(it, true)),
    Function("keys", 1..=MANY, |it| {
        let keys = dictionaries(it)?.into_iter().flat_map(Dictionary::keys);
        Ok(Value::List(keys.cloned().map(Value::String).collect()))
    }),
    Function("values", 1..=1, |it| collect(it.dictionary(0)?.values())),
    Function("pluck", 1..=MANY, |it| {
        let (key, sources) = (it.text(0)?, dictionaries(Arguments(&it.0[1..]))?);
        bounded(sources.iter().filter_map(|source| source.get(&*key)).cloned().collect::<Vec<_>>())
    }),
    Function("dig", 3..=MANY, |it| {
        let (keys, rest) = it.0.split_at(it.0.len() - 2);
        let found = keys.iter().try_fold(&rest[1], |value, key| value.field(&display(key)));
        give(found.unwrap_or(&rest[0]))
    }),
    Function("merge", 1..=MANY, |it| merge_all(it, false)),
    Function("mergeOverwrite", 1..=MANY, |it| merge_all(it, true)),
    Function("deepCopy", 1..=1, |it| give(&it.0[0])),
    Function("deepEqual", 2..=2, |it| give(same(&it.0[0], &it.0[1]))),
];

fn collect<'a>(items: impl Iterator<Item = &'a Value>) -> Outcome {
    Ok(Value::List(items.cloned().collect()))
}

fn holds(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| same(item, wanted))
}

fn dictionaries(arguments: Arguments<'_>) -> Outcome<Vec<&Dictionary>> {
    (0..arguments.0.len()).map(|index| arguments.dictionary(index)).collect()
}

/// The entries whose keys are among the other arguments, or those whose keys are not.
fn select(arguments: Arguments<'_>, named: bool) -> Outcome {
    let mut entries = arguments.dictionary(0)?.clone();
    entries
        .retain(|key, _| Arguments(&arguments.0[1..]).texts().any(|name| *name == **key) == named);
    Ok(entries.into())
}

fn merge_all(arguments: Arguments<'_>, overwrite: bool) -> Outcome {
    let mut merged = Dictionary::new();
    for source in dictionaries(arguments)? {
        merge(&mut merged, source, overwrite);
    }
    bounded(merged)
}

fn merge(target: &mut Dictionary, source: &Dictionary, overwrite: bool) {
    for (key, new) in source {
        match (target.get_mut(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) => {
                merge(std::sync::Arc::make_mut(old), new, overwrite);
            }
            (Some(old), _) if old.is_truthy() && !overwrite => {}
            _ => drop(target.insert(key.clone(), new.clone())),
        }
    }
}
