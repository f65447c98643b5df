//! What a device offers: its memory, and the limits that it can be held to.

use serde_json::json;

use crate::workspace::Workspace;

#[test]
fn devices_shows_the_memory_that_plans_keep_within() {
    let workspace = Workspace::new();
    let shown = match workspace.json("devices")[0]["memory_budget_bytes"].as_u64() {
        Some(bytes) => format!("memory:   plans keep within {}", indicatif::HumanBytes(bytes)),
        None => "does not tell, so plans keep within 4 GiB".into(),
    };
    let text = workspace.succeed("devices").stdout;
    assert!(text.contains(&shown), "no `{shown}` in {text}");
}

#[test]
fn a_device_can_be_held_to_what_webgpu_promises() {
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
