//! Splits CSV into records of cells.
//!
//! The `csv` crate never refuses a quote: it reads `"a"b` as `ab`, and lets an open quote take the
//! rest of the file. Its delimiter is one byte. Here it is the second opinion of a test.

use std::fmt::Display;

use crate::fql::{Error, Result, Text};
use crate::limits;

#[derive(Clone)]
pub struct Records {
    pub text: Text,
    /// The next byte to read.
    pub position: usize,
    pub delimiter: char,
    pub comment: Option<char>,
    /// Whether spaces around a cell are dropped.
    pub trims: bool,
    /// Whether a quote that neither opens nor closes a cell is an error. If not, it is text.
    pub is_strict: bool,
}

impl Records {
    /// Fills `cells`, and gives the offset of the record. Lines with nothing on them are no records.
    pub fn read(&mut self, cells: &mut Vec<Text>) -> Result<Option<usize>> {
        cells.clear();
        loop {
            self.move_to(self.rest().trim_start_matches(['\r', '\n']).len());
            match self.rest().chars().next() {
                None => return Ok(None),
                first if first == self.comment => {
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
            cells.push(if self.trims { cell.trim().into() } else { cell });
            if !self.rest().starts_with(self.delimiter) {
                return Ok(Some(start));
            }
            self.position += self.delimiter.len_utf8();
        }
    }

    pub fn invalid(&self, offset: usize, cause: impl Display) -> Error {
        super::invalid("CSV", &self.text, offset, cause)
    }

    fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    fn move_to(&mut self, bytes_left: usize) {
        self.position = self.text.len() - bytes_left;
    }

    fn ends_cell(&self, character: char) -> bool {
        character == self.delimiter || character == '\n' || character == '\r'
    }

    fn skip_spaces(&mut self) {
        if self.trims {
            let is_space =
                |character: char| character.is_whitespace() && !self.ends_cell(character);
            self.move_to(self.rest().trim_start_matches(is_space).len());
        }
    }

    fn bare(&mut self) -> Result<Text> {
        let rest = self.rest();
        let stops = |character| self.ends_cell(character) || (character == '"' && self.is_strict);
        let (cell, after) = rest.split_at(rest.find(stops).unwrap_or(rest.len()));
        if after.starts_with('"') {
            return Err(self.stray_quote(self.position + cell.len()));
        }
        let cell = Text::from(cell);
        self.position += cell.len();
        Ok(cell)
    }

    fn quoted(&mut self) -> Result<Text> {
        let (start, mut cell) = (self.position, Text::new());
        self.position += 1;
        loop {
            let Some(length) = self.rest().find('"') else {
                return Err(self.invalid(start, "this quote is never closed"));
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
                if self.is_strict {
                    return Err(self.stray_quote(quote));
                }
                self.position = quote + 1;
            }
            cell.push('"');
        }
    }

    fn stray_quote(&self, offset: usize) -> Error {
        self.invalid(offset, "a quote in the middle of a cell")
            .note("CSV doubles such a quote, and quotes the cell; `strict: false` reads it as text")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(text: &str, is_strict: bool) -> Result<Vec<Vec<String>>> {
        let mut records = Records {
            text: text.into(),
            position: 0,
            delimiter: ',',
            comment: None,
            trims: false,
            is_strict,
        };
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        while records.read(&mut cells)?.is_some() {
            rows.push(cells.iter().map(Text::to_string).collect());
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
            let rows = match read_all(&text, true) {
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
            assert_eq!(read_all(&text, false).unwrap(), rows, "{text:?}");
            compared += 1;
        }
        assert!(compared > 1000);
    }
}
