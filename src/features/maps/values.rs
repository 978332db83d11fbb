//! What is seen at one place in a table or in JSON, summed up in bounded memory.

use crate::base::text;

/// With more different values than this, none of them is common.
const MOST_VALUES: usize = 12;

#[derive(Default)]
pub struct Values {
    pub count: u64,
    different: Vec<(String, u64)>,
    is_varied: bool,
    numbers: Option<(f64, f64)>,
}

impl Values {
    pub fn add(&mut self, value: &str) {
        self.count += 1;
        if let Some(number) = value.parse::<f64>().ok().filter(|number| number.is_finite()) {
            self.numbers =
                Some(self.numbers.map_or((number, number), |(low, high)| (low.min(number), high.max(number))));
        }
        if self.is_varied {
            return;
        }
        let value = text::shorten(value, 48);
        match self.different.iter().position(|(known, _)| *known == value) {
            Some(index) => self.different[index].1 += 1,
            None if self.different.len() == MOST_VALUES => self.is_varied = true,
            None => self.different.push((value.into_owned(), 1)),
        }
    }

    /// A few values that recur, which makes this a good place to group by.
    pub fn is_category(&self) -> bool {
        !self.is_varied && self.different.len() > 1 && self.count >= 2 * self.different.len() as u64
    }

    /// The common values with their counts, the range of the numbers, or an example.
    pub fn summary(&self) -> String {
        let mut common: Vec<&(String, u64)> = self.different.iter().collect();
        common.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        match (common.as_slice(), self.numbers) {
            ([], _) => String::new(),
            ([(only, _)], _) => only.clone(),
            _ if self.is_category() => {
                text::some_of(&common.iter().map(|(value, count)| format!("{value} ×{count}")).collect::<Vec<_>>(), 4)
            }
            (_, Some((low, high))) => format!("{low} to {high}"),
            _ => format!("such as {}", self.different[0].0),
        }
    }
}
