//! `call_read_tool` and `call_tool`: a call of another server's tool.

mod attach;
mod each;
mod filter;
mod link;

use lazyctx_clients::Restrictions;
use lazyctx_formats::manuals;
use lazyctx_gateway::{Caller, Gateway, Upstream, verbatim};
use lazyctx_reply::{Budget, Deadline, Error, Result, Row, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::offload::{self, Origin};
use crate::tools::arguments::ADDED_BY_CLIENTS;
use crate::tools::schema::Shape;
use crate::tools::{Arguments, Call, Definition, Tool, arguments, schema};
use crate::workspace::Workspace;

const READS: &str = "call_read_tool";
const WRITES: &str = "call_tool";
const READS_DESCRIPTION: &str = "Call a read-only tool of another server. tool_manual gives its arguments. A long result comes back as a path and a map.";
const WRITES_DESCRIPTION: &str = r#"Call any tool of another server. An argument's value may be {"$file": PATH} with an optional "jq": that document is sent in its place."#;
/// Cursor allows a tool's name 60 characters, with the server's.
const MAX_NAME_CHARS: usize = 50;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Forward {
    /// SERVER/TOOL
    pub name: String,
    #[serde(default)]
    pub arguments: Arguments,
    /// Call once for each, laid over arguments.
    pub each: Option<Vec<Arguments>>,
    /// Filter for a JSON result.
    pub jq: Option<String>,
    pub max_tokens: Option<usize>,
}

/// One of the tools through which calls are forwarded.
#[derive(Debug, Clone)]
pub enum Route {
    Reads,
    Writes,
    /// The config lists this tool, given by its full name, as one of our own.
    Exposed(String),
}

impl Route {
    /// Empty if no servers are configured.
    pub fn all(gateway: &Gateway) -> Vec<(Self, Definition)> {
        let mut routes = Vec::new();
        if !gateway.upstreams.is_empty() {
            routes.push((Self::Reads, definition(READS, READS_DESCRIPTION)));
            routes.push((Self::Writes, definition(WRITES, WRITES_DESCRIPTION)));
        }
        if !gateway.policy.exposes_any() {
            return routes;
        }
        for upstream in &gateway.upstreams {
            for tool in upstream.known_tools() {
                let full_name = format!("{}/{}", upstream.name, tool["name"].as_str().unwrap_or_default());
                let chars = full_name.chars().take(MAX_NAME_CHARS);
                let name: String = chars.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
                if gateway.policy.exposes(&full_name)
                    && Tool::named(&name).is_none()
                    && !routes.iter().any(|(_, known)| known.name == name)
                {
                    let description = tool["description"].as_str().unwrap_or_default().to_owned();
                    let schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
                    let definition = Definition { name, description, schema, is_read_only: false, is_ours: false };
                    routes.push((Self::Exposed(full_name), definition));
                }
            }
        }
        routes
    }

    /// The result as JSON, with what is long in it stored and mapped.
    pub fn call(
        &self,
        workspace: &Workspace,
        arguments: Arguments,
        caller: &dyn Caller,
        deadline: &Deadline,
    ) -> Result<Value> {
        let request = match self {
            Self::Reads => arguments::read(READS, arguments),
            Self::Writes => arguments::read(WRITES, arguments),
            Self::Exposed(name) => Ok(Forward { name: name.clone(), arguments, ..Forward::default() }),
        };
        request
            .and_then(|request| request.run(workspace, matches!(self, Self::Reads), true, caller, deadline))
            .map_err(|error| workspace.storage.reader.masks.apply_to_error(error))
    }
}

impl Forward {
    pub fn run(
        mut self,
        workspace: &Workspace,
        only_reads: bool,
        offloads: bool,
        caller: &dyn Caller,
        deadline: &Deadline,
    ) -> Result<Value> {
        let _span = tracing::info_span!("call", tool = "call_tool").entered();
        let gateway = &workspace.gateway;
        let typed = std::mem::take(&mut self.name);
        let (upstream, tool) = resolve(gateway, &typed)?;
        // A link comes only from a tool that is allowed.
        if tool != link::TOOL {
            check_allowed(workspace, upstream, tool)?;
        }
        if let Some(jq) = arguments::non_blank(&self.jq) {
            filter::check(jq, deadline)?;
        }
        if let Some(each) = self.each.take() {
            let name = format!("{}/{tool}", upstream.name);
            return each::run(&Self { name, ..self }, &each, workspace, only_reads, caller, deadline);
        }
        let (mut result, notes) = if tool == link::TOOL {
            (link::read(gateway, upstream, &self.arguments, caller, deadline)?, Vec::new())
        } else {
            self.call(workspace, (upstream, tool), only_reads, caller, deadline)?
        };
        let name = format!("{}/{tool}", upstream.name);
        let asked = Value::from(self.arguments);
        let jq = arguments::non_blank(&self.jq);
        let mut origin = Origin::new("call", name, &asked);
        let limit = self.max_tokens.map(|asked| Budget::for_reply(Some(asked)).tokens);
        origin.map_tokens = limit.unwrap_or(origin.map_tokens);
        let is_filtered = match jq {
            // A failure is wanted whole, whatever part of a success was asked for.
            Some(jq) if result["isError"] != true => {
                filter::apply(workspace, &origin, jq, limit, deadline, &mut result)
            }
            _ => false,
        };
        if !is_filtered && (offloads || limit.is_some()) {
            offload::offload_result(workspace, &origin, limit.unwrap_or(upstream.limits.offload_tokens()), &mut result);
        }
        if let Some(blocks) = result["content"].as_array_mut() {
            blocks.extend(notes);
        }
        Ok(result)
    }

    /// The tool's result, and the blocks of ours that follow it.
    fn call(
        &mut self,
        workspace: &Workspace,
        (upstream, tool): (&Upstream, &str),
        only_reads: bool,
        caller: &dyn Caller,
        deadline: &Deadline,
    ) -> Result<(Value, Vec<Value>)> {
        let name = format!("{}/{tool}", upstream.name);
        let session = workspace.gateway.session(upstream, Some(tool), caller, deadline)?;
        let Some(definition) = session.tool(tool) else {
            let names = session.tools().iter().filter_map(|definition| definition["name"].as_str());
            let near = text::nearest(tool, names.map(|known| format!("{}/{known}", upstream.name)));
            let cause = format!("there is no tool {}", text::quoted(&name));
            return Err(Error::not_found(cause, "Use tool_manual to look for one.").suggesting(near));
        };
        if only_reads && definition["callWith"] != READS {
            let cause = format!("{name} is not known to be read-only");
            return Err(Error::denied(cause, format!("Call it with {WRITES}.")));
        }
        let schema = &definition["inputSchema"];
        if only_reads && self.arguments.values().any(attach::has_reference) {
            let cause = format!("$file sends a document out, which {READS} does not do");
            return Err(Error::denied(cause, format!("Use {WRITES}.")));
        }
        self.arguments
            .retain(|name, _| schema["properties"].get(name).is_some() || !ADDED_BY_CLIENTS.contains(&name.as_str()));
        let mut arguments = self.arguments.clone();
        let notes = attach::fill(&mut arguments, schema, &Call::new(workspace, deadline))?;
        let arguments = checked(arguments, schema).map_err(|faults| {
            let cause = format!("{name} was not called: {faults}");
            let mut error = Error::invalid(cause, "Correct the arguments; its manual follows.");
            error.rows.push(Row::heading(&format!("tools/{name}"), &["manual".into()]));
            error.rows.extend(workspace.storage.masked(&manuals::manual_of(definition)).lines().map(Row::bare));
            error
        })?;
        let result = workspace.gateway.call(upstream, &session, definition, arguments, caller, deadline)?;
        let advice = link::advice(upstream, &result).filter(|_| session.has_resources());
        Ok((result, notes.iter().map(|note| note_block(note)).chain(advice).collect()))
    }
}

fn definition(name: &str, description: &str) -> Definition {
    let schema = arguments::schema::<Forward>();
    Definition {
        name: name.into(),
        description: description.into(),
        schema,
        is_read_only: name == READS,
        is_ours: false,
    }
}

fn note_block(note: &str) -> Value {
    offload::text_block(&Row::note(note).to_string())
}

/// Refuses what the config, the servers file, or the client that the server was adopted from forbids.
fn check_allowed(workspace: &Workspace, upstream: &Upstream, tool: &str) -> Result<()> {
    let name = format!("{}/{tool}", upstream.name);
    let deny = |cause: String| Err(Error::denied(format!("{name} {cause}"), "Retrying will not help."));
    if !workspace.gateway.policy.allows(&name) {
        return deny("is not allowed by the allow and deny lists in the user's config".into());
    } else if !upstream.switches.allow(tool) {
        return deny(format!("is switched off in {}", upstream.file.display()));
    }
    let Some(client) = lazyctx_clients::adopted_from(&upstream.file, &workspace.homes) else { return Ok(()) };
    let restrictions = Restrictions::at_work(client, &workspace.config.working_folders())?;
    let Some(file) = restrictions.on_call(&upstream.name, &upstream.entry, tool) else { return Ok(()) };
    if let Some(cause) = restrictions.unreadable(file) {
        return Err(Error::denied(format!("{name} was not called: {cause}"), "Retry once the user has mended that."));
    }
    Err(Error::denied(
        format!("{name} is restricted by a rule in {}, which only {client} can apply", file.display()),
        format!("Retrying will not help. The user can give the server back: `lazyctx setup {} --remove`.", client.key),
    ))
}

/// A tool's own name will do if only one server has it.
fn resolve<'a>(gateway: &'a Gateway, typed: &'a str) -> Result<(&'a Upstream, &'a str)> {
    let typed = typed.trim();
    let unprefixed = typed.strip_prefix("tools/").filter(|rest| rest.contains('/') && gateway.find("tools").is_err());
    let name = unprefixed.unwrap_or(typed);
    if let Some((server, tool)) = name.split_once('/') {
        return Ok((gateway.find(server)?, tool));
    }
    gateway.refresh();
    let mut holders =
        gateway.upstreams.iter().filter(|upstream| upstream.known_tools().iter().any(|tool| tool["name"] == name));
    if let (Some(only), None) = (holders.next(), holders.next()) {
        return Ok((only, name));
    }
    let cause = format!("{} does not name one tool", text::quoted(name));
    Err(Error::invalid(cause, "Give SERVER/TOOL, as tool_manual does."))
}

/// The arguments, repaired where a model only got a type wrong; or how they violate the schema.
fn checked(mut arguments: Arguments, schema: &Value) -> Result<Arguments, String> {
    // If the schema is invalid, leave the checking to the server.
    let Ok(validator) = jsonschema::validator_for(schema) else { return Ok(arguments) };
    let as_checked = |arguments: &Arguments| verbatim::rounded(&arguments.clone().into());
    if !validator.is_valid(&as_checked(&arguments)) {
        for (name, value) in &mut arguments {
            Shape::of(schema).field(name).repair(value);
        }
    }
    // A null often means "clear this field", and schemas often forget to allow it. So the server decides.
    let repaired = as_checked(&arguments);
    let faults = schema::violations(validator.iter_errors(&repaired).filter(|fault| !may_be_about_a_null(fault)));
    if faults.is_empty() { Ok(arguments) } else { Err(text::some_of(&faults, 5)) }
}

/// With `anyOf` or `oneOf`, the validator blames the whole value rather than the field that is null.
fn may_be_about_a_null(fault: &jsonschema::ValidationError) -> bool {
    fn has_null(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_null),
            Value::Object(fields) => fields.values().any(has_null),
            other => other.is_null(),
        }
    }
    let is_choice = ["/anyOf", "/oneOf"].iter().any(|keyword| fault.schema_path().as_str().ends_with(keyword));
    fault.instance().is_null() || (is_choice && has_null(fault.instance()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_null_inside_an_optional_object_is_left_to_the_server() {
        let patch = json!({"anyOf": [{"type": "object", "properties": {"due": {"type": "string"}}}, {"type": "null"}]});
        let check = |due: Value| {
            checked(
                Arguments::from_iter([("patch".to_owned(), json!({"due": due}))]),
                &json!({"properties": {"patch": patch}}),
            )
        };
        assert_eq!(check(Value::Null).unwrap()["patch"], json!({"due": null}));
        assert!(check(json!([1])).is_err());
    }
}
