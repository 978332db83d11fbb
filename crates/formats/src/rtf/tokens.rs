//! RTF's syntax: groups, control words and text.

pub enum Token<'a> {
    Open,
    Close,
    /// Such as `\b0`. A symbol such as `\~` is a word of one character.
    Word(&'a str, Option<i32>),
    /// In the code page of the current font.
    Byte(u8),
}

pub struct Tokens<'a>(pub &'a [u8]);

impl<'a> Tokens<'a> {
    fn take_while(&mut self, is_wanted: fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| is_wanted(byte)).count());
        self.0 = rest;
        str::from_utf8(taken).unwrap_or_default()
    }

    /// What follows a backslash.
    fn control(&mut self) -> Option<Token<'a>> {
        let word = self.take_while(u8::is_ascii_alphabetic);
        if word.is_empty() {
            let symbol = self.0.split_off(..1)?;
            return Some(match symbol[0] {
                b'\'' => {
                    let digits = str::from_utf8(self.0.split_off(..2)?).unwrap_or_default();
                    Token::Byte(u8::from_str_radix(digits, 16).unwrap_or(b'?'))
                }
                b'\\' | b'{' | b'}' => Token::Byte(symbol[0]),
                b'\n' | b'\r' => Token::Word("par", None),
                _ => Token::Word(str::from_utf8(symbol).unwrap_or_default(), None),
            });
        }
        let is_negative = matches!(self.0, [b'-', b'0'..=b'9', ..]) && self.0.split_off_first().is_some();
        let number =
            self.take_while(u8::is_ascii_digit).parse::<i32>().ok().map(|size| if is_negative { -size } else { size });
        self.0 = self.0.strip_prefix(b" ").unwrap_or(self.0);
        if word == "bin" {
            self.0 = self.0.get(number.unwrap_or(0).max(0) as usize..).unwrap_or_default();
        }
        Some(Token::Word(word, number))
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            return match *self.0.split_off_first()? {
                b'{' => Some(Token::Open),
                b'}' => Some(Token::Close),
                b'\\' => self.control(),
                b'\r' | b'\n' | 0 => continue,
                byte => Some(Token::Byte(byte)),
            };
        }
    }
}
