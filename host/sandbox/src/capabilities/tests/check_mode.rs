//! The effects of each change, which are the same in check mode.

use super::*;
use crate::bindings::files::Time;

/// Makes one change of each kind, where later ones build on earlier ones.
fn change_everything(call: &mut State) {
    assert!(
        Files::of(call)
            .create_directory(bytes("/srv/a/b"), NONE)
            .unwrap()
    );
    assert!(write(call, "/srv/a/b/new", "new").unwrap());
    let time = Some(Time {
        seconds: 1,
        nanoseconds: 0,
    });
    let mut files = Files::of(call);
    for outcome in [
        files.set_attributes(bytes("/srv/a/b/new"), true, mode(0o711)),
        files.set_times(bytes("/srv/old"), true, time, time),
        files.symlink(bytes("old"), bytes("/srv/soft")),
        files.hard_link(bytes("/srv/a/b/new"), bytes("/srv/hard")),
        files.rename(bytes("/srv/old"), bytes("/srv/a/moved")),
        files.remove(bytes("/srv/hard"), false),
        files.remove(bytes("/srv/folder"), true),
    ] {
        assert!(outcome.unwrap());
    }
    assert!(!files.remove(bytes("/srv/folder/inner"), false).unwrap());
}

/// The effects as users see them. The order of their keys is part of that.
const EFFECTS: [&str; 10] = [
    r#"{"effect":"mkdir","path":"/srv/a"}"#,
    r#"{"effect":"mkdir","path":"/srv/a/b"}"#,
    r#"{"effect":"write","path":"/srv/a/b/new"}"#,
    r#"{"effect":"attributes","path":"/srv/a/b/new"}"#,
    r#"{"effect":"attributes","path":"/srv/old"}"#,
    r#"{"effect":"link","path":"/srv/soft","target":"old"}"#,
    r#"{"effect":"link","path":"/srv/hard","target":"/srv/a/b/new"}"#,
    r#"{"effect":"rename","path":"/srv/a/moved","from":"/srv/old"}"#,
    r#"{"effect":"remove","path":"/srv/hard"}"#,
    r#"{"effect":"remove","path":"/srv/folder"}"#,
];

#[test]
fn every_change_is_made_and_recorded() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::writing("/srv"));
    change_everything(call);
    assert_eq!(call.call.record().effects(), EFFECTS);
    let top = machine.real("/srv");
    let left = ["", "a", "a/b", "a/b/new", "a/moved", "soft"].map(|name| top.join(name));
    assert_eq!(Vec::from_iter(list(&top).into_keys()), left);
    assert!(
        call.call
            .control
            .may_have_changed(&|path| path == "/srv/old")
    );
    assert!(
        !call
            .call
            .control
            .may_have_changed(&|path| path == "/etc/secret")
    );
}

#[test]
fn check_mode_records_the_same_effects_and_changes_nothing() {
    let machine = Machine::new();
    let before = list(&machine.real("/"));
    let call = &mut machine.call(Setup {
        check: true,
        ..Setup::writing("/srv")
    });
    change_everything(call);
    assert_eq!(call.call.record().effects(), EFFECTS);
    assert_eq!(result(call)["changed"], true);
    assert_eq!(list(&machine.real("/")), before);
}

#[test]
fn what_is_already_so_is_no_effect() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::writing("/srv"));
    assert!(!write(call, "/srv/old", "/srv/old").unwrap());
    let mut files = Files::of(call);
    assert!(!files.create_directory(bytes("/srv/folder"), NONE).unwrap());
    assert!(!files.remove(bytes("/srv/absent"), false).unwrap());
    assert_eq!(result(call), json!({"changed": false, "effects": []}));
}

#[test]
fn the_scratch_folder_is_written_in_check_mode_and_is_no_effect() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup {
        check: true,
        ..Setup::default()
    });
    let file = String::from_utf8(Files::of(call).scratch().unwrap()).unwrap() + "/file";
    assert!(write(call, &file, "new").unwrap());
    assert_eq!(read(call, &file).unwrap(), "new");
    assert_eq!(result(call), json!({"changed": false, "effects": []}));
}

#[test]
fn a_write_names_its_backup_and_shows_its_diff() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::writing("/srv"));
    let (content, options) = (
        Content::Bytes(bytes("new")),
        ReplaceOptions {
            backup: true,
            ..options()
        },
    );
    let replaced =
        Files::of(call).replace(bytes("/srv/old"), content, Expectation::Anything, options);
    let backup = String::from_utf8(replaced.unwrap().backup.unwrap()).unwrap();
    assert_eq!(read(call, &backup).unwrap(), "/srv/old");
    let result = result(call);
    assert_eq!(
        result["effects"],
        json!([{"effect": "write", "path": "/srv/old", "backup": backup}])
    );
    assert_eq!(
        [&result["diff"][0]["before"], &result["diff"][0]["after"]],
        ["/srv/old", "new"]
    );
}
