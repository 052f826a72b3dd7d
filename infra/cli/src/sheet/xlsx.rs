//! Excel's workbooks.

use anyhow::{Context, bail, ensure};
use calamine::{DataRef, DataType, Reader, Xlsx};

use super::{HEADER_WITHIN, Line, MOST_COLUMNS, Sheet, is_header, no_header, normalized};

/// A workbook is compressed, so its file's size says little.
const LARGEST_UNPACKED: u128 = 200_000_000;

impl Sheet {
    /// Reads the first sheet that has a header with one of `columns`.
    pub fn from_xlsx(bytes: &[u8], columns: &[&str]) -> anyhow::Result<Self> {
        let unreadable = "it cannot be read as an Excel workbook; save it as .xlsx, with no password";
        let unpacked = zip::ZipArchive::new(std::io::Cursor::new(bytes)).context(unreadable)?.decompressed_size();
        ensure!(unpacked.is_some_and(|size| size <= LARGEST_UNPACKED), "it unpacks to more than 200 MB; split it");
        let mut workbook = Xlsx::new(std::io::Cursor::new(bytes)).context(unreadable)?;
        for name in workbook.sheet_names() {
            // A sheet that is a chart has no cells.
            let Ok(mut cells) = workbook.worksheet_cells_reader(&name) else { continue };
            let mut lines = Vec::<Line>::new();
            while let Some(cell) = cells.next_cell().context(unreadable)? {
                let (row, column) = cell.get_position();
                let line = u64::from(row) + 1;
                let text = text_of(cell.get_value()).with_context(|| format!("line {line}"))?;
                if text.is_empty() {
                    continue;
                }
                ensure!((column as usize) < MOST_COLUMNS, "it has more than {MOST_COLUMNS} columns");
                let mut row = lines.pop_if(|(last, _)| *last == line).map(|(_, row)| row).unwrap_or_default();
                row.resize(column as usize, String::new());
                row.push(text);
                lines.push((line, row));
            }
            if lines.iter().take(HEADER_WITHIN).any(|(_, cells)| is_header(cells, columns)) {
                return Self::from_lines(lines.into_iter().map(Ok), columns);
            }
        }
        Err(no_header(columns))
    }
}

fn text_of(cell: &DataRef) -> anyhow::Result<String> {
    Ok(match cell {
        DataRef::Error(error) => bail!("a cell shows the error {error}"),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(date) => date.as_f64().to_string(),
        // A formula's result can be off in its last digits.
        DataRef::Float(number) if number.fract() != 0.0 => ((number * 1e9).round() / 1e9).to_string(),
        _ => normalized(cell.as_string().unwrap_or_default().trim()),
    })
}
