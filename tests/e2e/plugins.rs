//! Ansible's Python plugins, on the real ansible-core.

use std::path::PathBuf;

use wexec_tests::{Lab, Output, Program};

/// A lab whose controller has Ansible, and whose working folder may hold an ansible.cfg.
struct Site(Lab, PathBuf);

macro_rules! site {
    ($($path:expr => $text:expr),* $(,)?) => {{
        let (lab, venv) = wexec_tests::ansible_lab!();
        lab.sh("chmod o-w .");
        $(lab.write($path, $text);)*
        Site(lab, venv)
    }};
}

mod actions;
mod approval;
mod callbacks;
mod inventory;
mod templates;

impl Site {
    fn wexec(&self, arguments: &str) -> Program<'_> {
        self.0.wexec(arguments).env("WEXEC_ANSIBLE", &self.1)
    }

    /// Writes a play of these tasks to site.yml.
    fn write_play(&self, tasks: &str) {
        let play = format!("- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}");
        self.0.write("site.yml", play);
    }

    /// Approves what these tasks need, and plays them.
    fn play(&self, flags: &str, tasks: &str) -> Output {
        self.write_play(tasks);
        self.wexec("trust --playbook site.yml").run().assert_code(0);
        self.wexec(&format!("play site.yml {flags}")).run()
    }
}

/// Returns a file of filters, which are the functions that `code` defines under these names.
fn filters(code: &str, names: &str) -> String {
    let entries = Vec::from_iter(names.split(' ').map(|name| format!("'{name}': {name}")));
    let entries = entries.join(", ");
    format!("{code}\nclass FilterModule:\n  def filters(self):\n    return {{{entries}}}\n")
}
