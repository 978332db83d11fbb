//! Saved tool definitions, read as a folder with a manual for each tool.
//!
//! A manual is far shorter than its JSON Schema, but drops nothing that a call depends on: any
//! keyword without a wording of its own is shown as it stands.

use std::io::{self, BufRead, Read};

use lazyctx_document::{Kind, Output};
use lazyctx_reply::{definition, json, text};
use serde_json::Value;

use super::{Format, Render};

/// It is not registered: only a mount of tool definitions is read as this.
pub(crate) const FORMAT: Format = Format::text("manuals", Kind::Manual, |_| false, Render::Whole(render));

/// The largest file of definitions. A thousand tools take about a megabyte.
const LARGEST_FILE: u64 = 64_000_000;

/// The line of a manual that ends the description and opens the schema.
const ARGUMENTS: &str = "arguments";

/// The name under which a server's instructions stand among its tools.
pub const INSTRUCTIONS: &str = "(instructions)";

/// One tool of another server.
struct Tool {
    name: String,
    description: String,
    schema: Value,
    /// The tool of ours that calls it, if its server is behind the gateway.
    call_with: Option<String>,
}

/// Reads an MCP `tools/list` result, or an OpenAI or Anthropic tools array.
fn parse(value: &Value) -> Result<Vec<Tool>, String> {
    let lists = [value, &value["tools"], &value["result"]["tools"], &value["functions"]];
    let list = lists.into_iter().find_map(Value::as_array).ok_or("not a tools/list result or a tools array")?;
    list.iter()
        .enumerate()
        .filter(|(_, entry)| definition::is_for_model(entry))
        .map(|(index, entry)| Tool::read(entry).ok_or(format!("tool {} has no name", index + 1)))
        .collect()
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut bytes = Vec::new();
    input.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    let value = json::parse(&String::from_utf8_lossy(&bytes))
        .map_err(|error| io::Error::other(format!("not valid JSON: {error}")))?;
    for tool in parse(&value).map_err(io::Error::other)? {
        output.begin_part();
        output.name_part(&tool.name, &tool.summary());
        let manual = tool.manual();
        let (description, rest) = manual.split_at(tool.description.trim().len());
        if !description.is_empty() {
            output.lines("", "", description);
        }
        output.end_description();
        output.lines("", "", rest);
    }
    if let Some(instructions) = value["instructions"].as_str().filter(|text| !text.trim().is_empty()) {
        output.begin_part();
        output.name_part(INSTRUCTIONS, &text::shorten(&text::squeeze(instructions), 160));
        output.lines("", "", instructions);
    }
    Ok(())
}

/// The manual of one tool's definition.
pub fn manual_of(definition: &Value) -> String {
    Tool::read(definition).map(|tool| tool.manual()).unwrap_or_default()
}

impl Tool {
    fn read(entry: &Value) -> Option<Self> {
        let entry = entry.get("function").unwrap_or(entry);
        let schema = ["inputSchema", "input_schema", "parameters"].iter().find_map(|key| entry.get(key));
        Some(Self {
            // A provider's built-in tool has a type and no name.
            name: json::string(entry, &["name", "type"])?.to_owned(),
            description: json::string(entry, &["description", "title"]).unwrap_or_default().to_owned(),
            schema: schema.cloned().unwrap_or_default(),
            call_with: entry["callWith"].as_str().map(str::to_owned),
        })
    }

    /// How to call it, and the description's first sentence, with the required arguments.
    fn summary(&self) -> String {
        let description = text::squeeze(&self.description);
        let end = [". ", "。"].iter().filter_map(|stop| description.find(stop)).filter(|at| *at >= 20).min();
        let sentence = text::shorten(text::head(&description, end.unwrap_or(usize::MAX)), 160).into_owned();
        let needed = required(&self.schema);
        let mut parts = vec![self.call_with.clone().unwrap_or_default(), sentence];
        parts.extend((!needed.is_empty()).then(|| format!("needs {}", text::some_of(&needed, 6))));
        parts.retain(|part| !part.is_empty());
        parts.join(" · ")
    }

    fn manual(&self) -> String {
        let mut lines = vec![self.description.trim().to_owned()];
        let mut root = self.schema.as_object().cloned().unwrap_or_default();
        root.retain(|key, _| key != "type" && key != "title");
        describe(ARGUMENTS, &Value::Object(root), false, 0, &mut lines);
        if lines[1..] == [ARGUMENTS] {
            lines[1].push_str(": none");
        }
        lines.extend(self.call_with.iter().map(|tool| format!("call it with {tool}")));
        lines.join("\n")
    }
}

fn required(schema: &Value) -> Vec<&str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// Something that a schema holds.
struct Field<'a> {
    name: String,
    schema: &'a Value,
    is_required: bool,
}

/// One line for `name`, then indented lines for whatever it holds.
fn describe(name: &str, schema: &Value, is_required: bool, depth: usize, lines: &mut Vec<String>) {
    let mut facts: Vec<String> = kind(schema).into_iter().chain(is_required.then(|| "required".into())).collect();
    let mut inner: Vec<Field> = Vec::new();
    let optional = |name: String, schema| Field { name, schema, is_required: false };
    let needed = required(schema);
    for (key, value) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("type" | "$ref" | "description" | "$schema" | "$id" | "$comment", _) => {}
            ("title", _) if schema.get("description").is_some() || repeats(value, name) => {}
            ("additionalProperties", Value::Bool(false)) if depth == 0 => {}
            ("required", Value::Array(_)) if needed.iter().all(|name| schema["properties"].get(name).is_some()) => {}
            ("items" | "anyOf" | "oneOf", _)
                if is_in_kind(value) && (key == "items" || schema.get("type").is_none()) && kind(schema).is_some() => {}
            ("properties", Value::Object(fields)) => {
                inner.extend(fields.iter().map(|(name, field)| Field {
                    name: name.clone(),
                    schema: field,
                    is_required: needed.contains(&name.as_str()),
                }));
            }
            ("$defs" | "definitions", Value::Object(types)) => {
                inner.extend(types.iter().map(|(name, shape)| optional(format!("type {name}"), shape)))
            }
            ("items", Value::Object(_)) => inner.push(optional("each item".into(), value)),
            ("additionalProperties", Value::Object(_)) => inner.push(optional("any other key".into(), value)),
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => {
                let word = if key == "allOf" { "all of" } else { "either" };
                inner.extend(
                    choices.iter().enumerate().map(|(n, choice)| optional(format!("{word} {}", n + 1), choice)),
                );
            }
            ("enum", Value::Array(values)) => {
                facts.push(format!("one of {}", values.iter().map(Value::to_string).collect::<Vec<_>>().join("|")));
            }
            _ => facts.push(format!("{key} {value}")),
        }
    }
    let mut line = format!("{}{name}", "  ".repeat(depth));
    if !facts.is_empty() {
        line.push_str(&format!(" ({})", facts.join(", ")));
    }
    if let Some(description) = schema["description"].as_str().filter(|text| !text.trim().is_empty()) {
        line.push_str(&format!(": {}", text::squeeze(description)));
    }
    lines.push(line);
    for Field { name, schema, is_required } in inner {
        describe(&name, schema, is_required, depth + 1, lines);
    }
}

/// A title that only spells the name another way, as generated schemas have.
fn repeats(title: &Value, name: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
    title.as_str().is_some_and(|title| letters(title) == letters(name.trim_start_matches("type ")))
}

/// Schemas that say nothing beyond their type, so that [`kind`] covers them.
fn is_in_kind(schemas: &Value) -> bool {
    match schemas {
        Value::Array(all) => all.iter().all(|schema| schema.is_object() && is_in_kind(schema)),
        Value::Object(schema) => schema.len() == 1 && (schema.contains_key("type") || schema.contains_key("$ref")),
        _ => false,
    }
}

/// `string`, `array of integer`, `string or null`, or the name of a type defined further down.
fn kind(schema: &Value) -> Option<String> {
    if let Some(target) = schema["$ref"].as_str() {
        return Some(target.trim_start_matches("#/$defs/").trim_start_matches("#/definitions/").to_owned());
    }
    let own = match &schema["type"] {
        Value::String(name) => name.clone(),
        Value::Array(names) => names.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(" or "),
        _ => {
            let choices = schema.get("anyOf").or(schema.get("oneOf")).filter(|choices| is_in_kind(choices))?;
            return Some(choices.as_array()?.iter().map(kind).collect::<Option<Vec<_>>>()?.join(" or "));
        }
    };
    Some(match &schema["items"] {
        Value::Array(items) if is_in_kind(&schema["items"]) => {
            format!("{own} of [{}]", items.iter().filter_map(kind).collect::<Vec<_>>().join(", "))
        }
        items if is_in_kind(items) => format!("{own} of {}", kind(items)?),
        _ => own,
    })
}
