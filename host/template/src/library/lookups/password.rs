//! The `password` lookup: a random password that is kept in a file.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::inline_options;
use crate::library::passwords::Scheme;
use crate::library::random::Random;
use crate::{Args, Context, Error, Result, fail, ops};
use wexec_vars::{Map, Value};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

pub fn password(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let mut passwords = Vec::new();
    for term in &args.positional {
        let (name, options) = inline_options(
            &ops::text(term)?,
            &args,
            &["length", "chars", "encrypt", "ident", "seed"],
        )?;
        let scheme = options
            .get("encrypt")
            .filter(|scheme| **scheme != Value::Null);
        let mut line = generate(&options)?;
        let kind = scheme
            .map(|name| Scheme::named(&ops::text(name)?))
            .transpose()?;
        let ident = options
            .get("ident")
            .filter(|it| **it != Value::Null)
            .map(ops::text)
            .transpose()?;
        if let Some(kind) = kind {
            let characters = Vec::from_iter(format!("{LETTERS}{DIGITS}./").chars());
            line += &format!(" salt={}", pick(&characters, kind.salt_size(), None)?);
            if kind == Scheme::Bcrypt {
                line += &format!(" ident={}", ident.as_deref().unwrap_or("2b"));
            }
        }
        if name != "/dev/null" {
            let folder = cx
                .variable("playbook_dir")
                .map_or(PathBuf::new(), |folder| folder.to_string().into());
            let path = folder.join(crate::files::at_home(&name));
            if !cx.templar().may_start_programs() && !path.exists() {
                return fail("a syntax check saves no password");
            }
            keep_first(&path, &line)
                .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))?;
            line = cx.templar().read(&path)?.trim_end().to_owned();
        }
        let (plain, salt) = line.rsplit_once(" salt=").unwrap_or((&line, ""));
        passwords.push(match scheme.zip(kind) {
            None => plain.into(),
            Some((scheme, kind)) => {
                // A file that was made without `encrypt` has no salt, and the hash must not vary.
                let derived =
                    wexec_manifest::Digest::of(format!("{name} {plain}").as_bytes()).hex();
                let (salt, kept) = salt.split_once(" ident=").unwrap_or((salt, ""));
                let salt = if salt.is_empty() {
                    &derived[..kind.salt_size()]
                } else {
                    salt
                };
                let ident = match ident {
                    Some(given) if !kept.is_empty() && given != kept => {
                        return fail(format!(
                            "{name} was saved with the ident {kept}, not {given}"
                        ));
                    }
                    given => given.or((!kept.is_empty()).then(|| kept.to_owned())),
                };
                let mut args = Args::from(vec![scheme.clone(), salt.into()]);
                args.named
                    .extend(ident.map(|ident| ("ident".into(), ident.into())));
                cx.filter("ansible.builtin.password_hash", plain.into(), args)?
            }
        });
    }
    Ok(passwords)
}

fn generate(options: &Map) -> Result<String> {
    let length = options
        .get("length")
        .map_or(Ok("20".to_owned()), ops::text)?;
    let length = length
        .parse()
        .ok()
        .filter(|length| (1..=65536).contains(length));
    let length = length.ok_or_else(|| Error::new("length must be a number from 1 to 65536"))?;
    let sets: Vec<String> = match options.get("chars") {
        None => ["ascii_letters", "digits", ".,:-_"]
            .map(String::from)
            .into(),
        Some(Value::List(sets)) => sets.iter().map(ops::text).collect::<Result<_>>()?,
        Some(text) => {
            // Two commas stand for the comma itself, which comes first among the characters.
            let text = ops::text(text)?;
            let comma = text.contains(",,").then_some(",");
            comma
                .into_iter()
                .chain(text.split(','))
                .map(str::to_owned)
                .collect()
        }
    };
    let characters: Vec<char> = sets
        .iter()
        .flat_map(|set| Vec::from_iter(named_set(set).chars()))
        .filter(|character| !['"', '\''].contains(character))
        .collect();
    if characters.is_empty() {
        fail("chars is empty")
    } else {
        // The seed counts as text, whatever its type was.
        let seed = options.get("seed").filter(|seed| **seed != Value::Null);
        pick(&characters, length, seed.map(ops::text).transpose()?)
    }
}

/// Returns the characters of a set that Python's `string` names.
fn named_set(set: &str) -> String {
    let characters = match set {
        "ascii_letters" => LETTERS,
        "ascii_lowercase" => &LETTERS[..26],
        "ascii_uppercase" => &LETTERS[26..],
        "digits" => DIGITS,
        "hexdigits" => "0123456789abcdefABCDEF",
        "octdigits" => &DIGITS[..8],
        "punctuation" => r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##,
        "whitespace" => " \t\n\r\x0b\x0c",
        "printable" => {
            return ["digits", "ascii_letters", "punctuation", "whitespace"]
                .map(named_set)
                .concat();
        }
        literal => literal,
    };
    characters.to_owned()
}

fn pick(characters: &[char], length: usize, seed: Option<String>) -> Result<String> {
    if let Some(seed) = seed {
        let mut random = Random::new(Some(seed.into()))?;
        let one = |_| characters[random.below(characters.len() as u128) as usize];
        return Ok((0..length).map(one).collect());
    }
    let one =
        |_| getrandom::u64().map(|random| characters[(random % characters.len() as u64) as usize]);
    (0..length)
        .map(one)
        .collect::<std::result::Result<_, _>>()
        .map_err(Error::caused_by)
}

/// Writes a password unless another run has just done so, in which case that one is kept.
fn keep_first(path: &Path, line: &str) -> io::Result<()> {
    if fs::exists(path)? {
        return Ok(());
    }
    let folder = std::path::absolute(path)?.with_file_name("");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{line}")?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}
