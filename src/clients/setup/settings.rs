//! Another program's settings, in JSON with comments or in TOML, changed without disturbing the rest of the text.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::error::{Error, Result};

const MARK: &str = "\u{feff}";
/// What the clients themselves accept, so that a file which they cannot read is not taken for a good one.
const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Settings {
    file: PathBuf,
    has_mark: bool,
    syntax: Syntax,
}

enum Syntax {
    Json(CstRootNode),
    Toml { document: DocumentMut, has_returns: bool },
}

pub fn untouched(file: &Path, cause: &str) -> Error {
    Error::invalid(format!("{} {cause}. Nothing was changed. Correct it, then run this again.", file.display()))
}

/// The value at these keys, or null.
pub fn at<'a>(value: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(value, |value, key| &value[key])
}

impl Settings {
    /// `None` is a file that is not there yet.
    pub fn parse(file: &Path, whole: Option<&str>) -> Result<Self> {
        let whole = whole.unwrap_or_default();
        let text = whole.strip_prefix(MARK).unwrap_or(whole);
        let syntax = if file.extension().is_some_and(|extension| extension == "toml") {
            let document = text.parse().map_err(|error: toml_edit::TomlError| {
                // Its own wording quotes the line, which may hold a secret.
                let line = crate::text::head(text, error.span().unwrap_or_default().start).matches('\n').count() + 1;
                untouched(file, &format!("is not valid TOML: {} on line {line}", error.message().trim()))
            })?;
            Syntax::Toml { document, has_returns: text.contains("\r\n") }
        } else {
            let root = CstRootNode::parse(text, &STRICT)
                .map_err(|error| untouched(file, &format!("is not valid JSON: {error}")))?;
            root.object_value_or_create().ok_or_else(|| untouched(file, "is not a JSON object"))?;
            Syntax::Json(root)
        };
        Ok(Self { file: file.to_owned(), has_mark: whole.starts_with(MARK), syntax })
    }

    pub fn text(&self) -> String {
        let text = match &self.syntax {
            Syntax::Json(root) => root.to_string(),
            Syntax::Toml { document, has_returns: false } => document.to_string(),
            Syntax::Toml { document, has_returns: true } => {
                document.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
        };
        if self.has_mark { format!("{MARK}{text}") } else { text }
    }

    pub fn value(&self) -> Value {
        let value = match &self.syntax {
            Syntax::Json(root) => root.to_serde_value(),
            Syntax::Toml { document, .. } => toml::from_str(&document.to_string()).ok(),
        };
        value.unwrap_or_else(|| json!({}))
    }

    /// Sets a value, or with null removes it.
    pub fn set(&mut self, keys: &[String], value: &Value) -> Result<()> {
        if at(&self.value(), keys) == value {
            return Ok(());
        }
        let done = keys.split_last().and_then(|(key, above)| {
            match &mut self.syntax {
                Syntax::Json(root) => match (json_object(root, above)?, value) {
                    (object, Value::Null) => object.get(key)?.remove(),
                    (object, _) => match object.get(key) {
                        Some(field) => field.set_value(json_input(value)),
                        None => drop(object.append(key, json_input(value))),
                    },
                },
                Syntax::Toml { document, .. } => match (toml_table(document, above)?, value) {
                    (table, Value::Null) => drop(table.remove(key)),
                    (table, Value::Object(fields)) => {
                        let fields = fields.iter().map(|(key, value)| (key, toml_value(value)));
                        table.insert(key, Item::Table(Table::from_iter(fields)));
                    }
                    (table, _) => drop(table.insert(key, Item::Value(toml_value(value)))),
                },
            }
            Some(())
        });
        // A key that stands twice is read from its last place, and changed in its first.
        done.filter(|()| at(&self.value(), keys) == value).ok_or_else(|| self.misshapen(keys))
    }

    /// Adds to a JSON array, or takes out the elements that equal `value`.
    pub fn change_array(&mut self, keys: &[String], value: &Value, is_adding: bool) -> Result<()> {
        let (Syntax::Json(root), Some((key, above))) = (&self.syntax, keys.split_last()) else {
            return Err(self.misshapen(keys));
        };
        let array = json_object(root, above)
            .and_then(|object| object.array_value_or_create(key))
            .ok_or_else(|| self.misshapen(keys))?;
        array
            .elements()
            .into_iter()
            .filter(|element| element.to_serde_value().as_ref() == Some(value))
            .for_each(|element| element.remove());
        if is_adding {
            array.append(json_input(value));
        }
        Ok(())
    }

    fn misshapen(&self, keys: &[String]) -> Error {
        untouched(
            &self.file,
            &format!("has no place for {}: a key on the way stands twice, or holds the wrong type", keys.join(".")),
        )
    }
}

fn json_object(root: &CstRootNode, keys: &[String]) -> Option<CstObject> {
    keys.iter().try_fold(root.object_value_or_create()?, |object, key| object.object_value_or_create(key))
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), json_input(value))).collect())
        }
    }
}

fn toml_table<'a>(document: &'a mut DocumentMut, keys: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut unheaded = Table::new();
    unheaded.set_implicit(true);
    let top: &mut dyn TableLike = document.as_table_mut();
    keys.iter()
        .try_fold(top, |table, key| table.entry(key).or_insert(Item::Table(unheaded.clone())).as_table_like_mut())
}

fn toml_value(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => "".into(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(values) => values.iter().map(toml_value).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, toml_value(value))).collect(),
    }
}
