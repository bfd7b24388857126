//! The one reader of CSV: it splits text into records of cells.
//!
//! The `csv` crate would misread files in silence: it reads `"a"b` as `ab`, lets an open quote take
//! the rest of the file, and splits ` "a,b"` even if it trims. Its delimiter is one byte. It is the
//! second opinion of a test here.

use ecow::EcoString;

use crate::error::{Error, Result};
use crate::limits;

pub const STRAY_QUOTE: &str = "a quote in the middle of a cell";

/// What becomes of a quote that neither opens nor closes a cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StrayQuotes {
    Refused,
    /// Text in `5" nail`, and refused in `"5" nail"`, where the end of the cell is a guess.
    TextInBareCells,
    Text,
}

/// How a file is written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    pub comment: Option<char>,
    /// Whether spaces around a cell are dropped.
    pub trims: bool,
    pub stray_quotes: StrayQuotes,
}

/// An error has the span of its fault in `text`.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub text: &'a str,
    /// The next byte to read.
    pub position: usize,
    pub dialect: Dialect,
}

impl<'a> Records<'a> {
    /// Passes over a first line such as `sep=;`, in which Excel names the delimiter, and gives that.
    pub fn read_named_delimiter(&mut self) -> Option<char> {
        let [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] = *self.text.as_bytes() else {
            return None;
        };
        self.position = "sep=;".len();
        Some(named.into())
    }

    /// The one of `candidates` that gives the first row the most cells, or the earliest of several.
    pub fn likeliest_delimiter(&self, candidates: &[char]) -> char {
        let is_filler =
            |character: char| character.is_whitespace() || candidates.contains(&character);
        let filler = &self.rest()[..self.rest().find(|it| !is_filler(it)).unwrap_or(0)];
        let position = self.position + filler.rfind(['\r', '\n']).unwrap_or(0);
        let splits = |delimiter, stray_quotes| {
            let dialect = Dialect { delimiter, stray_quotes, ..self.dialect };
            let (mut trial, mut cells) = (Self { text: self.text, position, dialect }, Vec::new());
            trial.read(&mut cells).map_or(0, |_| cells.len().saturating_sub(1))
        };
        // A split with no stray quote comes first, or `id,"a;b;c"` would be split at `;`.
        let merit = |delimiter: &char| {
            (
                splits(*delimiter, StrayQuotes::Refused),
                splits(*delimiter, self.dialect.stray_quotes),
            )
        };
        candidates.iter().copied().rev().max_by_key(merit).unwrap_or(self.dialect.delimiter)
    }

    /// Fills `cells`, and gives the offset of the record. Lines with nothing on them are no records.
    pub fn read(&mut self, cells: &mut Vec<EcoString>) -> Result<Option<usize>> {
        cells.clear();
        loop {
            self.move_to(self.rest().trim_start_matches(['\r', '\n']).len());
            match self.rest().chars().next() {
                None => return Ok(None),
                first if first == self.dialect.comment => {
                    self.position += self.rest().find(['\r', '\n']).unwrap_or(self.rest().len());
                }
                _ => break,
            }
        }
        let start = self.position;
        loop {
            limits::check()?;
            self.skip_spaces();
            let cell = if self.rest().starts_with('"') { self.quoted()? } else { self.bare()? };
            cells.push(if self.dialect.trims { cell.trim().into() } else { cell });
            if !self.rest().starts_with(self.dialect.delimiter) {
                return Ok(Some(start));
            }
            self.position += self.dialect.delimiter.len_utf8();
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn move_to(&mut self, bytes_left: usize) {
        self.position = self.text.len() - bytes_left;
    }

    fn ends_cell(&self, character: char) -> bool {
        character == self.dialect.delimiter || character == '\n' || character == '\r'
    }

    fn skip_spaces(&mut self) {
        if self.dialect.trims {
            let is_space =
                |character: char| character.is_whitespace() && !self.ends_cell(character);
            self.move_to(self.rest().trim_start_matches(is_space).len());
        }
    }

    fn bare(&mut self) -> Result<EcoString> {
        let rest = self.rest();
        let refuses_quotes = self.dialect.stray_quotes == StrayQuotes::Refused;
        let stops = |character| self.ends_cell(character) || (character == '"' && refuses_quotes);
        let (cell, after) = rest.split_at(rest.find(stops).unwrap_or(rest.len()));
        if after.starts_with('"') {
            return Err(stray_quote(self.position + cell.len()));
        }
        let cell = EcoString::from(cell);
        self.position += cell.len();
        Ok(cell)
    }

    fn quoted(&mut self) -> Result<EcoString> {
        let (start, mut cell) = (self.position, EcoString::new());
        self.position += 1;
        loop {
            let Some(length) = self.rest().find('"') else {
                return Err(fault(start, "this quote is never closed"));
            };
            cell.push_str(&self.rest()[..length]);
            let quote = self.position + length;
            self.position = quote + 1;
            if self.rest().starts_with('"') {
                self.position += 1;
            } else {
                self.skip_spaces();
                if self.rest().chars().next().is_none_or(|next| self.ends_cell(next)) {
                    // A line break inside a cell is the same in a CRLF file as in any other.
                    return Ok(if cell.contains('\r') { cell.replace("\r\n", "\n") } else { cell });
                }
                if self.dialect.stray_quotes != StrayQuotes::Text {
                    return Err(stray_quote(quote));
                }
                self.position = quote + 1;
            }
            cell.push('"');
        }
    }
}

fn fault(offset: usize, cause: &str) -> Error {
    Error::script(cause).at((offset..offset).into())
}

fn stray_quote(offset: usize) -> Error {
    fault(offset, STRAY_QUOTE).note("CSV doubles such a quote, and puts the whole cell in quotes")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(text: &str, stray_quotes: StrayQuotes) -> Result<Vec<Vec<String>>> {
        let dialect = Dialect { delimiter: ',', comment: None, trims: false, stray_quotes };
        let mut records = Records { text, position: 0, dialect };
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        while records.read(&mut cells)?.is_some() {
            rows.push(cells.iter().map(EcoString::to_string).collect());
        }
        Ok(rows)
    }

    #[test]
    fn any_text_splits_as_the_csv_crate_splits_it_or_fails_at_a_quote() {
        let pieces = ["a", "é", " ", ",", ",", "\n", "\r\n", "\r", "\"", "\"\"", "\"x,\ny\""];
        let (mut random, mut compared) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let rows = match read_all(&text, StrayQuotes::Refused) {
                Ok(rows) => rows,
                Err(error) => {
                    assert!(text.contains('"') && error.message.contains("quote"), "{text:?}");
                    continue;
                }
            };
            let mut builder = csv::ReaderBuilder::new();
            let reader = builder.has_headers(false).flexible(true).from_reader(text.as_bytes());
            let cells = |record: csv::StringRecord| -> Vec<String> {
                record.iter().map(|cell| cell.replace("\r\n", "\n")).collect()
            };
            let theirs: Vec<_> = reader.into_records().map(|it| cells(it.unwrap())).collect();
            assert_eq!(rows, theirs, "{text:?}");
            assert_eq!(read_all(&text, StrayQuotes::Text).unwrap(), rows, "{text:?}");
            compared += 1;
        }
        assert!(compared > 1000);
    }
}
