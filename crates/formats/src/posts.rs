//! Writes the messages of a messenger's export as dated turns.

use lazyctx_document::Output;
use lazyctx_document::structure::{RecordKind, Role};
use lazyctx_document::time::Moment;
use lazyctx_reply::text;
use rustc_hash::FxHashMap;
use serde_json::Value;

/// How many bytes of a message name it in a reply to it.
const QUOTED: usize = 40;
const MAX_REMEMBERED: usize = 50_000;

#[derive(Default)]
pub struct Post {
    pub id: String,
    pub time: Option<Moment>,
    pub author: String,
    /// The id of the message that it answers.
    pub answers: Option<String>,
    /// For [`Posts::write_in_order`]: a number that grows with time, and its line in the file.
    pub sequence: u64,
    pub source_line: u64,
    lines: Vec<String>,
}

impl Post {
    pub fn new(time: Option<Moment>, author: &Value) -> Self {
        Self { time, author: author.as_str().unwrap_or("unknown").to_owned(), ..Self::default() }
    }

    pub fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.lines.push(text.to_owned());
        }
    }

    /// Adds something other than words, as in `[file] plan.pdf`.
    pub fn mark(&mut self, what: &str, detail: &str) {
        self.lines.push(format!("[{what}] {detail}").trim_end().to_owned());
    }

    /// Each is an emoji with who gave it, or how many did.
    pub fn reactions(&mut self, reactions: impl Iterator<Item = String>) {
        let reactions: Vec<String> = reactions.collect();
        if let Some(last) = self.lines.last_mut().filter(|_| !reactions.is_empty()) {
            last.push_str(&format!(" [{}]", reactions.join(", ")));
        }
    }
}

/// The posts of one conversation.
#[derive(Default)]
pub struct Posts {
    /// Who said each recent one, and how it starts.
    earlier: FxHashMap<String, String>,
    last_id: String,
}

impl Posts {
    /// For exports that list the newest first, or in some versions the oldest.
    pub fn write_in_order(&mut self, mut posts: Vec<Post>, output: &mut Output) {
        posts.sort_by_cached_key(|post| post.sequence);
        for post in posts {
            output.at_source(post.source_line);
            self.write(post, output);
        }
    }

    pub fn write(&mut self, post: Post, output: &mut Output) {
        let said = if post.lines.is_empty() { "[no text]".to_owned() } else { post.lines.join("\n") };
        // An answer to the line above needs no saying.
        let answered = post.answers.filter(|id| *id != self.last_id).and_then(|id| self.earlier.get(&id));
        let lead = answered.map(|earlier| format!("(to {earlier}) ")).unwrap_or_default();
        output.turn(post.time, &post.author, &(lead + &said), RecordKind::Said(Role::Other));
        if !post.id.is_empty() {
            if self.earlier.len() == MAX_REMEMBERED {
                self.earlier.clear();
            }
            let start = text::squeeze(&output.masks.apply(text::head(&said, 50 * QUOTED)));
            self.earlier
                .insert(post.id.clone(), format!("{} {}", post.author, text::quoted(&text::shorten(&start, QUOTED))));
            self.last_id = post.id;
        }
    }
}

/// A text or a number as it is written, and nothing for anything else.
pub fn written(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// The elements of a list, and nothing for anything else.
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
