//! What a grant on a path allows, with links and without.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_call_without_grants_reaches_no_file() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::default());
    assert_eq!(
        message(read(call, "/srv/old")),
        r#"denied: reading /srv/old needs the grant read = ["/srv/old"]; this call has no path grant"#
    );
    assert!(is_denied(&write(call, "/srv/new", "new")));
}

#[test]
fn an_instance_without_a_call_can_do_nothing() {
    let idle = &mut State::idle(&Limits::default());
    assert_eq!(message(read(idle, "/")), "was cancelled");
    assert_eq!(message(Files::of(idle).scratch()), "was cancelled");
}

#[test]
fn a_grant_to_read_allows_no_change() {
    let (machine, mut setup) = (Machine::new(), Setup::writing("/tmp"));
    setup.grants.read.push("/srv".to_owned());
    let (call, before) = (&mut machine.call(setup), list(&machine.real("/")));
    assert_eq!(read(call, "/srv/old").unwrap(), "/srv/old");
    assert!(is_denied(&write(call, "/srv/old", "new")));
    let (mut files, old) = (Files::of(call), || bytes("/srv/old"));
    for outcome in [
        files.create_directory(bytes("/srv/new"), NONE),
        files.set_attributes(old(), true, mode(0o600)),
        files.set_times(old(), true, None, None),
        files.set_flags(old(), 0),
        files.symlink(old(), bytes("/tmp/link")),
        files.hard_link(old(), bytes("/tmp/link")),
        files.rename(old(), bytes("/tmp/moved")),
        files.remove(old(), false),
    ] {
        assert!(is_denied(&outcome), "{outcome:?}");
    }
    assert_eq!(list(&machine.real("/")), before);
    assert_eq!(result(call), json!({"changed": false, "effects": []}));
}

#[test]
fn only_a_built_in_module_follows_a_link_out_of_its_grant() {
    let machine = Machine::new();
    symlink("/etc/secret", machine.real("/srv/absolute")).unwrap();
    symlink("../etc", machine.real("/srv/relative")).unwrap();
    let call = &mut machine.call(Setup::writing("/srv"));
    let built_in = &mut machine.call(Setup {
        is_built_in: true,
        ..Setup::writing("/srv")
    });
    for path in ["/srv/absolute", "/srv/relative/secret"] {
        assert!(is_denied(&read(call, path)), "{path}");
        assert!(is_denied(&write(call, path, "new")), "{path}");
        assert_eq!(read(built_in, path).unwrap(), "/etc/secret");
    }
    assert!(is_denied(&read(call, "/srv/../etc/secret")));
    assert!(is_denied(&read(built_in, "/srv/../etc/secret")));
}

#[test]
fn a_new_link_leads_out_only_with_a_grant_for_its_target() {
    let machine = Machine::new();
    let link = |setup| {
        Files::of(&mut machine.call(setup)).symlink(bytes("/etc/secret"), bytes("/srv/link"))
    };
    assert!(message(link(Setup::writing("/srv"))).ends_with(r#"link = ["/etc/secret"]"#));
    let mut setup = Setup::writing("/srv");
    setup.grants.link.push("/etc/secret".to_owned());
    assert!(link(setup).unwrap());
}

#[test]
fn a_link_cannot_be_moved_to_where_it_would_lead_out() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::writing("/srv"));
    let (mut files, link) = (Files::of(call), || bytes("/srv/folder/link"));
    assert!(files.symlink(bytes("../etc"), link()).unwrap());
    assert!(is_denied(&files.rename(link(), bytes("/srv/link"))));
}

#[test]
fn no_grant_reaches_a_name_that_is_wexecs_own() {
    let machine = Machine::new();
    let call = &mut machine.call(Setup::writing("/"));
    assert!(is_denied(&write(call, "/srv/.wexec-draft-1", "new")));
    assert!(is_denied(&read(call, "/root/.wexec/agent")));
}

#[test]
fn the_scratch_folder_is_kept_apart_bounded_and_removed() {
    let (machine, mut setup) = (Machine::new(), Setup::writing("/srv"));
    setup.limits.scratch = 3 * 4096;
    let call = &mut machine.call(setup);
    let scratch = PathBuf::from(String::from_utf8(Files::of(call).scratch().unwrap()).unwrap());
    let file = scratch.join("file");
    assert!(write(call, &file, "new").unwrap());
    let mut files = Files::of(call);
    assert!(is_denied(&files.rename(bytes(&file), bytes("/srv/moved"))));
    assert!(is_denied(&files.hard_link(bytes("/srv/old"), bytes(&file))));
    assert!(message(files.append(bytes("/srv/old"), bytes("more"))).contains("only files in"));
    let too_much = write(call, &file, &"x".repeat(3 * 4096));
    assert!(message(too_much).contains("the limit `scratch`"));
    call.end();
    assert_eq!(fs::read_dir(machine.cache.path()).unwrap().count(), 0);
}
