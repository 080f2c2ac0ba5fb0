//! The built binary against a real sshd. One test binary, with a file for each topic.

mod approval;
mod r#become;
mod containers;
mod files;
mod grants;
mod harness;
mod hostile;
mod interruption;
mod inventory;
mod limits;
mod login;
mod modules;
mod playbooks;
mod programs;
mod run;
mod secrets;
mod spine;
mod starting;
mod vault;
