//! Writes a starter's header: what the shader computes, and its bindings, uniform, constants and grid.

use std::collections::{BTreeMap, BTreeSet};

use super::glossary::meaning;
use super::{Contract, Example};
use crate::kernels::{Constant, Member, ShaderFile, Word, matmul};
use crate::lab::template_text::mentions;

/// The comment at the top of a file, with its slashes.
pub(super) fn leading_comment(file: ShaderFile) -> impl Iterator<Item = &'static str> {
    file.text.lines().take_while(|line| line.starts_with("//"))
}

pub(super) fn header(contract: &Contract) -> String {
    // The first launch that has the most bindings.
    let examples = contract.examples.iter().rev();
    let example = examples.max_by_key(|each| each.launch.bindings.len()).expect("there is one");
    let sections = [
        introduction(contract, example),
        computation(contract),
        bindings(contract, example),
        uniform(contract, example),
        constants(contract),
        grid(contract, example),
    ];
    let sections = sections.map(|section| section.trim_end().to_owned()).join("\n\n");
    let lines = sections.lines().map(|line| format!("// {line}").trim_end().to_owned() + "\n");
    format!("{}\n//\n{}", contract.place.directive(), lines.collect::<String>())
}

fn introduction(Contract { place, .. }: &Contract, example: &Example) -> String {
    let mut text = "\
The line above says which shader this file stands for. Keep it; all the rest is yours to change or
delete. The entry point is `main`, in the last part of the file, after the shared code that it uses.
Lines that start with # are MiniJinja statements, which see the constants. Plain WGSL needs none.
"
    .to_owned();
    if place.ranked_as.name != place.operation.name {
        let (own, ranked) = (place.operation.name, place.ranked_as.name);
        text += &format!(
            "{ranked} has no shader of its own: it is {own}, with a bias and an activation.\n"
        );
    }
    let others = place.variant.shaders.iter().map(|each| each.path);
    let others = Vec::from_iter(others.filter(|&path| path != place.file().path));
    if !others.is_empty() {
        text += "These shaders of the variant stay ours, and count in its time where they run:\n";
        text.extend(others.iter().map(|path| format!("    {path}\n")));
    }
    text + &format!("The example values below are from the test case {}.", example.shape)
}

fn computation(Contract { place, .. }: &Contract) -> String {
    let mut text = "WHAT IT COMPUTES\n".to_owned();
    if place.operation.name == matmul::OPERATION.name {
        let contract = ShaderFile::fragment("matmul/contract.wgsl").expect("it is a shared file");
        let formula = leading_comment(contract).find_map(|line| line.strip_prefix("//     "));
        text.extend(formula.map(|formula| format!("    {formula}\n\n")));
    }
    text.extend(
        leading_comment(place.file()).map(|line| format!("{}\n", line.get(3..).unwrap_or(""))),
    );
    text
}

fn bindings(contract: &Contract, example: &Example) -> String {
    // Each binding as the first launch that has it declares it, the example first.
    let mut rows = BTreeMap::new();
    for each in std::iter::once(example).chain(&contract.examples) {
        for binding in &each.launch.bindings {
            rows.entry(binding.number).or_insert_with(|| {
                let is_always_bound = contract.examples.iter().all(|other| {
                    other.launch.bindings.iter().any(|bound| bound.number == binding.number)
                });
                let condition =
                    condition(&contract.code, binding.number).filter(|_| !is_always_bound);
                let mut remarks =
                    Vec::from_iter(condition.map(|it| format!("only under `#if {it}`")));
                if std::ptr::eq(each, example) {
                    let (rows, columns) = binding.size;
                    remarks.insert(0, format!("[{}, {columns}]", rows.live(&each.step)));
                }
                [declaration(each, binding.number), format!("// {}", remarks.join(", "))]
            });
        }
    }
    let uniform = ["@group(0) @binding(0) var<uniform> p: Parameters;".into(), String::new()];
    let rows = rows.into_values().filter(|[declaration, _]| !declaration.is_empty());
    format!(
        "BINDINGS\n{}\n\
Each holds one or more row-major matrices, and the sizes above are those of the first. A matrix has a
View in the uniform: its element (row, column) is scalar number view.x + row * view.y + column of the
binding. Divide that by four to index an array of vec4s.
Padding, unused rows and outputs start as NaN, so drop them with `select` and do not multiply by zero.
Write every element of each result. You may also write its padding, up to a multiple of four columns.
Workgroup memory starts uninitialised.",
        columns(std::iter::once(uniform).chain(rows))
    )
}

/// The line that declares a binding, with the aliases that are f32 in the test cases spelled out.
fn declaration(example: &Example, number: u32) -> String {
    let wgsl = example.launch.shader.render(&example.launch.constants).unwrap_or_default();
    let line = wgsl.lines().find(|line| line.contains(&format!("@binding({number})")));
    let line = line.unwrap_or_default().trim();
    let stored =
        wgsl.lines().find_map(|line| line.strip_prefix("alias Stored = ")?.strip_suffix(';'));
    line.replace("Stored", stored.unwrap_or("Stored"))
        .replace("Input", "f32")
        .replace("Output", "f32")
}

/// The innermost `#if` around a binding's declaration.
fn condition(code: &str, number: u32) -> Option<&str> {
    let mut open = Vec::new();
    for line in code.lines().map(str::trim) {
        if line.contains(&format!("@binding({number})")) {
            return open.pop();
        } else if line.starts_with("#endif") {
            open.pop();
        }
        open.extend(line.strip_prefix("#if "));
    }
    None
}

fn uniform(contract: &Contract, example: &Example) -> String {
    let words = example.launch.arguments(&example.step).parameters;
    let is_bound = |number| {
        let mut bindings = contract.examples.iter().flat_map(|each| &each.launch.bindings);
        bindings.any(|binding| binding.number == number)
    };
    let row = |member: &Member| {
        let is_float =
            matches!(member.words[0], Word::Float(_) | Word::TokenWeight | Word::LearningRate);
        let show = |&word: &u32| {
            if is_float { format!("{:?}", f32::from_bits(word)) } else { word.to_string() }
        };
        let values = Vec::from_iter(words[member.offset..][..member.words.len()].iter().map(show));
        let meaning = match member.binding {
            Some(number) if is_bound(number) => format!("a View into binding {number}"),
            Some(_) => "a View that the test cases leave unused".into(),
            None => meaning(contract.place.file().path, member.name).unwrap_or_default().into(),
        };
        let declaration =
            format!("    {}: {},", member.name, member_type(&contract.code, member.name));
        [declaration, format!("// {}", values.join(", ")), meaning]
    };
    let members = columns(example.launch.members.iter().map(row));
    format!("UNIFORM\n    struct Parameters {{\n{members}    }}")
}

/// A member's type, as the shader's `Parameters` declares it.
fn member_type<'a>(code: &'a str, name: &str) -> &'a str {
    let members = code.split_once("struct Parameters {").map_or("", |(_, rest)| rest);
    let rest = members.split_once(&format!(" {name}: ")).map_or("", |(_, rest)| rest);
    let end = if rest.starts_with("array<") {
        rest.find('>').map(|at| at + 1)
    } else {
        rest.find([',', ' '])
    };
    match &rest[..end.unwrap_or(0)] {
        "View" => "vec2u",
        other => other,
    }
}

fn constants(contract: &Contract) -> String {
    let Contract { place, code, examples, grid, sizes } = contract;
    let mut values = BTreeMap::<&str, BTreeSet<Constant>>::new();
    for (&name, &value) in examples.iter().flat_map(|each| &each.launch.constants) {
        values.entry(name).or_default().insert(value);
    }
    values.retain(|name, _| mentions(code, name) || mentions(grid.unwrap_or_default(), name));
    let table = |is_size: bool| {
        let rows = values.iter().filter(|(name, _)| sizes.contains(name) == is_size);
        columns(rows.map(|(&name, values)| {
            let values = Vec::from_iter(values.iter().map(Constant::to_string));
            let values = match &values[..] {
                [first, _, _, .., last] => format!("{first} to {last}"),
                _ => values.join(", "),
            };
            [name.into(), values, meaning(place.file().path, name).unwrap_or_default().into()]
        }))
    };
    let mut text = format!(
        "CONSTANTS\n\
These are declared for you, and the shader is compiled anew for each set. Do not declare them. Their
values in the test cases, all of which it must get right, are:\n{}",
        table(false)
    );
    if !sizes.is_empty() {
        text += "
These sizes are declared for you too, unless the file has a line such as `const NAME = 64u;`. The grid
and the variant's other shaders then follow your value. They can be swept, as can your own constants.\n";
        text += &table(true);
    }
    if sizes.contains(&"LANES") && place.inherited("SUBGROUPS").is_some() {
        text += "LANES is either 1, for a thread a row, or THREADS, for a workgroup a row.\n";
    }
    text
}

fn grid(contract: &Contract, example: &Example) -> String {
    let [x, y, z] = example.launch.arguments(&example.step).workgroups;
    let formula = contract.grid.unwrap_or("as in the example");
    let mut text =
        format!("GRID\n    workgroups = {formula}\n\nIn the example that is {x} × {y} × {z}. ");
    if formula.starts_with('[') {
        return text
            + "The workgroup (x, y) owns the tile whose corner is at row
y * TILE_ROWS and column x * TILE_COLUMNS. Tiles overhang the edges. The size of a workgroup, and what
each of its threads owns, are yours to choose.";
    }
    text += "A workgroup's number is y * GROUPS_PER_FOLD + x.\n";
    if example.launch.members.iter().any(|member| member.name == "first_group") {
        text +=
            "Long work is split into several dispatches, so add p.first_group to that number.\n";
    }
    text += match formula {
        _ if formula.ends_with("BLOCK_ROWS) * LANES / THREADS)") => {
            "A workgroup owns THREADS / LANES blocks of rows, and LANES threads share each.\n"
        }
        _ if formula.ends_with("LANES / THREADS)") => {
            "A workgroup owns THREADS / LANES rows, from its number times that on, and LANES threads share each.\n"
        }
        _ if formula.ends_with("/ 4) / THREADS)") => {
            "Thread t of workgroup g owns vec4 number g * THREADS + t, where each row has whole vec4s.\n"
        }
        _ if formula.ends_with("/ THREADS)") => {
            "Thread t of workgroup g owns item number g * THREADS + t.\n"
        }
        _ => "What a workgroup and a thread own is described above.\n",
    };
    text + "The grid is rounded up, so threads past the end must write nothing."
}

/// Indented lines whose cells are aligned.
fn columns<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| format!("{:1$}", row[column], width(column)));
        format!("    {}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
