use serde_json::{Value, json};

use super::{Cluster, MAPS, assert_fails, config_map, deployment, names, with};

fn named(name: &str) -> Value {
    json!({"kind": "ConfigMap", "namespace": "default", "name": name})
}

fn absent(arguments: Value) -> Value {
    with(arguments, json!({"state": "absent"}))
}

pub fn an_object_is_created_patched_and_deleted(cluster: &Cluster) {
    let task = |data| json!({"definition": config_map("a", data)});
    let patched = with(task(json!({"y": "2"})), json!({"state": "patched"}));
    let too_early = cluster.k8s(&patched);
    assert!(
        too_early.assert_status("ok")["warnings"]
            .to_string()
            .contains("does not exist")
    );

    let created = cluster.converge(&task(json!({"x": "1"})));
    assert_eq!(created["method"], "create");
    assert_eq!(Some(&created["result"]), cluster.map("a").as_ref());
    assert_eq!(
        cluster.converge(&patched)["result"]["data"],
        json!({"x": "1", "y": "2"})
    );
    let replaced = cluster.converge(&with(task(json!({"z": "3"})), json!({"force": true})));
    assert_eq!(
        (&replaced["method"], &replaced["result"]["data"]),
        (&json!("replace"), &json!({"z": "3"}))
    );

    let other =
        json!({"delete_options": {"preconditions": {"uid": "other", "resourceVersion": "1"}}});
    assert_fails(
        &cluster.k8s(&absent(with(named("a"), other))),
        "the UID in the precondition",
    );
    let options =
        json!({"delete_options": {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}});
    cluster.converge(&absent(with(named("a"), options)));
    assert_eq!(cluster.map("a"), None);

    let generated =
        cluster.k8s(&json!({"kind": "cm", "namespace": "default", "generate_name": "g-"}));
    let name = generated["result"]["metadata"]["name"].as_str().unwrap();
    assert!(name.starts_with("g-") && cluster.map(name).is_some());
}

pub fn check_mode_stores_nothing(cluster: &Cluster) {
    let stored = cluster
        .api
        .send("POST", MAPS, &config_map("b", json!({"x": "1"})));
    let task = |name, x| json!({"definition": config_map(name, json!({"x": x}))});
    cluster.check(&task("b", "1")).assert_status("ok");
    let server_side = json!({"apply": true, "server_side_apply": {"field_manager": "m", "force_conflicts": true}});
    for how in [
        json!({}),
        json!({"force": true}),
        json!({"apply": true}),
        server_side,
    ] {
        let changed = cluster.check(&with(task("b", "2"), how.clone()));
        let diff = &changed.assert_status("changed")["diff"][0];
        assert_eq!(
            [&diff["before"]["data"]["x"], &diff["after"]["data"]["x"]],
            ["1", "2"]
        );
        cluster
            .check(&with(task("c", "1"), how))
            .assert_status("changed");
    }
    cluster
        .check(&absent(with(named("b"), json!({"wait": true}))))
        .assert_status("changed");
    let elsewhere = json!({"definition": [{"kind": "Namespace", "metadata": {"name": "new"}},
        {"kind": "ConfigMap", "metadata": {"name": "c", "namespace": "new"}}]});
    cluster.check(&elsewhere).assert_status("changed");
    assert_eq!((cluster.map("b"), cluster.map("c")), (Some(stored), None));
    assert_eq!(cluster.api.get("/api/v1/namespaces/new"), None);
}

pub fn definitions_come_in_every_form(cluster: &Cluster) {
    let text = "---\nkind: Namespace\nmetadata: {name: shop}\n---\n# nothing\n---\n\
        kind: ConfigMapList\napiVersion: v1\nitems:\n- metadata: {name: d}\n- metadata: {name: e}\n  \
        data:\n    file: |\n      no end";
    cluster.lab.write(
        "shop.yml",
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    let created = cluster.converge(&json!({"src": "shop.yml", "namespace": "shop"}));
    assert_eq!(
        created["result"]["results"][2]["result"]["data"]["file"],
        "no end"
    );
    cluster
        .k8s(&json!({"definition": text, "namespace": "shop"}))
        .assert_status("ok");
    let hex = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
    let url = format!(
        "{}/text/{hex}",
        wexec_tests::web::Server::http(cluster.lab).url
    );
    let fetched =
        cluster.k8s(&json!({"src": url, "namespace": "shop", "hidden_fields": ["metadata.uid"]}));
    let metadata = &fetched.assert_status("ok")["result"]["results"][1]["result"]["metadata"];
    assert!(metadata["name"] == "d" && metadata["uid"].is_null());
}

pub fn bad_definitions_change_nothing(cluster: &Cluster) {
    let fails = |task: Value, words| assert_fails(&cluster.k8s(&task), words);
    let good = || config_map("f", json!({}));
    fails(
        json!({"definition": [good(), {"metadata": {"name": "g"}}]}),
        "definition 2 of 2: the definition has no kind",
    );
    fails(
        json!({"definition": format!("{}\n---\na: [", good())}),
        "is not YAML",
    );
    fails(
        json!({"kind": "ConfigMap", "name": "f"}),
        "needs a namespace",
    );
    fails(absent(named("../../default")), "cannot be the name");
    fails(absent(named("")), "the name is empty");
    fails(
        absent(json!({"kind": "ConfigMap", "namespace": "default"})),
        "say what to delete",
    );
    cluster.k8s(&absent(named("b?x=1"))).assert_status("ok");
    assert!(cluster.map("f").is_none() && cluster.map("b").is_some());

    let bad = || config_map("Not_Valid", json!({}));
    let halfway = cluster.k8s(&json!({"definition": [good(), bad(), config_map("g", json!({}))]}));
    assert_fails(&halfway, "422");
    assert!(halfway["changed"] == true && cluster.map("g").is_none());
    let onward = cluster.k8s(
        &json!({"definition": [bad(), config_map("g", json!({}))], "continue_on_error": true}),
    );
    assert!(onward.assert_status("changed")["result"]["results"][0]["error"]["msg"].is_string());
}

fn containers(outcome: &wexec_tests::Outcome) -> Vec<&str> {
    let all = outcome["result"]["spec"]["template"]["spec"]["containers"].as_array();
    Vec::from_iter(
        all.unwrap()
            .iter()
            .map(|container| container["name"].as_str().unwrap()),
    )
}

fn running(name: &str, container: &str) -> Value {
    json!({"definition": deployment(name, json!([{"name": container, "image": "i"}]))})
}

pub fn lists_are_merged_or_replaced(cluster: &Cluster) {
    cluster.converge(&running("web", "a"));
    assert_eq!(
        containers(&cluster.converge(&running("web", "b"))),
        ["b", "a"]
    );
    let merge = with(running("web", "c"), json!({"merge_type": "merge"}));
    assert_eq!(containers(&cluster.converge(&merge)), ["c"]);
}

pub fn apply_removes_only_its_own_fields(cluster: &Cluster) {
    let apply = |task| with(task, json!({"apply": true}));
    let mut first = apply(running("app", "a"));
    first["definition"]["metadata"]["labels"] = json!({"ours": "1"});
    assert_eq!(cluster.converge(&first)["method"], "apply");
    let mut theirs = running("app", "sidecar");
    theirs["definition"]["metadata"]["labels"] = json!({"theirs": "1"});
    cluster.k8s(&theirs).assert_status("changed");
    let second = cluster.converge(&apply(running("app", "b")));
    assert_eq!(containers(&second), ["b", "sidecar"]);
    assert_eq!(
        second["result"]["metadata"]["labels"],
        json!({"theirs": "1"})
    );

    let server_side = |manager, force, data| {
        apply(json!({"definition": config_map("h", data),
            "server_side_apply": {"field_manager": manager, "force_conflicts": force}}))
    };
    cluster.converge(&server_side("one", false, json!({"x": "1", "y": "1"})));
    let fewer = cluster.converge(&server_side("one", false, json!({"x": "1"})));
    assert_eq!(fewer["result"]["data"], json!({"x": "1"}));
    assert_fails(
        &cluster.k8s(&server_side("two", false, json!({"x": "2"}))),
        r#"conflict with "one""#,
    );
    cluster.converge(&server_side("two", true, json!({"x": "2"})));
}

pub fn selectors_choose_objects(cluster: &Cluster) {
    let labelled = |tier: &str| json!({"metadata": {"name": tier, "labels": {"tier": tier}}});
    let maps = || json!({"kind": "ConfigMap", "namespace": "shop"});
    let listed = |more| names(&cluster.info(&with(maps(), more))["resources"]).join(" ");
    let all = ["web", "db", "log", "old"].map(labelled);
    let selectors = ["tier in (web, db,log)", "!other", "tier!=none", "tier"];
    cluster.converge(&with(
        maps(),
        json!({"definition": all, "label_selectors": selectors}),
    ));
    assert_eq!(
        listed(json!({"label_selectors": ["tier", "tier!=log"]})),
        "db web"
    );
    assert_eq!(
        listed(json!({"field_selectors": ["metadata.name=db"]})),
        "db"
    );
    assert_eq!(
        listed(json!({"name": "db", "label_selectors": ["tier=web"]})),
        ""
    );
    assert_eq!(listed(json!({"name": "db", "namespace": null})), "");
    assert_eq!(listed(json!({"name": "none"})), "");

    let delete = |more| absent(with(maps(), more));
    cluster
        .k8s(&delete(
            json!({"name": "db", "label_selectors": ["tier=web"]}),
        ))
        .assert_status("ok");
    assert_fails(
        &cluster.k8s(&delete(json!({"label_selectors": [""]}))),
        "not a label selector",
    );
    let deleted = cluster.converge(&delete(json!({"label_selectors": ["tier=web"]})));
    assert_eq!(deleted["result"][0]["details"]["name"], "web");
    assert_eq!(listed(json!({})), "d db e log");
    cluster.converge(&delete(json!({"delete_all": true})));
    assert!(listed(json!({})).is_empty() && cluster.map("b").is_some());
}

pub fn a_long_list_is_read_in_pages(cluster: &Cluster) {
    let many = Vec::from_iter((0..501).map(|n| json!({"metadata": {"name": format!("n{n}")}})));
    let maps =
        || json!({"kind": "ConfigMap", "namespace": "shop", "hidden_fields": ["metadata.uid"]});
    cluster
        .k8s(&with(maps(), json!({"definition": many})))
        .assert_status("changed");
    let listed = cluster.info(&maps());
    assert_eq!(names(&listed["resources"]).len(), 501);
    let last = &listed["resources"][500];
    assert!(last["kind"] == "ConfigMap" && last["metadata"]["uid"].is_null());
}

pub fn a_secret_is_usable_but_never_shown(cluster: &Cluster) {
    let play = "
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubernetes.core.k8s: {kubeconfig: one/kubeconfig}
  vars:
    secret: {kind: Secret, metadata: {name: s, namespace: default}}
  tasks:
    - kubernetes.core.k8s:
        definition: \"{{ secret | combine({'stringData': {'key': 'first-value'}}) }}\"
        apply: true
    - kubernetes.core.k8s:
        definition: \"{{ secret | combine({'stringData': {'key': 'second-value'}}) }}\"
    - kubernetes.core.k8s_info: {kind: Secret, namespace: default, name: s}
      register: found
    - debug: {var: found}
    - assert: {that: \"found.resources[0].data.key | b64decode | length == 12\"}
    - kubernetes.core.k8s: {definition: '{{ secret }}', state: absent}
";
    cluster.lab.write("secret.yml", play);
    for flags in ["-vvvv", "--json"] {
        let output = cluster
            .lab
            .wexec(&format!("play secret.yml --diff {flags}"))
            .run();
        output.assert_code(0).assert_says("(hidden, changed)");
        for value in [
            "first-value",
            "second-value",
            "Zmlyc3QtdmFsdWU",
            "c2Vjb25kLXZhbHVl",
        ] {
            assert!(!output.to_string().contains(value), "{output}");
        }
    }
}

pub fn a_version_alone_finds_the_kind_in_any_group(cluster: &Cluster) {
    let mut web = deployment("groupless", json!([{"name": "a", "image": "i"}]));
    web.as_object_mut().unwrap().remove("apiVersion");
    cluster.converge(&json!({"definition": web}));
    let named = json!({"kind": "Deployment", "namespace": "default", "name": "groupless"});
    let found = cluster.info(&named);
    assert_eq!(found["resources"][0]["apiVersion"], "apps/v1");
    cluster.converge(&absent(named.clone()));
    assert_eq!(cluster.info(&named)["resources"], json!([]));

    let twin = |group| wexec_tests::kube::definition(group, "Twin", "twins", false);
    cluster
        .api
        .install(&["a.example/v1", "b.example/v1"].map(twin));
    let twin = json!({"kind": "Twin", "name": "x"});
    assert_fails(&cluster.k8s(&twin), "in a.example/v1 and b.example/v1");
    assert_eq!(cluster.info(&twin)["api_found"], false);

    cluster
        .lab
        .write("tagged.yml", "kind: ConfigMap\na: [x,!y,z]\n");
    assert_fails(
        &cluster.k8s(&json!({"src": "tagged.yml"})),
        "line 2 has a tag with no value",
    );
}

pub fn a_change_in_hidden_fields_alone_is_not_reported(cluster: &Cluster) {
    for (value, status) in [("1", "changed"), ("2", "ok")] {
        let map = config_map("hidden", json!({"a": value}));
        let task = json!({"definition": map, "hidden_fields": ["data.a"]});
        cluster.k8s(&task).assert_status(status);
        assert_eq!(cluster.map("hidden").unwrap()["data"]["a"], value);
    }
    cluster.converge(&absent(
        json!({"definition": config_map("hidden", json!({}))}),
    ));
}
