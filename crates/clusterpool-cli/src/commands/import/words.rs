//! Splits text of any format into words, and finds the key that each is the value of.

use super::fields::{Field, squashed};

/// How far back a key is looked for, so that one long line is not read again for each word.
const REACH: usize = 300;

/// A run of the characters that names and addresses are made of.
pub struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
    whole: &'a str,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "-_.".contains(c)
}

pub fn words(whole: &str) -> impl Iterator<Item = Word<'_>> {
    let mut next = 0;
    whole.split_inclusive(|c| !is_in_word(c)).filter_map(move |piece| {
        let start = next;
        next += piece.len();
        // A full stop ends a sentence, and is no part of the word.
        let text = piece.trim_end_matches(|c| !is_in_word(c)).trim_end_matches('.');
        (!text.is_empty()).then_some(Word { text, start, whole })
    })
}

impl<'a> Word<'a> {
    /// The text just before it.
    pub fn before(&self) -> &'a str {
        &self.whole[self.whole.floor_char_boundary(self.start.saturating_sub(REACH))..self.start]
    }

    pub fn after(&self) -> &'a str {
        &self.whole[self.start + self.text.len()..]
    }

    /// The [`squashed`] keys that it is a value of, nearest first: in `key: a`, `key=a`, `--key a`, the start of its
    /// line, or the field itself.
    pub fn keys(&self, field: &Field<'_>) -> Vec<String> {
        let (above, line) = self.before().rsplit_once('\n').unwrap_or(("", self.before()));
        let mut keys = Vec::from_iter(adjacent_key(line));
        keys.extend(line.split_once(": ").map(|(key, _)| key));
        if keys.is_empty() && line.trim_start().starts_with("- ") {
            let heading = above.lines().rfind(|line| !line.trim_start().starts_with("- "));
            keys.extend(heading.and_then(|heading| heading.trim_end().strip_suffix(':')));
        }
        // An environment variable's name is on the line above its value.
        let variable = above.lines().next_back().and_then(|line| line.split_once("name: "));
        let mut keys: Vec<_> = keys.into_iter().map(squashed).collect();
        if let Some((_, name)) = variable {
            keys.iter_mut().filter(|key| *key == "value").for_each(|key| *key = squashed(name));
        }
        let is_one_line = !self.before().contains('\n') && !self.after().chars().take(REACH).any(|c| c == '\n');
        if is_one_line || self.whole.trim() == self.text {
            keys.push(field.meaning());
        }
        keys
    }
}

fn adjacent_key(line: &str) -> Option<&str> {
    let is_padding = |c: char| " \t\"'[".contains(c);
    // The word may be the end of a path or URL.
    let line = line.trim_end_matches(|c| is_in_word(c) || c == '/');
    let line = line.strip_suffix("https:").or(line.strip_suffix("http:")).unwrap_or(line).trim_end_matches(is_padding);
    let assigned = line.strip_suffix([':', '=']).map(|key| key.trim_end_matches(is_padding));
    let key = assigned.unwrap_or(line).rsplit(|c| !is_in_word(c)).next()?;
    (assigned.is_some() || key.starts_with("--")).then_some(key)
}
