//! `lazyctx skill-index --check`.

use crate::error::Result;
use crate::reply::Row;
use crate::text;
use crate::tools::Skill;
use crate::workspace::Workspace;

/// False if any skill breaks the specification.
pub fn run(workspace: &Workspace) -> Result<bool> {
    let (skills, mut rows, mut invalid) = (Skill::all(workspace), String::new(), 0);
    for (found, skill) in &skills {
        let faults = skill.as_ref().map_or_else(
            |error| vec![(true, error.message.clone())],
            |skill| skill.faults.iter().map(|fault| (fault.is_error, fault.text.clone())).collect(),
        );
        invalid += usize::from(faults.iter().any(|(is_error, _)| *is_error));
        for (is_error, text) in faults.into_iter().chain(found.label().map(|label| (false, label))) {
            let details = [if is_error { "error" } else { "warning" }.into(), text, found.real.display().to_string()];
            rows += &Row::entry(&found.name, &details).to_string();
        }
    }
    super::print(&format!("{rows}{} checked, {invalid} not valid", text::plural(skills.len(), "skill")))?;
    Ok(invalid == 0)
}
