//! Reading a file of orders: CSV or JSON Lines.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use reelq_core::{Money, Order, digest};
use serde_json::{Map, Value};

const COLUMNS: [&str; 8] = ["prompt", "model", "feature", "seconds", "size", "user", "max_price", "key"];

pub struct Row {
    pub line: u64,
    /// Names the row's video, and with the batch makes its idempotency key. Without a `key` column it comes from the
    /// row's content, so that rows can be added, sorted or saved another way between runs.
    pub key: String,
    pub order: Order,
}

pub fn read(path: &Path, default_model: Option<&str>) -> anyhow::Result<Vec<Row>> {
    let text = crate::read_text(path)?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // Systems differ in how they spell accents, and a row must keep its key on all of them.
    let text = icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(&text);
    let is_json =
        path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("jsonl")) || text.trim_start().starts_with('{');
    let records = if is_json { json_lines(&text)? } else { sheet(&text)? };
    ensure!(!records.is_empty(), "it has no orders");
    let mut rows = Vec::new();
    let mut seen = BTreeMap::<String, u32>::new();
    for (line, mut fields) in records {
        let named = fields
            .remove("key")
            .filter(|key| !key.is_null())
            .map(|key| key.as_str().map_or(key.to_string(), str::to_owned));
        fields.extend(
            default_model.filter(|_| !fields.contains_key("model")).map(|model| ("model".to_owned(), model.into())),
        );
        ensure!(fields.contains_key("model"), "line {line} has no `model`; add one, or pass --model");
        let order: Order = serde_json::from_value(fields.into()).with_context(|| format!("line {line}"))?;
        ensure!(!order.prompt.expose().trim().is_empty(), "line {line}: `prompt` is empty");
        let base = named.clone().unwrap_or(digest(&[&serde_json::to_string(&order)?])[..16].to_owned());
        let is_file_name = base.parse::<reelq_core::BatchName>().is_ok();
        ensure!(is_file_name, "line {line}: `key` must be 1 to 64 letters, digits, '.', '_' or '-'");
        let count = *seen.entry(base.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
        ensure!(named.is_none() || count == 1, "line {line}: the key `{base}` is used twice");
        rows.push(Row { line, key: if count == 1 { base } else { format!("{base}-{count}") }, order });
    }
    Ok(rows)
}

fn json_lines(text: &str) -> anyhow::Result<Vec<(u64, Map<String, Value>)>> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(number, line)| {
            Ok((number, serde_json::from_str(line).with_context(|| format!("line {number} is not a JSON object"))?))
        })
        .collect()
}

fn sheet(text: &str) -> anyhow::Result<Vec<(u64, Map<String, Value>)>> {
    let mut records = Vec::new();
    for (line, cells) in crate::sheet::rows::<BTreeMap<String, String>>(text, "prompt")? {
        let mut fields = Map::new();
        let mut metadata = Map::new();
        for (column, cell) in cells.into_iter().filter(|(_, cell)| !cell.is_empty()) {
            let value = match column.as_str() {
                // A spreadsheet may have given a whole number decimals.
                "seconds" => match cell.replace(',', ".").parse::<f64>() {
                    Ok(seconds) if seconds.fract() == 0.0 && seconds > 0.0 => (seconds as u32).into(),
                    _ => bail!("line {line}: `seconds` must be a whole number, not {cell:?}"),
                },
                "max_price" => cell
                    .parse::<Money>()
                    .map_err(|cause| anyhow::anyhow!("line {line}: `max_price`: {cause}"))?
                    .to_string()
                    .into(),
                _ => Value::from(cell),
            };
            match column.strip_prefix("metadata.") {
                Some(name) => metadata.insert(name.to_owned(), value),
                None if COLUMNS.contains(&column.as_str()) => fields.insert(column, value),
                None => {
                    bail!("the column {column:?} is unknown; the columns are {}, and metadata.NAME", COLUMNS.join(", "))
                }
            };
        }
        fields.extend((!metadata.is_empty()).then(|| ("metadata".to_owned(), metadata.into())));
        records.push((line, fields));
    }
    Ok(records)
}
