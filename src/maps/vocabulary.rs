//! The words of some talk that could name a subject.

use std::sync::LazyLock;

use jieba_rs::Jieba;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis;

/// Words that any conversation is full of, whatever it is about.
const SMALL_TALK: &str = "able about above absolutely across actual actually after again against ago agree ahead all \
    almost along already alright also although always among and another any anybody anyone anything anyway aren around \
    ask away back bad basically because been before being believe best better between big bit both bring but call came \
    can cannot cause certain certainly come could couldn couple course definitely did didn different does doesn doing \
    don done down during each either else end enough especially even ever every everybody everyone everything exactly \
    example fact fairly far feel few find fine first for from get give going gonna good got gotta great guess guy had \
    happen has hasn have haven having hear hello her here hey him his hmm hope how however huh idea indeed into isn \
    its just keep kind kinda know last least less let like little long look lot make many may maybe mean mention might \
    more most much must myself need never new next nice nor not nothing now obviously off often okay once one only onto \
    other our out over own part particular particularly people perhaps please point possible possibly pretty probably \
    put question quite rather real really right said same say see seem sense shall she should shouldn since some \
    somebody somehow someone something sometimes somewhere sorry sort start still stuff such suppose sure take talk \
    tell terms than thank thanks that the their them themselves then there these they thing think this those though \
    thought three through today together too try two under understand until upon use very wait wanna want was wasn way \
    well were weren what whatever when where whereas whether which while who whole why will with within without won \
    wonder work would wouldn wow yeah yep yes yet you your yourself yup \
    apparently are briefly comment discuss discussion himself itself later main meeting ooh ourselves specific \
    specifically summarise summarize summary themselves time wish \
    东西 事情 时候 问题 方面 情况 感觉 觉得 可能 应该 需要 进行 知道 看到 认为 没有 还有 就是 比如 比如说 大家 谢谢 \
    感谢 老师 方式 过程 角度 部分 地方 样子 希望 能够 出来 起来 来说 来讲 包括 提到 刚才 开始 成为 作为 相关 重要 一下 不会 不能 接下来 话题";

/// Numbers each word, whatever its ending, and remembers how it is written.
#[derive(Default)]
pub struct Vocabulary {
    by_spelling: FxHashMap<String, Option<u32>>,
    by_stem: FxHashMap<String, u32>,
    /// The shortest spelling of each word, which is usually its plain form.
    pub spellings: Vec<String>,
}

impl Vocabulary {
    /// Adds the words of `said` to `words`. Transcribers' marks such as `{laughs}` are not speech.
    pub fn read(&mut self, said: &str, words: &mut Vec<u32>) {
        // The dictionary takes a moment to load, so it waits until Chinese is met.
        static CHINESE: LazyLock<Jieba> = LazyLock::new(Jieba::new);
        let spoken = said.split(['{', '}']).step_by(2);
        let runs = spoken.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        for run in runs.filter(|run| run.len() >= 3) {
            if !run.contains(analysis::is_unspaced) {
                words.extend(self.number(run));
                continue;
            }
            for tagged in CHINESE.tag(run, true) {
                // Nouns, names, verbs, abbreviations, set phrases and foreign words.
                let is_content = tagged.tag.starts_with(['n', 'v', 'j', 'l', 'e', 'x']) || tagged.tag == "an";
                if is_content && tagged.word.chars().count() >= 2 {
                    words.extend(self.number(tagged.word));
                }
            }
        }
    }

    fn number(&mut self, spelling: &str) -> Option<u32> {
        static COMMON: LazyLock<FxHashSet<String>> =
            LazyLock::new(|| SMALL_TALK.split_whitespace().map(analysis::stem_of).collect());
        if let Some(known) = self.by_spelling.get(spelling) {
            return *known;
        }
        // Some transcribers spell out initials as `L_C_D_`.
        let word = if spelling.ends_with('_') || spelling.ends_with("_s") {
            spelling.replace('_', "")
        } else {
            spelling.to_owned()
        };
        let stem = analysis::stem_of(&word);
        let is_word =
            word.len() <= 30 && word.len() >= 2 && word.starts_with(char::is_alphabetic) && !analysis::is_id(&word);
        let number = (is_word && !COMMON.contains(&stem)).then(|| {
            let number = *self.by_stem.entry(stem).or_insert(self.spellings.len() as u32);
            let awkwardness = |word: &str| (word.len(), word.starts_with(char::is_uppercase));
            match self.spellings.get_mut(number as usize) {
                Some(kept) if awkwardness(&word) < awkwardness(kept) => *kept = word,
                Some(_) => {}
                None => self.spellings.push(word),
            }
            number
        });
        self.by_spelling.insert(spelling.to_owned(), number);
        number
    }
}
