//! The order of Debian's version numbers.

use std::cmp::Ordering;

pub fn compare(left: &str, right: &str) -> Ordering {
    let pairs = parts(left).into_iter().zip(parts(right));
    pairs.fold(Ordering::Equal, |order, (left, right)| {
        order.then_with(|| compare_part(left, right))
    })
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

fn compare_part(mut left: &str, mut right: &str) -> Ordering {
    while !left.is_empty() || !right.is_empty() {
        let order = next_run(&mut left).cmp(&next_run(&mut right));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Takes text and the number after it, as a key that sorts as they do.
fn next_run<'a>(rest: &mut &'a str) -> (Vec<i32>, usize, &'a str) {
    let mut take = |digits: bool| {
        let end = rest.find(|c: char| c.is_ascii_digit() != digits);
        let (run, after) = rest.split_at(end.unwrap_or(rest.len()));
        *rest = after;
        run
    };
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    let text = take(false).bytes().map(weight).chain([0]).collect();
    let number = take(true).trim_start_matches('0');
    (text, number.len(), number)
}

#[cfg(test)]
mod tests {
    use super::compare;

    #[test]
    fn orders_as_dpkg_does() {
        let rising = [
            "0.9",
            "1.0~~",
            "1.0~rc1",
            "1.0",
            "1.0-1~b",
            "1.0-1",
            "1.0-1+b1",
            "1.0a",
            "1.0+x",
            "1.0.1",
            "1.9",
            "1.10",
            "99999999999999999999999",
            "1:0.1",
        ];
        for (i, left) in rising.iter().enumerate() {
            for (j, right) in rising.iter().enumerate() {
                assert_eq!(compare(left, right), i.cmp(&j), "{left} {right}");
            }
        }
        assert!(compare("0:1.00-0", "1.0").is_eq());
    }
}
