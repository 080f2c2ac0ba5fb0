use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wexec_vars::{Config, ConfigError, FactCaching};

use crate::assert_says;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn load(folder: &Path, variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let mut variables: Vec<_> = variables
        .iter()
        .map(|(k, v)| (k.to_string(), v.to_string()))
        .collect();
    variables.push(("HOME".into(), format!("{}/home", folder.display())));
    Config::load_in(
        folder,
        variables.into_iter().collect(),
        &folder.join("etc.cfg"),
    )
}

#[test]
fn values_are_typed_and_paths_start_where_they_were_set() {
    let text = "\u{feff}# note\r\n[defaults]\r\nFORKS: 20 ; many\r\ninventory = a.ini,\r\n  ../b\r\n\
        roles_path = roles:~/r:${X}/s\r\nremote_user = \"me\"\r\nhost_key_checking=False\r\n\
        log_path = file.log\r\nfact_caching = ansible.builtin.jsonfile\r\n\r\n\
        [privilege_escalation]\r\nbecome = yes\r\n[diff]\r\nalways = 1\r\n";
    let folder = folder(&[("sub/ansible.cfg", text)]);
    let variables = [
        ("ANSIBLE_CONFIG", "sub"),
        ("ANSIBLE_LOG_PATH", "env.log"),
        ("X", "/x"),
    ];
    let config = load(folder.path(), &variables).unwrap();
    let within = |path: &str| folder.path().join(path);
    assert_eq!(config.inventory, ["sub/a.ini", "b"].map(within));
    assert_eq!(
        config.roles_path,
        [within("sub/roles"), within("home/r"), PathBuf::from("/x/s")]
    );
    assert_eq!(config.log_path, Some(within("env.log")));
    assert_eq!(config.forks.unwrap().get(), 20);
    assert_eq!(config.remote_user.unwrap(), "me");
    assert_eq!(config.host_key_checking, Some(false));
    assert_eq!(config.fact_caching, FactCaching::JsonFile);
    assert!(config.r#become && config.diff_always && config.warnings.is_empty());
}

#[test]
fn a_world_writable_folders_file_is_passed_over() {
    let folder = folder(&[
        ("ansible.cfg", ""),
        ("home/.ansible.cfg", ""),
        ("etc.cfg", ""),
    ]);
    let (root, config) = (folder.path(), || load(folder.path(), &[]).unwrap());
    assert_eq!(config().path, Some(root.join("ansible.cfg")));
    fs::set_permissions(root, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(config().path, Some(root.join("home/.ansible.cfg")));
    assert_says(&config().warnings[0], "anyone can write");
    fs::remove_dir_all(root.join("home")).unwrap();
    assert_eq!(config().path, Some(root.join("etc.cfg")));
}

#[test]
fn unsupported_settings_are_named_in_one_line_and_ignored_ones_are_not() {
    let text = "[defaults]\nnocows=1\nretry_files_enabled=no\nstdout_callback=yaml\ncallback_whitelist=timer\n\
        jinja2_extensions=jinja2.ext.do\n[ssh_connection]\npipelining=true\nusetty=no\n";
    let folder = folder(&[("ansible.cfg", text)]);
    assert_eq!(
        load(folder.path(), &[("ANSIBLE_DEBUG", "1")])
            .unwrap()
            .warnings,
        ["wexec does not support these settings: callback_whitelist, ANSIBLE_DEBUG"]
    );
    assert!(Config::default().inject_facts_as_vars);
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    for (line, says) in [
        ("hash_behaviour = mix", "replace or merge"),
        ("precedence = all_inventory, hosts", "\"hosts\" is none of"),
        (
            "jinja2_extensions = jinja2.ext.i18n",
            "jinja2.ext.i18n is not supported",
        ),
        ("playbook_vars_root = all", "all is not supported"),
        (
            "facts_modules = setup, package_facts",
            "package_facts is not supported",
        ),
        ("poll_interval = 0", "`poll: 0`"),
        ("executable = /bin/bash -l", "without arguments"),
        ("inventory_ignore_patterns = (", "no regular expression"),
        ("forks = 5 # few", "a comment starts with ;"),
        ("no_log = maybe", "true or false"),
        ("callback_result_format = xml", "json or yaml"),
        ("forks", "key = value"),
        ("timeout = 2", "also on line 2"),
    ] {
        let folder = folder(&[("ansible.cfg", &format!("[defaults]\ntimeout = 1\n{line}\n"))]);
        let error = load(folder.path(), &[]).unwrap_err();
        assert_says(&error, "ansible.cfg:3:");
        assert_says(&error, says);
    }
}

#[test]
fn a_default_that_is_spelled_out_is_accepted() {
    let text = "[defaults]\nhash_behaviour = replace\nprivate_role_vars = no\npoll_interval = 15\n\
        vars_plugins_enabled = ansible.builtin.host_group_vars\nfacts_modules = smart\nhome = own\n\
        [ssh_connection]\nssh_executable = ssh\n[tags]\nrun =\n";
    let folder = folder(&[("ansible.cfg", text)]);
    let config = load(folder.path(), &[]).unwrap();
    assert!(config.warnings.is_empty() && config.run_tags.is_empty());
    assert_eq!(config.roles_path[0], folder.path().join("own/roles"));
}

#[test]
fn a_refusal_does_not_quote_a_key() {
    let error = load(folder(&[]).path(), &[("ANSIBLE_PRIVATE_KEY", "sesame")]).unwrap_err();
    assert_says(&error, "ANSIBLE_PRIVATE_KEY: this is not supported");
    assert!(!error.to_string().contains("sesame"));
}

#[test]
fn every_section_has_the_keys_of_the_default_section() {
    let text = "[DEFAULT]\nforks = 3\nremote_user = shared\n[defaults]\nremote_user = own\n";
    let config = load(folder(&[("ansible.cfg", text)]).path(), &[]).unwrap();
    assert_eq!(config.forks.unwrap().get(), 3);
    assert_eq!(config.remote_user.unwrap(), "own");
}
