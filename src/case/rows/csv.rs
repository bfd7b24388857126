//! Rows from a table as spreadsheets save it. Its first row names the columns.

use ecow::EcoString;

use super::{Row, Rows};
use crate::data::csv::{Dialect, Records, StrayQuotes};
use crate::data::{Data, number};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::fql::value::format_float;

const SEPARATORS: [char; 3] = [',', ';', '\t'];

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
    /// It stands at the first row.
    records: Records<'a>,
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
        let stray_quotes = StrayQuotes::TextInBareCells;
        let dialect = Dialect { delimiter: ',', comment: None, trims: false, stray_quotes };
        let mut records = Records { text, position: 0, dialect };
        let named = records.read_named_delimiter();
        records.dialect.delimiter =
            named.unwrap_or_else(|| records.likeliest_delimiter(&SEPARATORS));
        Self { file, records }
    }

    /// Visits the rows that are not empty. An error gets the place of its row.
    fn for_each(&self, mut visit: impl FnMut(&[EcoString]) -> Result<()>) -> Result<()> {
        let (mut records, mut record) = (self.records, Vec::new());
        while let Some(start) = records.read(&mut record).map_err(|error| self.locate(error))? {
            if !is_empty(&record) {
                visit(&record).map_err(|error| self.locate(error.at((start..start).into())))?;
            }
        }
        Ok(())
    }

    fn locate(&self, mut error: Error) -> Error {
        let Some(span) = error.span.take() else { return error };
        let place = Place::new(self.file, self.records.text, span.into());
        // Nothing marks a cell as a password once it is cut from its header.
        let place = Place { excerpt: String::new(), marked: None, ..place };
        error.with_kind(ErrorKind::Usage).in_place(place)
    }
}

/// A row of separators alone is empty, whichever of them the file uses.
fn is_empty(record: &[EcoString]) -> bool {
    let is_filler = |character: char| character.is_whitespace() || SEPARATORS.contains(&character);
    record.iter().all(|cell| cell.trim().is_empty())
        || record.len() == 1 && record[0].chars().all(is_filler)
}

fn header(record: &[EcoString]) -> Result<Vec<Column>> {
    let mut names = foldhash::HashSet::default();
    let column = |name: &EcoString| {
        let name = name.trim();
        if !name.is_empty() && !names.insert(name.to_owned()) {
            return Err(Error::usage(format_args!("two columns are named {name:?}")));
        }
        Ok(Column { name: (!name.is_empty()).then(|| name.to_owned()), cell_type: None })
    };
    record.iter().map(column).collect()
}

fn note_types(columns: &mut [Column], record: &[EcoString]) -> Result<()> {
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

fn write_row(json: &mut String, columns: &[Column], record: &[EcoString]) {
    json.clear();
    for (column, cell) in columns.iter().zip(record) {
        let Some(name) = &column.name else { continue };
        json.extend([
            if json.is_empty() { "{" } else { "," },
            &Data::from(name.as_str()).to_string(),
            ":",
        ]);
        match column.cell_type {
            None | Some(CellType::Text) => *json += &Data::from(cell.as_str()).to_string(),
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
    fn the_first_row_that_has_a_name_tells_the_separator() {
        for (text, columns) in [
            ("id,\"a;b;c\"\n1,2", ["id", "a;b;c"]),
            (",,,\nid;size 5\"\n1;2", ["id", "size 5\""]),
            ("\n\tid\ta,b\n\t1\t2", ["id", "a,b"]),
        ] {
            assert_eq!(
                read("a.csv", text).unwrap().columns,
                columns.map(String::from).into(),
                "{text:?}"
            );
        }
        assert!(
            read("a.csv", "id,\"name\n1,2").is_err_and(|error| error.message.contains("quote"))
        );
    }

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
