//! Schemas that every client accepts, and arguments as models really send them.

use lazyctx_gateway::verbatim;
use lazyctx_reply::{Error, Result, text};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub type Arguments = Map<String, Value>;

/// Gemini CLI adds this to every tool's schema for its own use, and then passes it on.
pub const ADDED_BY_CLIENTS: [&str; 1] = ["wait_for_previous"];

/// A flat schema with one type a field. Clients reject unions and drop formats and bounds.
pub fn schema<R: JsonSchema>() -> Arguments {
    let derived = schemars::schema_for!(R).to_value();
    let fields = derived["properties"].as_object().into_iter().flatten();
    let properties: Arguments = fields.map(|(name, field)| (name.clone(), flatten(field))).collect();
    let mut schema = Arguments::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    schema.extend(derived.get("required").map(|required| ("required".into(), required.clone())));
    schema
}

fn flatten(field: &Value) -> Value {
    let kinds = field["type"].as_array().map_or(std::slice::from_ref(&field["type"]), Vec::as_slice);
    let mut flat = json!({ "type": kinds.iter().find(|kind| *kind != "null") });
    if let Some(description) = field["description"].as_str() {
        flat["description"] = text::squeeze(description).into();
    }
    // Without this, some models leave an object empty when it declares no keys.
    if flat["type"] == "object" {
        flat["additionalProperties"] = true.into();
    }
    if flat["type"] == "array" {
        flat["items"] = flatten(&field["items"]);
    }
    flat
}

/// Reads arguments, converting a value only where the schema asks for another type.
pub fn read<R: JsonSchema + DeserializeOwned>(tool: &str, arguments: Arguments) -> Result<R> {
    let schema = Value::Object(schema::<R>());
    let known: Vec<&String> = schema["properties"].as_object().into_iter().flat_map(Arguments::keys).collect();
    let mut read = Arguments::new();
    for (name, value) in arguments {
        if value.is_null() || ADDED_BY_CLIENTS.contains(&name.as_str()) {
            continue;
        }
        let Some(kind) = schema["properties"][&name]["type"].as_str() else {
            let mut fix = format!("It takes {}.", text::some_of(&known, usize::MAX));
            if let Some(near) = text::nearest(&name, &known) {
                fix += &format!(" Did you mean {near}?");
            }
            return Err(Error::invalid(format!("{tool} has no argument {}", text::quoted(&name)), fix));
        };
        if kind != "string" && value == "" {
            continue;
        }
        let converted = match schema["properties"][&name]["items"]["type"].as_str() {
            Some(of_items) => list(&value, of_items),
            None => convert(&value, kind, name == "content"),
        };
        let converted = converted.ok_or_else(|| {
            let wanted = match kind {
                "integer" => "a whole number",
                "boolean" => "true or false",
                "object" => "a JSON object",
                "array" if schema["properties"][&name]["items"]["type"] == "object" => "a list of JSON objects",
                "array" => "a list of strings",
                _ => "one string",
            };
            let cause = format!("{name} must be {wanted}, not {}", text::shorten(&verbatim::to_text(&value), 80));
            Error::invalid(cause, "Correct it and call again.")
        })?;
        // Only line numbers count from the end.
        if converted.as_i64().is_some_and(i64::is_negative) && !matches!(name.as_str(), "start" | "end") {
            return Err(Error::invalid(format!("{name} cannot be negative"), "Correct it and call again."));
        }
        read.insert(name, converted);
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(missing) = required.find(|name| !read.contains_key(*name)) {
        return Err(Error::invalid(format!("{tool} needs the argument {missing}"), "Add it and call again."));
    }
    serde_json::from_value(read.into())
        .map_err(|error| Error::invalid(format!("{error}"), "Correct the arguments and call again."))
}

/// A list may come as its own JSON text, and one item as a list of one.
fn list(value: &Value, of_items: &str) -> Option<Value> {
    let parsed = convert(value, "array", false);
    let value = parsed.as_ref().unwrap_or(value);
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !item.is_null()).map(|item| convert(item, of_items, false)).collect()
}

/// An optional argument, unless it is blank: models often send "" for one that they mean to leave out.
pub fn non_blank(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.trim().is_empty())
}

/// `takes_json` lets an object or array stand for its own text.
pub fn convert(value: &Value, kind: &str, takes_json: bool) -> Option<Value> {
    let parsed = |text: &str| verbatim::parse(text).ok();
    match (kind, value) {
        ("string", Value::String(text)) => Some(verbatim::text_of(value).unwrap_or(text).into()),
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("string", _) if takes_json => Some(verbatim::unmarked(&format!("{value:#}\n")).into()),
        ("object", Value::Object(_)) => Some(value.clone()),
        ("object", Value::String(text)) => parsed(text).filter(Value::is_object),
        ("array", Value::String(text)) => parsed(text).filter(Value::is_array),
        ("number", Value::String(text)) => parsed(text).filter(|number| verbatim::rounded(number).is_number()),
        ("integer", Value::Number(number)) => whole(number.as_f64()?),
        ("integer", Value::String(text)) => whole(verbatim::text_of(value).unwrap_or(text).trim().parse().ok()?),
        ("boolean", _) => match value.as_str().map_or_else(|| value.to_string(), str::to_lowercase).trim() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        _ => None,
    }
}

fn whole(number: f64) -> Option<Value> {
    const LIMIT: f64 = 1e15;
    (number.fract() == 0.0).then(|| (number.clamp(-LIMIT, LIMIT) as i64).into())
}
