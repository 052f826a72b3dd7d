//! Reading a table as spreadsheets save it.

mod xlsx;

use std::collections::BTreeSet;

use anyhow::{anyhow, bail, ensure};
use serde::de::DeserializeOwned;

pub const MOST_ROWS: usize = 1_000_000;
const MOST_COLUMNS: usize = 200;
/// The header may stand this far down, under a title.
const HEADER_WITHIN: usize = 20;

/// A row's line number, and its trimmed cells.
type Line = (u64, Vec<String>);

pub struct Sheet {
    /// In lower case.
    pub header: Vec<String>,
    /// Those that are not empty, each as long as the header.
    pub rows: Vec<Line>,
    /// Whether a comma in a number is its decimal point, as it is where commas do not separate the cells.
    pub has_decimal_commas: bool,
}

/// A heading as it is compared: in any case, and with spaces or dashes for `_`.
pub fn plain(heading: &str) -> String {
    let words = heading.split(|c: char| c.is_whitespace() || c == '-' || c == '_').filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}

/// Systems differ in how they end lines and spell accents, and a row must stay the same on all of them.
pub fn normalized(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(&text).into_owned()
}

fn is_header(cells: &[String], columns: &[&str]) -> bool {
    cells.iter().any(|cell| columns.contains(&plain(cell).as_str()))
}

fn no_header(columns: &[&str]) -> anyhow::Error {
    anyhow!("no header row has a `{}` column", columns[0])
}

impl Sheet {
    /// The header is the first row that names one of `columns`. That also settles whether cells are separated by
    /// commas, semicolons or tabs.
    pub fn from_csv(text: &str, columns: &[&str]) -> anyhow::Result<Self> {
        // The parser takes the end of the text for a closing quote. A last line of our own shows whether one was open.
        const END: &str = "\0";
        let text = &format!("{text}\n{END}");
        let lines = |separator: u8| {
            let mut reader = csv::ReaderBuilder::new();
            let records = reader
                .has_headers(false)
                .flexible(true)
                .delimiter(separator)
                .from_reader(text.as_bytes())
                .into_records();
            records.flatten().map(|record| {
                let line = record.position().map_or(0, csv::Position::line);
                (line, Vec::from_iter(record.iter().map(|cell| cell.trim().to_owned())))
            })
        };
        let has_header =
            |separator: &u8| lines(*separator).take(HEADER_WITHIN).any(|(_, cells)| is_header(&cells, columns));
        let separator = b",;\t".iter().copied().find(has_header).ok_or_else(|| no_header(columns))?;
        let checked = lines(separator).take_while(|(_, cells)| cells[0] != END).map(|(line, cells)| {
            ensure!(!cells.iter().any(|cell| cell.contains(END)), "line {line} opens a quote that is never closed");
            Ok((line, cells))
        });
        Ok(Self { has_decimal_commas: separator != b',', ..Self::from_lines(checked, columns)? })
    }

    fn from_lines(mut lines: impl Iterator<Item = anyhow::Result<Line>>, columns: &[&str]) -> anyhow::Result<Self> {
        let (_, header) =
            lines.by_ref().flatten().find(|(_, cells)| is_header(cells, columns)).ok_or_else(|| no_header(columns))?;
        let header = Vec::from_iter(header.iter().map(|heading| heading.to_lowercase()));
        ensure!(header.len() <= MOST_COLUMNS, "it has more than {MOST_COLUMNS} columns");
        let mut seen = BTreeSet::new();
        if let Some(name) = header.iter().find(|name| !name.is_empty() && !seen.insert(plain(name))) {
            bail!("the column {name:?} appears twice");
        }
        let mut rows = Vec::new();
        for line in lines {
            let (line, mut cells) = line?;
            let is_stray =
                |(index, cell): (usize, &String)| !cell.is_empty() && header.get(index).is_none_or(String::is_empty);
            ensure!(
                !cells.iter().enumerate().any(is_stray),
                "line {line} has a cell under no column; quote a cell that holds the separator"
            );
            if cells.iter().any(|cell| !cell.is_empty()) {
                ensure!(rows.len() < MOST_ROWS, "it has more than {MOST_ROWS} rows; split it");
                cells.resize(header.len(), String::new());
                rows.push((line, cells));
            }
        }
        Ok(Self { header, rows, has_decimal_commas: true })
    }

    /// Each row as a type whose fields are the columns.
    pub fn typed<T: DeserializeOwned>(&self) -> anyhow::Result<Vec<(u64, T)>> {
        let names = csv::StringRecord::from(self.header.clone());
        let read = |(line, cells): &Line| {
            let row = csv::StringRecord::from(cells.clone()).deserialize(Some(&names));
            Ok((*line, row.map_err(|error| explain(&error, &names, *line))?))
        };
        self.rows.iter().map(read).collect()
    }
}

fn explain(error: &csv::Error, names: &csv::StringRecord, line: u64) -> anyhow::Error {
    let csv::ErrorKind::Deserialize { err, .. } = error.kind() else { return anyhow!("line {line}: {error}") };
    let column = err.field().and_then(|index| names.get(index as usize)).map(|name| format!("{name}: "));
    anyhow!("line {line}: {}{}", column.unwrap_or_default(), err.kind())
}
