//! Shell patterns as `fnmatch` reads them: `*` also matches `/` and a leading dot.

use glob::Pattern;

pub enum Wildcard {
    Pattern(Pattern),
    /// What is no pattern, such as `a[`, stands for itself.
    Literal(String),
}

impl Wildcard {
    pub fn new(text: &str) -> Wildcard {
        let mut single = text.to_owned();
        while single.contains("**") {
            single = single.replace("**", "*");
        }
        Pattern::new(&single).map_or(Wildcard::Literal(single), Wildcard::Pattern)
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Wildcard::Pattern(pattern) => pattern.matches(name),
            Wildcard::Literal(text) => text == name,
        }
    }
}
