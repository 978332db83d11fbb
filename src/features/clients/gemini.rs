//! Gemini CLI.

use super::folders::Folders;
use super::spec::{Adoption, ClientSpec, History, Places, SkillFolders};

pub static CLIENT: ClientSpec = ClientSpec {
    aliases: &["gemini-cli"],
    adoption: Some(Adoption { own_syntax: &["$"], headers_key: "headers" }),
    histories: &[History { mount: "gemini", folder: "tmp", admits: is_history }],
    skills: Some(SkillFolders::both(".gemini")),
    ..ClientSpec::plain("gemini", "Gemini CLI", places)
};

fn places(folders: &Folders) -> Places {
    Places::new(folders.home.join(".gemini"), "settings.json")
}

fn is_history(path: &str) -> bool {
    path.matches("/chats/").count() == 1 && (path.ends_with(".jsonl") || path.ends_with(".json"))
}
