//! What a spreadsheet's columns mean.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, bail};
use reelq_core::{Money, OptionKind, Role, Source};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::media::LocalMedia;
use crate::sheet::{Sheet, plain};

const FIELDS: [&str; 8] = ["prompt", "model", "feature", "seconds", "size", "user", "max_price", "key"];
/// Headings that people use for what has another name here. Leaving one out would pay for the wrong video.
const SYNONYMS: [(&str, &str); 6] = [
    ("duration", "seconds"),
    ("length", "seconds"),
    ("resolution", "size"),
    ("image", "first_frame"),
    ("photo", "first_frame"),
    ("picture", "first_frame"),
];

/// What is on offer, as `/v1/models` describes it.
pub struct Models<'a> {
    pub offered: Vec<Offered>,
    /// For rows that name none.
    pub default: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Offered {
    id: String,
    #[serde(default)]
    options: BTreeMap<String, OfferedOption>,
    #[serde(default)]
    media: BTreeMap<Role, Value>,
}

/// As much of an option as reading a cell takes. A later server may say more.
#[derive(Deserialize)]
struct OfferedOption {
    #[serde(rename = "type")]
    kind: OptionKind,
    #[serde(default)]
    choices: BTreeMap<String, Value>,
}

enum Column {
    Field(String),
    Metadata(String),
    Option(String),
    Files(Role),
    LeftOut(String),
}

pub struct Columns<'a> {
    all: Vec<Column>,
    models: &'a Models<'a>,
    has_decimal_commas: bool,
}

impl<'a> Columns<'a> {
    pub fn read(sheet: &Sheet, models: &'a Models) -> anyhow::Result<Self> {
        let options =
            BTreeSet::from_iter(models.offered.iter().flat_map(|model| model.options.keys().map(String::as_str)));
        let roles = BTreeSet::from_iter(
            models.offered.iter().flat_map(|model| model.media.keys().copied()).chain(Role::FRAMES),
        );
        let given = Vec::from_iter(sheet.header.iter().map(|heading| plain(heading)));
        let known = FIELDS.into_iter().chain(options.iter().copied()).chain(roles.iter().map(Role::as_str));
        let missing = Vec::from_iter(known.filter(|known| !given.iter().any(|name| name == known)));
        let mut all = Vec::new();
        for (heading, name) in sheet.header.iter().zip(given.clone()) {
            all.push(if let Some(name) = heading.strip_prefix("metadata.") { Column::Metadata(name.to_owned()) }
            else if let Some(name) = name.strip_prefix("options.") { Column::Option(name.to_owned()) }
            else if FIELDS.contains(&name.as_str()) { Column::Field(name) }
            else if options.contains(name.as_str()) { Column::Option(name) }
            else if let Some(role) = roles.iter().find(|role| role.as_str() == name) { Column::Files(*role) }
            else if let Some(meant) = missing.iter().find(|known| is_near(&name, known)) {
                bail!("the column {heading:?} looks like `{meant}`. Name it that, or something unlike it to have it left out")
            } else { Column::LeftOut(heading.clone()) });
        }
        Ok(Self { all, models, has_decimal_commas: sheet.has_decimal_commas })
    }

    pub fn left_out(&self) -> Vec<String> {
        let heading =
            |column: &Column| if let Column::LeftOut(heading) = column { Some(heading.clone()) } else { None };
        self.all.iter().filter_map(heading).filter(|heading| !heading.is_empty()).collect()
    }

    /// One row as an order's fields.
    pub fn fields(&self, cells: Vec<String>, files: &mut LocalMedia) -> anyhow::Result<Map<String, Value>> {
        let cells = Vec::from_iter(self.all.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()));
        let named = cells.iter().find(|(column, _)| matches!(column, Column::Field(name) if name == "model"));
        let id = named.map(|(_, cell)| cell.as_str()).or(self.models.default);
        let model = self.models.offered.iter().find(|model| Some(model.id.as_str()) == id);
        let mut fields = json!({});
        let mut inputs = Vec::new();
        for (column, cell) in cells {
            match column {
                Column::Field(name) => fields[name] = self.field(name, cell)?,
                Column::Metadata(name) => fields["metadata"][name] = cell.into(),
                Column::Option(name) => {
                    fields["options"][name] = self.option(model.and_then(|model| model.options.get(name)), cell)
                }
                Column::Files(role) => {
                    for path in cell.split(['|', '\n']).map(str::trim).filter(|path| !path.is_empty()) {
                        inputs.push(Source {
                            role: *role,
                            upload: files.add(path).with_context(|| format!("`{role}`: {path}"))?,
                        });
                    }
                }
                Column::LeftOut(_) => {}
            }
        }
        // The order of the columns must not change the order.
        inputs.sort_by_key(|source| source.role);
        if !inputs.is_empty() {
            fields["inputs"] = json!(inputs);
        }
        Ok(serde_json::from_value(fields)?)
    }

    fn number(&self, cell: &str) -> String {
        if self.has_decimal_commas { cell.replace(',', ".") } else { cell.to_owned() }
    }

    fn field(&self, name: &str, cell: String) -> anyhow::Result<Value> {
        Ok(match name {
            // A spreadsheet may have given a whole number decimals.
            "seconds" => match cell.replace(',', ".").parse::<f64>() {
                Ok(seconds) if seconds.fract() == 0.0 && seconds > 0.0 => (seconds as u32).into(),
                _ => bail!("`seconds` must be a whole number, not {cell:?}"),
            },
            "max_price" => json!(self.number(&cell).parse::<Money>().map_err(|cause| anyhow!("`max_price`: {cause}"))?),
            _ => cell.into(),
        })
    }

    /// The server refuses, by name, an option that the row's model does not have.
    fn option(&self, option: Option<&OfferedOption>, cell: String) -> Value {
        match option {
            Some(option) if option.kind == OptionKind::Number => option.kind.read(&self.number(&cell), &option.choices),
            Some(option) => option.kind.read(&cell, &option.choices),
            None => cell.into(),
        }
    }
}

fn is_near(name: &str, known: &str) -> bool {
    let most_slips = if known.len() <= 5 { 1 } else { 2 };
    SYNONYMS.contains(&(name, known)) || strsim::damerau_levenshtein(name, known) <= most_slips
}
