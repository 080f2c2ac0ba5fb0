//! The built binary against a real sshd. One test binary, with a file for each topic.

mod actions;
mod approval;
mod r#become;
mod containers;
mod facts;
mod files;
mod grants;
mod harness;
mod hostile;
mod interruption;
mod inventory;
mod jobs;
mod limits;
mod login;
mod modules;
mod play_data;
mod play_display;
mod play_errors;
mod playbooks;
mod programs;
mod run;
mod secrets;
mod spine;
mod starting;
mod vault;
