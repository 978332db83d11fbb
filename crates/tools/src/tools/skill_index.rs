//! `skill_index`: skills at three levels: descriptions, SKILL.md, and the files beside it.

use lazyctx_files::tree::Skipped;
use lazyctx_files::{File, tree};
use lazyctx_reply::{Error, Next, OrLog, Reply, Result, Row, text};
use lazyctx_search::Items;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use super::arguments::non_blank;
use super::paging::{ListedItem, Page};
use super::{Call, Request, Skill, Tool, paging};
use crate::skills::{self, SkillStatus};

/// A skill's other files get this many rows at most.
const MAX_ROWS: usize = 16;

inventory::submit!(Tool::of::<SkillIndex>());

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SkillIndex {
    query: Option<String>,
    also: Option<Vec<String>>,
    /// A skill to load whole.
    name: Option<String>,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for SkillIndex {
    const NAME: &str = "skill_index";
    const TITLE: &str = "Find or load a skill";
    const DESCRIPTION: &str =
        "List, find or load skills: instructions for particular tasks. Load one before doing such a task.";
    const POSITIONAL: &[&str] = &["query"];

    fn listing(call: &Call) -> String {
        // What a model wrote must not reach later conversations unasked.
        let mut found = call.mounts.skills();
        found.retain(|skill| skill.status == SkillStatus::Installed && !skill.is_for_people());
        let mut entries = Vec::new();
        for skill in &found {
            let read = paging::are_few(found.len()).then(|| Skill::read(skill, call).map_err(|error| error.kind));
            let description = read.and_then(|read| read.or_log("reading a skill")).map(|skill| skill.description);
            entries.push(ListedItem::new(&skill.name, description));
        }
        paging::listing("skill", &entries)
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        let mut skills = Vec::new();
        let mut skipped = Vec::new();
        for (found, skill) in Skill::read_all(call) {
            match skill {
                Ok(skill) => skills.push(skill),
                Err(error) => skipped.push(Skipped::after(&tree::child(&found.path(), skills::FILE), &error)),
            }
        }
        let next = |query, cursor| Next::new(Self::NAME, &Self { query, cursor, ..self.clone() });
        let notes = Vec::from_iter(Skipped::note(&skipped));
        let mut page = Page { max_tokens: self.max_tokens, cursor: self.cursor.as_deref(), next: &next, notes };
        if let Some(name) = non_blank(&self.name) {
            let skill = find(&skills, name)?;
            if skill.found.is_for_people() {
                let cause = format!("{} is marked for people only", skill.found.name);
                return Err(Error::denied(cause, "The user can start it in their client. Retrying will not help."));
            }
            return show(skill, &skills, page, call);
        }
        skills.retain(|skill| !skill.found.is_for_people());
        let (shadowed, skills): (Vec<Skill>, Vec<Skill>) =
            skills.into_iter().partition(|skill| matches!(skill.found.status, SkillStatus::Shadowed(_)));
        if skills.is_empty() {
            return Ok(page.no_matches("among 0 skills; the user can add some with --skills DIR"));
        }
        if let Some(query) = non_blank(&self.query) {
            let items = Items::new(skills.iter().map(Skill::item).collect());
            return page.ranked(call, &items, query, &self.also, "skill", |index| summary(&skills[index], 300));
        }
        let paths: Vec<String> = shadowed.iter().map(|skill| skill.found.path()).collect();
        if !paths.is_empty() {
            page.notes.push(format!("shadowed by a skill of the same name: {}", text::some_of(&paths, 5)));
        }
        let faulty: Vec<_> = skills.iter().filter(|skill| !skill.is_valid()).map(|skill| &skill.found.name).collect();
        if !faulty.is_empty() {
            let names = text::some_of(&faulty, 3);
            page.notes.push(format!("read leniently: {names}; `lazyctx skill-index --check` says why"));
        }
        let entries = skills.iter().map(|skill| ListedItem::new(&skill.found.name, [summary(skill, 1024)]));
        page.listing(&entries.collect::<Vec<_>>())
    }
}

fn summary(skill: &Skill, bytes: usize) -> String {
    let description = text::shorten(&skill.description, bytes).into_owned();
    skill.found.label().into_iter().chain([description]).collect::<Vec<_>>().join(" · ")
}

/// A skill by its folder, its path, or the name that it gives itself.
fn find<'a>(skills: &'a [Skill], typed: &str) -> Result<&'a Skill> {
    let name = typed.trim().trim_start_matches("skills/").trim_end_matches(skills::FILE).trim_end_matches('/');
    let by_folder = skills.iter().find(|skill| skill.found.name == name);
    let by_own_name = skills.iter().filter(|skill| {
        skill.frontmatter.get("name").and_then(|own| own.as_str()).is_some_and(|own| own.eq_ignore_ascii_case(name))
    });
    // Installed skills win, so that a model's skill cannot take the name that one of them gives itself.
    let candidates = by_folder.into_iter().chain(by_own_name);
    candidates.min_by_key(|skill| skill.found.status != SkillStatus::Installed).ok_or_else(|| {
        let near = text::nearest(name, skills.iter().map(|skill| &skill.found.name));
        let cause = format!("there is no skill {}", text::quoted(typed));
        Error::not_found(cause, "Use query to look for one.").suggesting(near)
    })
}

fn show(skill: &Skill, all: &[Skill], mut page: Page, call: &Call) -> Result<Reply> {
    let folder = skill.found.path();
    let path = tree::child(&folder, skills::FILE);
    let files = skill.files(call)?;
    let mut others: Vec<&File> = files.iter().filter(|file| file.path != path).collect();
    others.sort_by_cached_key(|file| !is_script(file));
    let mut rows = file_rows(&others);
    if !rows.is_empty() {
        let mut note = "the skill's other files, to fetch when it calls for them".to_owned();
        if rows.len() < others.len() || rows.len() > MAX_ROWS {
            note += &format!("; browse {folder} for all {}", others.len());
        }
        rows.truncate(MAX_ROWS);
        rows.insert(0, Row::note(&note));
    }
    let hidden = all.iter().filter(|other| other.found.status == SkillStatus::Shadowed(skill.found.name.clone()));
    page.notes.extend(hidden.map(|other| format!("it shadows {}", other.found.path())));
    let details: Vec<String> = ["markdown".into()].into_iter().chain(skill.found.label()).collect();
    page.whole(&Row::heading(&path, &details), &skill.text, &rows)
}

/// A row for each file. Where that would be too many, the fullest folders get one row each.
fn file_rows(files: &[&File]) -> Vec<Row> {
    let mut by_folder = BTreeMap::<&str, Vec<&File>>::new();
    for file in files {
        if let Some((folder, _)) = file.key().split_once('/') {
            by_folder.entry(folder).or_default().push(file);
        }
    }
    let mut fullest_last: Vec<(&str, Vec<&File>)> =
        by_folder.into_iter().filter(|(_, inside)| inside.len() > 1).collect();
    fullest_last.sort_by_cached_key(|(_, inside)| inside.len());
    let mut singles = files.to_vec();
    let mut rows = Vec::new();
    while singles.len() + rows.len() > MAX_ROWS
        && let Some((folder, inside)) = fullest_last.pop()
    {
        singles.retain(|file| tree::inside(file.key(), folder).is_none());
        let mount = &inside[0].mount;
        let to_run =
            inside.iter().any(|file| is_script(file)).then(|| format!("run its scripts from {}", mount.real.display()));
        let details = ["folder".to_owned(), text::plural(inside.len(), "file"), to_run.unwrap_or_default()];
        rows.push(Row::entry(&tree::child(&mount.path, folder), &details));
    }
    rows.extend(singles.into_iter().map(file_row));
    rows
}

fn file_row(file: &File) -> Row {
    let to_run = is_script(file).then(|| format!("run it as {}", file.real.display()));
    Row::entry(&file.path, &[text::size(file.state.size), to_run.unwrap_or_default()])
}

fn is_script(file: &File) -> bool {
    let extension = file.path.rsplit_once('.').map_or("", |(_, extension)| extension);
    file.key().starts_with("scripts/") || ["py", "sh", "js", "mjs", "ts", "rb", "ps1", "bat"].contains(&extension)
}
