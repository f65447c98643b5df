//! What a device offers: its memory, and the limits that it can be restricted to.

use serde_json::json;

use crate::workspace::Workspace;

#[test]
fn devices_shows_the_default_memory_limit() {
    let workspace = Workspace::new();
    let shown = match workspace.json("devices")[0]["memory_budget_bytes"].as_u64() {
        Some(bytes) => {
            format!("memory:   up to {} is used by default", indicatif::HumanBytes(bytes))
        }
        None => "does not report it, so up to 4 GiB".into(),
    };
    let text = workspace.succeed("devices").stdout;
    assert!(text.contains(&shown), "no `{shown}` in {text}");
}

#[test]
fn a_device_can_be_restricted_to_webgpus_default_limits() {
    let mut workspace = Workspace::new();
    workspace.environment = vec![("WGFORMER_LIMITS", "webgpu")];
    let report = workspace.json("check softmax");
    assert_eq!(
        [&report["passed"], &report["left_out"][0]["needs"]],
        [&json!(2), &json!("subgroups")]
    );
    for adapter in [&report["adapter"], &workspace.json("devices")[0]] {
        assert_eq!([&adapter["features"], &adapter["cooperative_matrix_sides"]], [&json!([]); 2]);
        let limits = ["max_binding_bytes", "max_shared_bytes", "max_workgroup_threads"];
        assert_eq!(limits.map(|name| &adapter[name]), [128 << 20, 16 << 10, 256]);
    }
    workspace.environment = vec![("WGFORMER_LIMITS", "1")];
    workspace.fail(2, "devices", &["WGFORMER_LIMITS", "webgpu"]);
}
