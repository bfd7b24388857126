//! `CSV`: records as objects or arrays, and back.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::stream::{Source, Stream};
use crate::data::csv::{Dialect, Records, STRAY_QUOTE, StrayQuotes};
use crate::fql::value::Shape;
use crate::fql::{Call, Error, Fields, Keys, Options, Result, Text, Value};
use crate::stdlib::arguments::wrong_item;
use crate::{limits, text};

pub static OPTIONS: Keys = Keys::new(&[
    "delimiter",
    "comment",
    "columns",
    "nullValues",
    "header",
    "trim",
    "skipEmpty",
    "strict",
    "inferTypes",
]);

/// Reads rows as arrays.
#[derive(Clone)]
struct Rows {
    text: Text,
    /// The next byte to read.
    position: usize,
    dialect: Dialect,
    is_strict: bool,
    skips_empty: bool,
    infers_types: bool,
    null_values: Vec<Text>,
    /// How many cells a row should have, once that is known.
    width: Option<usize>,
    /// The last record: its cells, its offset, and its number from 1.
    cells: Vec<Text>,
    offset: usize,
    number: usize,
}

/// Reads rows as objects.
#[derive(Clone)]
struct Objects {
    rows: Rows,
    columns: Columns,
    shape: Option<Rc<Shape>>,
}

/// Distinct names.
#[derive(Clone, Default)]
struct Columns {
    names: Vec<Text>,
    /// For each name, the last number that was tried as its suffix.
    suffixes: HashMap<Text, usize>,
}

pub fn arrays(call: &Call<'_>) -> Result<Stream> {
    let rows = Rows::new(call, &call.options(1, &OPTIONS)?)?;
    Ok(Stream::new(move || rows.clone()))
}

pub fn objects(call: &Call<'_>) -> Result<Stream> {
    let options = call.options(1, &OPTIONS)?;
    let mut rows = Rows::new(call, &options)?;
    let given = options.strings("columns")?.unwrap_or_default();
    let mut columns = Columns::default();
    if options.boolean("header")?.unwrap_or(true) {
        if !given.is_empty() {
            return Err(Error::invalid_argument("`columns` needs `header: false`"));
        }
        rows.advance()?;
        for name in &rows.cells {
            if let Some(fault) = columns.fault(name).filter(|_| rows.is_strict) {
                let error = super::invalid("CSV", &rows.text, rows.offset, fault);
                return Err(error.note("`strict: false` makes up a name for such a column"));
            }
            columns.add(name);
        }
    } else if given.is_empty() {
        let mut first = rows.clone();
        first.advance()?;
        first.cells.iter().for_each(|_| columns.add(""));
    }
    for name in &given {
        if let Some(fault) = columns.fault(name) {
            return Err(Error::invalid_argument(format_args!("`columns`: {fault}")));
        }
        columns.add(name);
    }
    rows.width = Some(columns.names.len());
    let objects = Objects { rows, shape: Shape::new(columns.names.clone()), columns };
    Ok(Stream::new(move || objects.clone()))
}

impl Columns {
    fn fault(&self, name: &str) -> Option<String> {
        if name.is_empty() {
            return Some(format!("empty header name at column {}", self.names.len() + 1));
        }
        let is_taken = self.suffixes.contains_key(name);
        is_taken.then(|| format!("duplicate header name {:?}", text::abbreviate(name, 80)))
    }

    /// An empty name becomes `col3`, and one that is taken `name_2`.
    fn add(&mut self, name: &str) {
        let base = match name {
            "" => Text::from(format!("col{}", self.names.len() + 1)),
            _ => name.into(),
        };
        let mut name = base.clone();
        while self.suffixes.contains_key(&name) {
            let suffix = self.suffixes.entry(base.clone()).or_default();
            *suffix += 1;
            name = format!("{base}_{suffix}").into();
        }
        self.suffixes.insert(name.clone(), 1);
        self.names.push(name);
    }
}

fn character(options: &Options, key: &str) -> Result<Option<char>> {
    let given = options.get(key, "one character, and no quote or line break", |value| {
        let mut characters = value.as_str()?.chars();
        let first = characters.next();
        let is_allowed = !matches!(first, Some('"' | '\r' | '\n' | '\0'));
        (is_allowed && characters.next().is_none()).then_some(first)
    });
    Ok(given?.flatten())
}

impl Rows {
    fn new(call: &Call<'_>, options: &Options) -> Result<Self> {
        let text = super::input(call, "CSV")?;
        let is_strict = options.boolean("strict")?.unwrap_or(true);
        let dialect = Dialect {
            delimiter: ',',
            comment: character(options, "comment")?,
            trims: options.boolean("trim")?.unwrap_or(false),
            stray_quotes: if is_strict { StrayQuotes::Refused } else { StrayQuotes::Text },
        };
        let mut records = Records { text: &text, position: 0, dialect };
        let delimiter = character(options, "delimiter")?.or(records.read_named_delimiter());
        records.dialect.delimiter = delimiter.unwrap_or(',');
        if dialect.comment == Some(records.dialect.delimiter) {
            return Err(Error::invalid_argument("`comment` must differ from `delimiter`"));
        }
        if delimiter.is_none() {
            refuse_other_delimiters(&records)?;
        }
        Ok(Self {
            position: records.position,
            dialect: records.dialect,
            text,
            is_strict,
            skips_empty: options.boolean("skipEmpty")?.unwrap_or(true),
            infers_types: options.boolean("inferTypes")?.unwrap_or(false),
            null_values: options.strings("nullValues")?.unwrap_or_default(),
            width: None,
            cells: Vec::new(),
            offset: 0,
            number: 0,
        })
    }

    fn read_record(&mut self) -> Result<Option<usize>> {
        let mut records =
            Records { text: &self.text, position: self.position, dialect: self.dialect };
        let offset = records.read(&mut self.cells);
        self.position = records.position;
        offset.map_err(|mut error| {
            if error.message == STRAY_QUOTE {
                error = error.note("`strict: false` reads it as text");
            }
            super::locate("CSV", &self.text, error)
        })
    }

    /// Reads the next record that counts, if there is one.
    fn advance(&mut self) -> Result<bool> {
        while let Some(offset) = self.read_record()? {
            self.offset = offset;
            self.number += 1;
            if self.skips_empty && self.is_empty() {
                continue;
            }
            let count = self.cells.len();
            let width = *self.width.get_or_insert(count);
            if self.is_strict && count != width {
                let cause = format_args!("expected {width} fields but got {count}");
                return Err(super::invalid("CSV", &self.text, offset, cause));
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn is_empty(&self) -> bool {
        match &self.cells[..] {
            // A line of spaces is data only in a table of one column.
            [cell] if self.width != Some(1) => cell.trim().is_empty(),
            cells => cells.iter().all(Text::is_empty),
        }
    }

    fn take_values(&mut self) -> Vec<Value> {
        let value = |cell: Text| {
            if self.null_values.contains(&cell) {
                return Value::None;
            }
            if self.infers_types { infer(&cell).unwrap_or(cell.into()) } else { cell.into() }
        };
        self.cells.drain(..).map(value).collect()
    }
}

/// With commas assumed, a file with another delimiter would be split in the wrong places.
fn refuse_other_delimiters(records: &Records<'_>) -> Result<()> {
    let likeliest = records.likeliest_delimiter(&[',', ';', '\t', '|']);
    if likeliest == ',' {
        return Ok(());
    }
    let other = likeliest.escape_default();
    Err(Error::script(format_args!("invalid CSV: the first row has \"{other}\" between its cells"))
        .note(format!("give `delimiter: \"{other}\"`, or `delimiter: \",\"` if that is text")))
}

/// The number or Boolean in a cell. `007` is a code and `NaN` a name, so they stay text.
fn infer(cell: &str) -> Option<Value> {
    let unsigned = cell.strip_prefix(['+', '-']).unwrap_or(cell);
    match unsigned.as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => {
            Some(Value::from_digits(cell.trim_start_matches('+')))
        }
        [b'0'..=b'9' | b'.', ..] => {
            cell.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
        }
        _ if cell.eq_ignore_ascii_case("true") => Some(true.into()),
        _ if cell.eq_ignore_ascii_case("false") => Some(false.into()),
        _ => None,
    }
}

impl Source for Rows {
    fn next(&mut self) -> Result<Option<(Value, usize)>> {
        Ok(self.advance()?.then(|| (self.take_values().into(), self.number)))
    }
}

impl Source for Objects {
    fn next(&mut self) -> Result<Option<(Value, usize)>> {
        let rows = &mut self.rows;
        if !rows.advance()? {
            return Ok(None);
        }
        // Cells past the last column are kept, unless they are empty.
        let width = rows.width.unwrap_or(0);
        let filled =
            rows.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let mut values = rows.take_values();
        values.resize(width.max(filled), Value::None);
        while self.columns.names.len() < values.len() {
            self.columns.add("");
        }
        let fields = match &self.shape {
            Some(shape) if values.len() == width => Fields::with_shape(Rc::clone(shape), values),
            _ => self.columns.names.iter().cloned().zip(values).collect(),
        };
        Ok(Some((fields.into(), rows.number)))
    }
}

pub fn encode(call: &Call<'_>) -> Result<Value> {
    let (rows, options) = (call.array(0)?.to_vec(), call.options(1, &OPTIONS)?);
    let delimiter = character(&options, "delimiter")?.unwrap_or(',');
    let mut out = String::new();
    if rows.first().is_none_or(|first| first.as_object().is_none()) {
        for row in &rows {
            let Value::Array(cells) = row else {
                return Err(wrong_item(call, 0, "an Array, or each an Object", row));
            };
            write_record(&cells.items(), delimiter, &mut out)?;
        }
        return Ok(out.into());
    }
    let objects = rows.iter().map(|row| {
        row.as_object().ok_or_else(|| wrong_item(call, 0, "an Object, like the first", row))
    });
    let objects: Vec<_> = objects.collect::<Result<_>>()?;
    let mut columns = options.strings("columns")?.unwrap_or_default();
    if columns.is_empty() {
        let mut seen = HashSet::default();
        for object in &objects {
            limits::check()?;
            columns.extend(object.fields().keys().filter(|&key| seen.insert(key.clone())).cloned());
        }
    }
    if options.boolean("header")?.unwrap_or(true) {
        let names: Vec<_> = columns.iter().cloned().map(Value::String).collect();
        write_record(&names, delimiter, &mut out)?;
    }
    for object in objects {
        let cells: Vec<_> = columns.iter().map(|name| object.get(name).into()).collect();
        write_record(&cells, delimiter, &mut out)?;
    }
    Ok(out.into())
}

fn write_record(cells: &[Value], delimiter: char, out: &mut String) -> Result<()> {
    for (index, cell) in cells.iter().enumerate() {
        limits::check()?;
        if index > 0 {
            out.push(delimiter);
        }
        let text = cell.to_text()?;
        // One empty cell with no quotes would be an empty line, which is no record.
        let needs_quotes = text.contains([delimiter, '"', '\r', '\n'])
            || text.starts_with(char::is_whitespace)
            || (text.is_empty() && cells.len() == 1);
        if needs_quotes {
            out.extend(["\"", &text.replace("\"", "\"\""), "\""]);
        } else {
            out.push_str(&text);
        }
    }
    out.push('\n');
    Ok(())
}
