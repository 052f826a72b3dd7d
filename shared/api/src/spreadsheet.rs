//! Writing CSV that is safe to open in a spreadsheet.

use reelq_core::Money;

/// A spreadsheet runs a cell that starts like a formula, so such a cell gets a leading apostrophe.
/// Every cell is quoted, since some spreadsheets would start a new cell at a semicolon.
pub fn inert_csv(rows: &[Vec<String>]) -> Vec<u8> {
    let inert = |cell: &String| {
        let is_loss =
            cell.strip_prefix('-').is_some_and(|amount| amount.contains('.') && amount.parse::<Money>().is_ok());
        if cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_loss { format!("'{cell}") } else { cell.clone() }
    };
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(inert)).expect("rows of one length, written to memory");
    }
    writer.into_inner().unwrap_or_default()
}
