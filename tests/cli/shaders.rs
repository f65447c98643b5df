//! `wgformer shaders`, on a machine with no adapter.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::workspace::Workspace;

pub fn without_adapter() -> Workspace {
    let mut workspace = Workspace::new().with_own_cache();
    // wgformer is built without this back end.
    workspace.environment = vec![("WGPU_BACKEND", "gl")];
    workspace.fail(1, "devices", &["no GPU adapter"]);
    workspace
}

fn field<'a>(shader: &'a Value, name: &str) -> &'a str {
    shader[name].as_str().unwrap()
}

fn variants(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|shader| field(shader, "variant")).collect()
}

#[test]
fn wgsl_is_expanded_and_enables_subgroups_where_it_uses_them() {
    let workspace = without_adapter();
    let list = workspace.json("shaders softmax --format wgsl");
    assert_eq!(variants(&list), ["naive", "subgroup", "workgroup"].into());
    let printed = workspace.succeed("shaders softmax").stdout;
    for shader in list.as_array().unwrap() {
        let text = field(shader, "text");
        assert_eq!(text.starts_with("enable subgroups;\n"), shader["variant"] == "subgroup");
        assert!(text.contains("fn main(") && text.contains("const THREADS = "), "{text}");
        assert!(!text.contains("#include") && !text.contains("{{"), "{text}");
        assert!(printed.contains(&format!("{} <==\n{text}", field(shader, "name"))));
    }
    assert!(!workspace.cache.exists());
}

#[test]
fn each_format_writes_a_file_a_shader_whose_ending_names_its_target() {
    let workspace = without_adapter();
    for (format, plain_ending, subgroup_ending, mark) in [
        ("wgsl", ".wgsl", ".wgsl", &b"@compute"[..]),
        ("hlsl", ".5_1.hlsl", ".6_2.hlsl", b"[numthreads("),
        ("msl", ".metal", ".metal", b"<metal_stdlib>"),
        ("spirv", ".vulkan1.1.spv", ".vulkan1.1.spv", &0x0723_0203u32.to_ne_bytes()),
    ] {
        let folder = format!("new/{format}");
        let list = workspace.json(&format!("shaders softmax --format {format} --out {folder}"));
        let list = list.as_array().unwrap();
        assert!(list.len() >= 6, "three variants have a forward and a backward shader each");
        assert_eq!(fs::read_dir(workspace.path(&folder)).unwrap().count(), list.len());
        for shader in list {
            let path = field(shader, "path");
            let ending =
                if shader["variant"] == "subgroup" { subgroup_ending } else { plain_ending };
            assert!(path.ends_with(ending), "{path}");
            assert!(workspace.read(path).windows(mark.len()).any(|each| each == mark), "{path}");
        }
    }
}

#[test]
fn hlsl_fills_in_the_subgroup_builtins() {
    let list = without_adapter().json("shaders softmax --format hlsl");
    assert!(variants(&list).contains("subgroup"));
    for shader in list.as_array().unwrap() {
        let text = field(shader, "text");
        assert_eq!(text.contains("WaveGetLaneIndex()"), shader["variant"] == "subgroup", "{text}");
    }
}

#[test]
fn cooperative_matrices_are_left_out_with_a_note_where_a_format_has_none() {
    let workspace = without_adapter();
    for (format, has_matrices) in [("wgsl", false), ("hlsl", false), ("spirv", true)] {
        let line = format!("shaders matmul --format {format} --out {format} --json");
        let outcome = workspace.succeed(&line);
        assert_eq!(outcome.stdout.contains("cooperative matrices"), has_matrices, "{format}");
        assert_eq!(outcome.stdout.contains(".vulkan1.3.spv"), has_matrices, "{format}");
        assert_eq!(outcome.stderr.contains("left out"), !has_matrices, "{}", outcome.stderr);
    }
}

#[test]
fn wrong_requests_for_shaders_name_the_remedy() {
    let workspace = without_adapter();
    workspace.fail(2, "shaders --format spirv", &["--out"]);
    workspace.fail(2, "shaders --format glsl", &["wgsl", "hlsl", "msl", "spirv"]);
    workspace.fail(2, "shaders convolution", &["matmul"]);
    workspace.fail(2, "shaders blend --out pairs.tsv", &["pairs.tsv", "folder"]);
}

#[test]
fn starters_are_printed_chosen_by_name_and_written() {
    let workspace = without_adapter();
    let first_line = |line| workspace.succeed(line).stdout.lines().next().unwrap().to_owned();
    let default = "// @replaces softmax/forward.wgsl in softmax=workgroup";
    assert_eq!(first_line("shaders softmax --starter"), default);
    assert_eq!(first_line("shaders --starter softmax"), default);
    assert_eq!(
        first_line("shaders layer_norm --starter naive-backward"),
        "// @replaces add_norm/backward.wgsl in add_norm=naive"
    );
    let list = workspace.json("shaders softmax --starter --out mine");
    assert_eq!(fs::read_dir(workspace.path("mine")).unwrap().count(), 6);
    assert_eq!(
        workspace.text(&format!("mine/{}", field(&list[0], "name"))),
        field(&list[0], "text")
    );

    workspace.write("mine/softmax=naive-forward.wgsl", "edited");
    workspace.fail(2, "shaders softmax --starter --out mine", &["--overwrite"]);
    workspace.fail(2, "shaders softmax --starter sideways", &["\"sideways\"", "backward, forward"]);
    workspace.fail(2, "shaders softmax --starter --format msl", &["--format"]);
    workspace.fail(2, "shaders --starter", &["name an operation"]);
}
