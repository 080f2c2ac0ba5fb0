//! The `umask` parameter of modules whose programs make files.

use wexec_sdk::process::Command;
use wexec_sdk::{Result, Value, bail};

#[derive(Clone, Copy, Default)]
pub struct Umask(Option<u32>);

impl Umask {
    /// A number is refused, since nobody can tell whether YAML read it as octal.
    pub fn parse(given: Option<&Value>) -> Result<Umask> {
        let Some(given) = given else {
            return Ok(Umask(None));
        };
        match given.as_str().map(|text| u32::from_str_radix(text, 8)) {
            Some(Ok(bits @ ..=0o777)) => Ok(Umask(Some(bits))),
            _ => bail!("umask must be octal and in quotes, such as \"0022\", not {given}"),
        }
    }

    /// Makes a command that runs under the mask. With a mask, this needs the grant `run = ["sh
    /// -c"]`.
    pub fn command(self, program: &str) -> Command {
        let Some(bits) = self.0 else {
            return Command::new(program);
        };
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("umask {bits:o} && exec \"$0\" \"$@\""),
            program,
        ]);
        shell
    }
}
