//! The built binary against a real sshd. One test binary, with a file for each topic.

mod harness;
mod login;
mod modules;
mod run;
mod spine;
