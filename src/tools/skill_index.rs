//! `skill_index`: skills at three levels: descriptions, SKILL.md, and the files beside it.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{self, Entry, Page};
use super::{Call, Request};
use crate::document::Target;
use crate::error::{Error, Result};
use crate::reply::{Next, Reply, Row};
use crate::search::Item;
use crate::skills::{self, Frontmatter};
use crate::text;
use crate::tree::{self, Lines, Mount, Node, Role, Skipped};

/// The specification advises 5,000 tokens. A longer SKILL.md is read with `fetch`.
const LARGEST_SKILL: u64 = 8_000_000;
const MOST_FILES_LISTED: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SkillIndex {
    /// The task, to find skills for it.
    query: Option<String>,
    /// A skill to load whole.
    name: Option<String>,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

struct Skill {
    /// Its folder's name.
    name: String,
    frontmatter: Frontmatter,
    text: String,
}

impl Request for SkillIndex {
    const NAME: &str = "skill_index";
    const DESCRIPTION: &str =
        "List, find or load skills: instructions for particular tasks. Load one before doing such a task.";
    const POSITIONAL: &[&str] = &["query"];

    fn index(call: &Call) -> String {
        let mounts: Vec<_> = call.tree.with_role(Role::Skill).collect();
        let entry = |mount: &&std::sync::Arc<Mount>| {
            let skill = paging::are_few(mounts.len()).then(|| Skill::read(mount, call).ok()).flatten();
            Entry {
                name: name_of(mount).to_owned(),
                details: skill.map(|skill| skill.frontmatter.description).into_iter().collect(),
            }
        };
        paging::index("skill", &mounts.iter().map(entry).collect::<Vec<_>>())
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        let mounts: Vec<_> = call.tree.with_role(Role::Skill).collect();
        let (mut skills, mut skipped) = (Vec::new(), Vec::new());
        for (mount, skill) in
            mounts.iter().zip(mounts.par_iter().map(|mount| Skill::read(mount, call)).collect::<Vec<_>>())
        {
            match skill {
                Ok(skill) => skills.push(skill),
                Err(error) => skipped.push(Skipped::after(&tree::child(&mount.path, skills::FILE), &error)),
            }
        }
        let next = |query, cursor| Next::new(Self::NAME, &Self { query, cursor, ..self.clone() });
        let page = Page {
            max_tokens: self.max_tokens,
            cursor: self.cursor.as_deref(),
            next: &next,
            notes: Skipped::note(&skipped).into_iter().collect(),
        };
        let given = |argument: &Option<String>| argument.clone().filter(|text| !text.trim().is_empty());
        match (given(&self.name), given(&self.query)) {
            (Some(name), _) => find(&skills, &name)?.show(&page, call),
            _ if skills.is_empty() => Ok(page.no_matches("among 0 skills; the user can add some with --skills DIR")),
            (None, Some(query)) => {
                let item = |skill: &Skill| Item {
                    name: skill.name.clone(),
                    description: skill.frontmatter.description.clone(),
                    body: skill.text.clone(),
                };
                let items: Vec<Item> = skills.iter().map(item).collect();
                page.ranked(&items, &call.masked(&query), "skill", |index| {
                    text::shorten(&items[index].description, 300).into_owned()
                })
            }
            (None, None) => {
                let entry = |skill: Skill| Entry {
                    name: skill.name,
                    details: vec![text::shorten(&skill.frontmatter.description, 1024).into_owned()],
                };
                page.listing(&skills.into_iter().map(entry).collect::<Vec<_>>())
            }
        }
    }
}

fn name_of(mount: &Mount) -> &str {
    tree::inside(&mount.path, "skills").unwrap_or(&mount.path)
}

/// A skill by its folder, its path, or the name that it gives itself.
fn find<'a>(skills: &'a [Skill], typed: &str) -> Result<&'a Skill> {
    let name = typed.trim().trim_start_matches("skills/").trim_end_matches(skills::FILE).trim_end_matches('/');
    let by_folder = skills.iter().find(|skill| skill.name == name);
    by_folder.or_else(|| skills.iter().find(|skill| skill.frontmatter.name.eq_ignore_ascii_case(name))).ok_or_else(
        || {
            let hint = text::did_you_mean(name, skills.iter().map(|skill| &skill.name));
            Error::not_found(format!("there is no skill {}.{hint} Use query to look for one.", text::quoted(typed)))
        },
    )
}

impl Skill {
    fn read(mount: &Mount, call: &Call) -> Result<Self> {
        let path = tree::child(&mount.path, skills::FILE);
        let Node::File { file, .. } = call.tree.locate(&path)?.node else {
            return Err(Error::invalid(format!("{path} is a folder. Make it a file.")));
        };
        let document = call.open(&Target::from(file))?;
        if document.body.len() > LARGEST_SKILL {
            return Err(Error::limit(format!("{path} is over {}. Read it with fetch.", text::size(LARGEST_SKILL))));
        }
        let text = document.text(Lines::ALL).map_err(|error| Error::reading(&path, &error))?;
        Ok(Self { name: name_of(mount).to_owned(), frontmatter: Frontmatter::read(&text), text })
    }

    fn show(&self, page: &Page, call: &Call) -> Result<Reply> {
        let folder = tree::child("skills", &self.name);
        let path = tree::child(&folder, skills::FILE);
        let files = call.tree.list(&call.tree.locate(&folder)?.node, |_| true, &call.walk_deadline).files;
        let others = files.iter().filter(|file| file.path != path);
        let mut rows: Vec<Row> = others.map(|file| Row::entry(&file.path, &[text::size(file.stamp.size)])).collect();
        if !rows.is_empty() {
            let more = if rows.len() > MOST_FILES_LISTED {
                format!("; browse {folder} for all {}", rows.len())
            } else {
                String::new()
            };
            rows.truncate(MOST_FILES_LISTED);
            rows.insert(0, Row::note(&format!("the skill's other files, to fetch when it calls for them{more}")));
        }
        page.whole(&Row::heading(&path, &["markdown".into()]), &self.text, &rows)
    }
}
