//! File modes as `chmod` takes them: `0644`, or `u=rw,go+rX`.

const PERMISSIONS: u32 = 0o7777;

#[derive(Debug, Clone, PartialEq)]
pub enum Mode {
    Exact(u32),
    Symbolic(Vec<Change>),
}

/// One operator with its letters.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The bits of the users that were named. With none named, the umask applies.
    users: Option<u32>,
    operator: char,
    letters: String,
}

impl Mode {
    pub fn exact(bits: u64) -> Option<Mode> {
        let bits = u32::try_from(bits).ok()?;
        (bits <= PERMISSIONS).then_some(Mode::Exact(bits))
    }

    pub fn parse(text: &str) -> Option<Mode> {
        let text = text.trim();
        if let Ok(bits) = u64::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8) {
            return Mode::exact(bits);
        }
        let mut changes = Vec::new();
        for clause in text.split(',') {
            let mut parts = clause.split(['+', '-', '=']);
            let users = parts
                .next()?
                .chars()
                .try_fold(0, |all, user| Some(all | bits_of(user)?))?;
            let operators = clause.chars().filter(|letter| "+-=".contains(*letter));
            for (operator, letters) in operators.zip(parts) {
                if !letters.chars().all(|letter| "rwxXstugo".contains(letter)) {
                    return None;
                }
                changes.push(Change {
                    users: (users != 0).then_some(users),
                    operator,
                    letters: letters.to_owned(),
                });
            }
        }
        Some(Mode::Symbolic(changes))
    }

    /// The mode that a file whose mode is `current` should have.
    pub fn apply(&self, current: u32, is_dir: bool, umask: u32) -> u32 {
        match self {
            Mode::Exact(bits) => *bits,
            Mode::Symbolic(changes) => changes
                .iter()
                .fold(current, |mode, change| change.apply(mode, is_dir, umask)),
        }
    }
}

impl Change {
    fn apply(&self, mode: u32, is_dir: bool, umask: u32) -> u32 {
        let for_everyone = |letter| match letter {
            'r' => 0o444 & !self.masked(umask),
            'w' => 0o222 & !self.masked(umask),
            'x' => 0o111 & !self.masked(umask),
            'X' if is_dir || mode & 0o111 != 0 => 0o111,
            's' => 0o6000,
            't' => 0o1000,
            'u' => (mode >> 6 & 7) * 0o111,
            'g' => (mode >> 3 & 7) * 0o111,
            'o' => (mode & 7) * 0o111,
            _ => 0,
        };
        let users = self.users.unwrap_or(PERMISSIONS);
        let bits = self
            .letters
            .chars()
            .map(for_everyone)
            .fold(0, |all, bits| all | bits)
            & users;
        match self.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & !users | bits,
        }
    }

    fn masked(&self, umask: u32) -> u32 {
        if self.users.is_none() { umask } else { 0 }
    }
}

fn bits_of(user: char) -> Option<u32> {
    match user {
        'u' => Some(0o4700),
        'g' => Some(0o2070),
        'o' => Some(0o1007),
        'a' => Some(PERMISSIONS),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Mode;

    #[test]
    fn changes_modes_as_chmod_does() {
        for (text, before, is_dir, after) in [
            ("0644", 0o777, false, 0o644),
            ("0o1777", 0, true, 0o1777),
            ("u=rw,g=r,o=", 0o4777, false, 0o640),
            ("a+X", 0o644, false, 0o644),
            ("a+X", 0o744, false, 0o755),
            ("a+X", 0o600, true, 0o711),
            ("+w", 0o444, false, 0o644),
            ("g=u-w", 0o700, false, 0o750),
            ("g+s,o+t", 0o755, true, 0o3755),
        ] {
            assert_eq!(
                Mode::parse(text).unwrap().apply(before, is_dir, 0o022),
                after,
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_what_is_no_mode() {
        for text in ["u+z", "999", "17777", "x+r", "rw-r--r--"] {
            assert_eq!(Mode::parse(text), None, "{text}");
        }
    }
}
