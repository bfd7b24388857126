//! What a script tells the runner.

use crate::fql::{Call, Family, Fields, Function, Result, Value};
use crate::{limits, secrets};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "The test itself", functions: &[
    Function::new(&["LAB::SAVE"], "name, value", save,
        "Keeps the value as `@lab.data.saved.NAME` for the later steps of this attempt, and gives it.")
        .only_in_lab(),
    Function::new(&["LAB::SECRET"], "value", secret,
        "Masks the value, or each one in it, for the rest of the run, and gives it.").only_in_lab(),
]};

/// What the scripts of an attempt have saved.
#[derive(Default)]
pub struct Saved(pub Fields);

fn save(call: &Call<'_>) -> Result<Value> {
    let (name, value) = (call.string(0)?, call.value(1));
    call.context.slot::<Saved>().borrow_mut().0.insert(name, value.clone());
    Ok(value.clone())
}

fn secret(call: &Call<'_>) -> Result<Value> {
    declare(call.value(0))?;
    Ok(call.value(0).clone())
}

fn declare(value: &Value) -> Result<()> {
    limits::descend()?;
    match value {
        Value::None | Value::Bool(_) => {}
        Value::Array(_) => value.to_values()?.iter().try_for_each(declare)?,
        _ if let Some(object) = value.as_object() => {
            object.fields().values().try_for_each(declare)?;
        }
        _ => secrets::declare(&value.to_text()?),
    }
    Ok(())
}
