//! The settings of one way to become.

use std::fmt;

use super::Settings;

/// The settings of one way to become. Each is the method's own or, where that is weaker or missing,
/// the one for all methods.
#[derive(Clone, Default, PartialEq)]
pub struct BecomePlugin {
    /// The user to become.
    pub user: Option<String>,
    /// The program that does it.
    pub exe: Option<String>,
    /// The program's flags.
    pub flags: Option<String>,
    /// The password that it asks for.
    pub password: Option<String>,
}

impl BecomePlugin {
    pub(super) fn read(settings: &mut Settings, method: &str) -> BecomePlugin {
        let mut text = |name: &str, key: &str| {
            let variables = format!("ANSIBLE_{method}_{name} ANSIBLE_BECOME_{name}");
            let mut names = format!("{} {method}_become_plugin.{key}", variables.to_uppercase());
            if key != "password" {
                names += &format!(" privilege_escalation.become_{name}");
            }
            settings.text(&names)
        };
        BecomePlugin {
            user: text("user", "user"),
            exe: text("exe", "executable"),
            flags: text("flags", "flags"),
            password: text("pass", "password"),
        }
    }
}

/// Leaves out the password.
impl fmt::Debug for BecomePlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BecomePlugin")
            .field("user", &self.user)
            .field("exe", &self.exe)
            .field("flags", &self.flags)
            .finish_non_exhaustive()
    }
}
