//! Rows from a table as spreadsheets save it. Its first row names the columns.

use csv::{ReaderBuilder, StringRecord};

use super::{Row, Rows};
use crate::data::{Data, number};
use crate::error::{Error, Place, Result};
use crate::fql::value::format_float;
use crate::limits;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// Read as a last row. If it is not, a quote has been left open, which the parser lets pass.
const END_MARK: &str = "\0";

/// The type that every filled cell of a column prints back from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CellType {
    Number,
    Boolean,
    Text,
}

struct Column {
    /// `None` where the first row has an empty cell.
    name: Option<String>,
    /// `None` while every cell has been empty.
    cell_type: Option<CellType>,
}

struct Table<'a> {
    file: &'a str,
    text: &'a str,
    /// The bytes before the first row: Excel's `sep=;` line.
    start: usize,
    separator: u8,
}

pub fn read(file: &str, text: &str) -> Result<Rows> {
    let table = Table::new(file, text);
    let mut columns = Vec::new();
    table.for_each(|record| {
        if columns.is_empty() {
            columns = header(record)?;
            return Ok(());
        }
        note_types(&mut columns, record)
    })?;
    let (mut rows, mut is_header, mut json) = (Vec::new(), true, String::new());
    table.for_each(|record| {
        if !std::mem::take(&mut is_header) {
            write_row(&mut json, &columns, record);
            rows.push(Row(json.as_str().into()));
        }
        Ok(())
    })?;
    Ok(Rows { rows, columns: columns.into_iter().filter_map(|column| column.name).collect() })
}

impl<'a> Table<'a> {
    fn new(file: &'a str, text: &'a str) -> Self {
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] = *text.as_bytes() {
            return Self { file, text, start: "sep=;".len(), separator };
        }
        let header_length = |separator| {
            let records = reader(text.as_bytes(), separator).into_records();
            records.flatten().find(|record| !is_empty(record)).map_or(0, |record| record.len())
        };
        // Of two that give as many columns, the earlier one wins.
        let separator = SEPARATORS.into_iter().rev().max_by_key(|&it| header_length(it));
        Self { file, text, start: 0, separator: separator.unwrap_or(b',') }
    }

    /// Visits the rows that are not empty. An error gets the place of its row.
    fn for_each(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        use std::io::Read;
        let input = self.text.as_bytes()[self.start..].chain(&b"\n"[..]).chain(END_MARK.as_bytes());
        let (mut reader, mut record) = (reader(input, self.separator), StringRecord::new());
        while reader.read_record(&mut record).map_err(Error::usage)? {
            limits::check()?;
            let last = record.iter().next_back().unwrap_or_default();
            let visited = match last.strip_suffix(END_MARK) {
                Some("") if record.len() == 1 => break,
                Some(_) => Err(Error::usage("a quote in this row is never closed")),
                None if is_empty(&record) => continue,
                None => visit(&record),
            };
            visited.map_err(|error| error.in_place(self.place(&record)))?;
        }
        Ok(())
    }

    fn place(&self, record: &StringRecord) -> Place {
        let offset = self.start + record.position().map_or(0, |position| position.byte() as usize);
        // A row starts where the last one ended, before any empty lines.
        let start = self.text.len()
            - self.text[offset.min(self.text.len())..].trim_start_matches(['\r', '\n']).len();
        // Nothing marks a cell as a password once it is cut from its header.
        Place {
            excerpt: String::new(),
            marked: None,
            ..Place::new(self.file, self.text, start..start)
        }
    }
}

fn reader<R: std::io::Read>(input: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(input)
}

/// A row of separators alone is empty, whichever of them the file uses.
fn is_empty(record: &StringRecord) -> bool {
    let is_filler = |byte: u8| byte.is_ascii_whitespace() || SEPARATORS.contains(&byte);
    record.iter().all(|cell| cell.trim().is_empty())
        || record.len() == 1 && record[0].bytes().all(is_filler)
}

fn header(record: &StringRecord) -> Result<Vec<Column>> {
    let mut names = foldhash::HashSet::default();
    let column = |name: &str| {
        let name = name.trim();
        if !name.is_empty() && !names.insert(name.to_owned()) {
            return Err(Error::usage(format_args!("two columns are named {name:?}")));
        }
        Ok(Column { name: (!name.is_empty()).then(|| name.to_owned()), cell_type: None })
    };
    record.iter().map(column).collect()
}

fn note_types(columns: &mut [Column], record: &StringRecord) -> Result<()> {
    let named = columns.iter().rposition(|column| column.name.is_some()).map_or(0, |last| last + 1);
    let has_name = |index: usize| columns.get(index).is_some_and(|column| column.name.is_some());
    let stray = record
        .iter()
        .enumerate()
        .find(|&(index, cell)| !has_name(index) && !cell.trim().is_empty());
    if let Some((index, _)) = stray {
        let number = index + 1;
        return Err(Error::usage(format_args!(
            "this row has a value in column {number}, which has no name"
        ))
        .note("the first row names the columns, and a cell with a separator in it needs quotes"));
    }
    if record.len() < named {
        let cells = record.len();
        return Err(Error::usage(format_args!(
            "the first row names {named} columns, and this row has {cells}"
        )));
    }
    for (column, cell) in columns.iter_mut().zip(record).filter(|(_, cell)| !cell.is_empty()) {
        let own = cell_type(cell);
        column.cell_type = Some(if column.cell_type.is_none_or(|known| known == own) {
            own
        } else {
            CellType::Text
        });
    }
    Ok(())
}

fn cell_type(cell: &str) -> CellType {
    let prints_back = |parsed: serde_json::Number| {
        if number::is_integer(&parsed) {
            return parsed.as_str() == cell && cell != "-0";
        }
        parsed.as_f64().is_some_and(|float| format_float(float) == cell)
    };
    match cell {
        "true" | "false" => CellType::Boolean,
        _ if cell.parse().is_ok_and(prints_back) => CellType::Number,
        _ => CellType::Text,
    }
}

fn write_row(json: &mut String, columns: &[Column], record: &StringRecord) {
    json.clear();
    for (column, cell) in columns.iter().zip(record) {
        let Some(name) = &column.name else { continue };
        json.extend([
            if json.is_empty() { "{" } else { "," },
            &Data::from(name.as_str()).to_string(),
            ":",
        ]);
        match column.cell_type {
            // A line break inside a cell is the same in a CRLF file as in any other.
            None | Some(CellType::Text) => {
                *json += &Data::from(cell.replace("\r\n", "\n")).to_string()
            }
            Some(_) if cell.is_empty() => *json += "null",
            Some(_) => *json += cell,
        }
    }
    json.push('}');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cell_prints_back_as_it_was_written() {
        let cells = [
            "",
            "0",
            "7",
            "-3",
            "007",
            "1.5",
            "1.10",
            "2.0",
            "1e3",
            "-0",
            "true",
            "TRUE",
            "a,b;c",
            "\"",
            "é\tx",
            "two\nlines",
            " 1",
            "12345678901234567890123",
        ];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let separator = [",", ";", "\t"][random.usize(..3)];
            let end = ["\n", "\r\n"][random.usize(..2)];
            let written: Vec<_> =
                (0..random.usize(1..4)).map(|_| cells[random.usize(..cells.len())]).collect();
            let line = |cell: &&str| {
                format!("x{separator}\"{}\"{end}{separator}{end}", cell.replace('"', "\"\""))
            };
            let text = format!(
                "{end}id{separator}cell{end}{}",
                written.iter().map(line).collect::<String>()
            );
            let rows = read("a.csv", &text).unwrap().rows;
            let printed: Vec<_> = rows.iter().map(|row| row.fill("{cell}").unwrap()).collect();
            assert_eq!(printed, written, "{text:?}");
        }
    }
}
