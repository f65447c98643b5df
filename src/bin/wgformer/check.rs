//! `wgformer check`

use wgformer::lab::{CheckReport, check};

use crate::arguments::{DeviceArguments, operation};
use crate::devices::capabilities;
use crate::status::Status;
use crate::table::Table;
use crate::terminal::{print, print_json};
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer check > report.txt
  wgformer check matmul --variant matmul=split_k")]
pub struct Arguments {
    /// The operation whose variants to check [default: all]
    #[arg(value_parser = operation())]
    operation: Option<String>,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let (device, status) = (arguments.device.open()?, Status::new());
    let report = check(&device, arguments.operation.as_deref(), &|work| status.show(work))?;
    drop(status);
    let printed = if json { print_json(&report) } else { print(describe(&report)) };
    let remedy = "update the driver, or send this report to wgformer's maintainers";
    match report.failed {
        _ if !report.complete => {
            Err(Failure::Check(format!("the device stopped working before the end; {remedy}")))
        }
        0 => Ok(printed?),
        failed if report.mock_device => Err(Failure::Check(format!(
            "{failed} of the variants failed, as they must on a driver that computes nothing"
        ))),
        failed => Err(Failure::Check(format!(
            "{failed} of the variants failed, and models will avoid them; {remedy}"
        ))),
    }
}

fn describe(report: &CheckReport) -> String {
    let CheckReport { version, os, arch, adapter, passed, failed, variants, left_out, .. } = report;
    let rows = variants.iter().map(|each| {
        [
            each.operation.into(),
            each.variant.into(),
            each.cases.to_string(),
            if each.cases > 0 { format!("{:.1e}", each.error) } else { String::new() },
            each.failure.as_ref().map_or("pass".into(), |problem| format!("FAIL: {problem}")),
        ]
    });
    let table = Table::new(2, ["operation", "variant", "cases", "worst error", ""], rows);
    let (capabilities, unusable) = (capabilities(adapter).join("\n"), left_out.len());
    let left_out = left_out.iter();
    let left_out: String = left_out
        .map(|each| format!("left out: {}={} needs {}\n", each.operation, each.variant, each.needs))
        .collect();
    format!(
        "wgformer {version} on {os}, {arch}\nadapter:  {} ({}, {})\ndriver:   {}\n{capabilities}\n\n\
         {table}\n{left_out}{passed} passed, {failed} failed, {unusable} left out",
        adapter.name, adapter.backend, adapter.kind, adapter.driver,
    )
}
