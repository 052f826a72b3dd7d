//! Reading CSV as spreadsheets save it.

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;

/// Each row that is not empty, with its line number. The header is the first row that names `column`, in any
/// letter case; that also settles whether cells are separated by commas, semicolons or tabs.
pub fn rows<T: DeserializeOwned>(text: &str, column: &str) -> anyhow::Result<Vec<(u64, T)>> {
    // The parser takes the end of the text for a closing quote. A last line of our own shows whether one was open.
    const END: &str = "\0";
    let text = &format!("{text}\n{END}");
    let with_header = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        let mut records = reader.into_records();
        let header =
            records.by_ref().take(20).flatten().find(|row| row.iter().any(|cell| cell.eq_ignore_ascii_case(column)))?;
        Some((header.iter().map(str::to_lowercase).collect::<csv::StringRecord>(), records))
    };
    let (header, records) = [b',', b';', b'\t']
        .into_iter()
        .find_map(with_header)
        .with_context(|| format!("no header row has a `{column}` column"))?;
    let repeated = header
        .iter()
        .enumerate()
        .find(|(index, name)| !name.is_empty() && header.iter().take(*index).any(|earlier| earlier == *name));
    if let Some((_, name)) = repeated {
        anyhow::bail!("the column {name:?} appears twice");
    }
    let mut rows = Vec::new();
    for record in records {
        let mut record = record?;
        let line = record.position().map_or(0, csv::Position::line);
        if &record[0] == END {
            break;
        }
        anyhow::ensure!(
            !record.iter().any(|cell| cell.contains(END)),
            "line {line} opens a quote that is never closed"
        );
        if record.iter().all(str::is_empty) {
            continue;
        }
        let is_stray = |(index, cell): (usize, &str)| !cell.is_empty() && header.get(index).is_none_or(str::is_empty);
        anyhow::ensure!(
            !record.iter().enumerate().any(is_stray),
            "line {line} has a cell under no column; quote a cell that holds the separator"
        );
        (record.len()..header.len()).for_each(|_| record.push_field(""));
        let named = |index: &usize| !header[*index].is_empty();
        let [names, cells] = [&header, &record]
            .map(|row| (0..header.len()).filter(named).map(|index| &row[index]).collect::<csv::StringRecord>());
        rows.push((line, cells.deserialize(Some(&names)).map_err(|error| explain(&error, &names, line))?));
    }
    Ok(rows)
}

fn explain(error: &csv::Error, names: &csv::StringRecord, line: u64) -> anyhow::Error {
    let csv::ErrorKind::Deserialize { err, .. } = error.kind() else { return anyhow!("line {line}: {error}") };
    let column = err.field().and_then(|index| names.get(index as usize)).map(|name| format!("{name}: "));
    anyhow!("line {line}: {}{}", column.unwrap_or_default(), err.kind())
}
