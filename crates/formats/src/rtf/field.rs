//! What a field shows when the file stores no result for it: a sign, a tick, a choice or an equation.

use crate::office::equation;
use crate::symbols::{self, SymbolFont};

/// The state of a form's box or list.
#[derive(Default)]
pub struct Form {
    pub result: Option<i32>,
    pub default: i32,
    pub choices: Vec<String>,
}

impl Form {
    fn chosen(&self) -> i32 {
        /// The result of a field that was left as it was.
        const UNSET: i32 = 25;
        self.result.filter(|result| *result != UNSET).unwrap_or(self.default)
    }
}

pub fn shown(code: &str, form: &Form) -> Option<String> {
    let mut words = code.split_whitespace();
    match words.next()?.to_ascii_uppercase().as_str() {
        "FORMCHECKBOX" => Some(if form.chosen() == 0 { "☐" } else { "☒" }.to_owned()),
        "FORMDROPDOWN" => form.choices.get(usize::try_from(form.chosen()).ok()?).cloned(),
        "SYMBOL" => {
            let number = words.next()?;
            let (digits, radix) = number.strip_prefix("0x").map_or((number, 10), |digits| (digits, 16));
            let sign = char::from_u32(u32::from_str_radix(digits, radix).ok()?).filter(|sign| *sign >= ' ')?;
            Some(symbols::shown(&sign.to_string(), code.split('"').nth(1).and_then(SymbolFont::named)))
        }
        _ => equation::of_field(code),
    }
}
