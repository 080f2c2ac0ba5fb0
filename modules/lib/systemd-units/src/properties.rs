//! The output of `systemctl show`.

use wexec_sdk::Map;

/// Parses a unit's properties. Each line is `Name=value`, but a command, in braces, may take
/// several.
pub fn parse(text: &str) -> Map {
    let mut properties = Map::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some((name, value)) = line.split_once('=') else {
            continue;
        };
        let mut value = value.to_owned();
        if name.starts_with("Exec") && value.starts_with('{') {
            while !value.trim_end().ends_with('}')
                && let Some(more) = lines.next()
            {
                value.extend(["\n", more]);
            }
        }
        properties.insert(name.to_owned(), value.trim().into());
    }
    properties
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_command_spans_lines() {
        let shown = super::parse("Description={ a\nExecStart={ x\nId=no ; }\nId=a=b\n");
        let expected = wexec_sdk::json!({
            "Description": "{ a", "ExecStart": "{ x\nId=no ; }", "Id": "a=b",
        });
        assert_eq!(Some(&shown), expected.as_object());
    }
}
