//! Every list of words that search has. They weigh terms, give the model features, or add to a reply. None takes anything away.

use std::sync::LazyLock;

use regex::Regex;

/// Words that say nothing about a subject. They count only in a query that has no others.
pub const STOP_WORDS: &str = "a about after all also am an and any are as at be because been before being but by can \
    could d did do does doing during for from had has have having he her here him his how i if in into is it its ll \
    m me my of on or our over re s she should so some t than that the their them then there these they this those \
    to us ve was we were what when where which while who whom whose why will with would you your \
    的 了 是 吗 呢 吧 啊 和 与 及 在 哪 谁 我们";
/// Chinese question words, the longer first. With no spaces around them, their characters would pair up with
/// their neighbours, and those pairs are rare enough to outweigh the subject.
pub const QUESTION_WORDS: &str = "什么时候 什麼時候 为什么 為什麼 怎么样 怎麼樣 什么样 什麼樣 有没有 有沒有 是不是 什么 什麼 甚麼 \
    怎么 怎麼 怎样 怎樣 如何 为何 為何 何时 何時 哪些 哪里 哪裡 哪儿 哪个 哪個 哪天 哪位 哪一 多少 是否 请问 請問 关于 關於";

/// English is matched as whole words, and Chinese anywhere.
fn either(english: &str, chinese: &str) -> Regex {
    Regex::new(&format!(r"(?i-u:\b(?:{english})\b)|{chinese}")).expect("the pattern is valid")
}

/// Words for saying, thinking and deciding. A question uses them to ask about a subject, and the answer seldom does.
pub static ASKING: LazyLock<Regex> = LazyLock::new(|| {
    let english = "(?:agree|conclu|deci[ds]|describ|discuss|explain|happen|mention|summar|talk|think)[a-z]*|opinions?|said|say|tell";
    either(english, "说|讨论|提到|认为|觉得|决定|结论|总结")
});

/// They ask how something stands now.
pub static PRESENT: LazyLock<Regex> = LazyLock::new(|| {
    either(
        "current(?:ly)?|latest|most recent|now|(?:last )?stands?|status|still|in the end|decided?|decisions?|outcome",
        "现在|現在|目前|当前|當前|最新|最终|最終|现状|現狀|状态|狀態|进展|進展|决定|決定|结论|結論",
    )
});

/// They ask for the last of a series of documents.
pub static LATEST: LazyLock<Regex> = LazyLock::new(|| either("latest|newest|most recent|last", "最新|最近"));

pub static ASKS_A_TIME: LazyLock<Regex> = LazyLock::new(|| {
    either("^when|how long|what (?:time|day|date)", "[么麼][时時]候|何[时時]|哪[天年]|[几幾][点點号號]")
});

pub static ASKS_A_FACT: LazyLock<Regex> =
    LazyLock::new(|| either("^who|^where|how many|how much", "[谁誰]|哪[位里裡]|多少"));

pub static TELLS_A_TIME: LazyLock<Regex> = LazyLock::new(|| {
    either(
        "tonight|tomorrow|ago|last|next|recently|just|weekend|weeks?|months?|years?|[a-z]+day|(?:19|20)[0-9][0-9]",
        "[昨今明前后後][天年]|[上下本][周週个個]|[0-9一二三四五六七八九十][年月号號点點]",
    )
});

/// In a chat with a model, they mean the user's turns.
pub static THE_USER: LazyLock<Regex> = LazyLock::new(|| either("i|my|me|user", "我|用[户戶]"));

pub static TESTS: LazyLock<Regex> = LazyLock::new(|| either("test[a-z_]*|specs?", "测试|測試"));

pub static FAILING: LazyLock<Regex> =
    LazyLock::new(|| either("fail(?:s|ed|ing|ures?)?|errors?|broken?|wrong", "失[败敗]|[出报報][错錯]|错误|錯誤"));

/// What an agent's call that writes a file is about, though it does not say so.
pub const EDITING: &str = "file edit change modify write create touch update 文件 修改 改动 改了 编辑 更改";

/// A heading or a label that says that what came of an item follows.
pub static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
    either("conclusions?|decisions?|resolutions?|resolved|outcomes?|status", "[结結][论論]|[决決][议議定]|状态|狀態")
});
