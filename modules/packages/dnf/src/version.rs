//! The order of rpm's versions.

use std::cmp::Ordering;

/// A part of a version. The variants are in rising order: `1~rc` is before `1`, and `1^git` is
/// between `1` and `1.a`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    Number { length: usize, digits: &'a str },
}

pub fn compare(left: &str, right: &str) -> Ordering {
    segments(left).cmp(&segments(right))
}

fn segments(mut text: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = |is_part: fn(&u8) -> bool| &text[..text.bytes().take_while(is_part).count()];
        let mut length = first.len_utf8();
        match first {
            '~' => segments.push(Segment::Tilde),
            '^' => segments.push(Segment::Caret),
            '0'..='9' => {
                length = run(u8::is_ascii_digit).len();
                let digits = text[..length].trim_start_matches('0');
                segments.push(Segment::Number {
                    length: digits.len(),
                    digits,
                });
            }
            'a'..='z' | 'A'..='Z' => {
                length = run(u8::is_ascii_alphabetic).len();
                segments.push(Segment::Letters(&text[..length]));
            }
            _ => {}
        }
        text = &text[length..];
    }
    segments.push(Segment::End);
    segments
}

/// Compares two of the form `epoch:version-release`. A release counts only if both have one.
pub fn compare_whole(one: &str, other: &str, default_epoch: &str) -> Ordering {
    let [one, other] = [one, other].map(|whole| {
        let (epoch, rest) = whole.split_once(':').unwrap_or((default_epoch, whole));
        let (version, release) = rest.split_once('-').unzip();
        (epoch, version.unwrap_or(rest), release)
    });
    let releases = || one.2.zip(other.2).map(|(one, other)| compare(one, other));
    compare(one.0, other.0)
        .then_with(|| compare(one.1, other.1))
        .then_with(|| releases().unwrap_or(Ordering::Equal))
}

/// Whether some version is in both ranges, such as `>=` and `1.0`. Without signs, a range has all.
pub fn overlap((signs, version): (&str, &str), (other_signs, other): (&str, &str)) -> bool {
    if signs.is_empty() || other_signs.is_empty() {
        return true;
    }
    match compare_whole(version, other, "0") {
        Ordering::Less => signs.contains('>') || other_signs.contains('<'),
        Ordering::Equal => signs.chars().any(|sign| other_signs.contains(sign)),
        Ordering::Greater => signs.contains('<') || other_signs.contains('>'),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn orders_as_rpm_does() {
        let rising = ["1~rc1", "1", "1^git", "1.a", "1.0", "1.9", "1.010", "2"];
        for pair in rising.windows(2) {
            assert!(super::compare(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
        assert!(super::compare("1.01", "1_1").is_eq());
    }
}
