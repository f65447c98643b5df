//! Times one job in Burn's wgpu back end, with fusion and autotune, and prints the result as JSON.
//! `../README.md` describes the jobs.

mod model;
mod timing;

use std::process::ExitCode;

use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use serde_json::{Value, json};

use model::{Architecture, Transformer};
use timing::Timing;

type Result<T> = std::result::Result<T, String>;

const USAGE: &str = r#"usage: burn-peer JOB, such as '{"operation":"matmul","shape":"64x64x64"}'"#;
const LEARNING_RATE: f64 = 1e-4;

fn count(object: &Value, name: &str) -> Result<usize> {
    let count = object[name].as_u64().filter(|&count| count > 0);
    count.map(|count| count as usize).ok_or(format!("{name} must be a whole number above 0"))
}

fn share(object: &Value, name: &str) -> Result<f64> {
    let share = object[name].as_f64().filter(|share| (0.0..1.0).contains(share));
    share.ok_or(format!("{name} must be at least 0 and below 1"))
}

fn matmul(job: &Value, device: &Device) -> Result<Value> {
    let shape = job["shape"].as_str().unwrap_or_default();
    let (sizes, layout) = shape.split_once(':').unwrap_or((shape, "nn"));
    let positive = |size: &str| size.parse().ok().filter(|&size| size > 0);
    let sizes: Option<Vec<usize>> = sizes.split('x').map(positive).collect();
    let (Some(&[m, n, k]), "nn" | "nt" | "tn") = (sizes.as_deref(), layout) else {
        return Err(format!("shape is {shape:?}, but must be MxNxK, MxNxK:nt or MxNxK:tn"));
    };
    let random = |shape| Tensor::<2>::random(shape, Distribution::Uniform(-1.0, 1.0), device);
    let a = if layout == "tn" { random([k, m]).transpose() } else { random([m, k]) };
    let b = if layout == "nt" { random([n, k]).transpose() } else { random([k, n]) };

    let timing = Timing::of(|repeats| {
        for left in (0..repeats).rev() {
            let product = a.clone().matmul(b.clone());
            // While the product is alive, so that fusion cannot leave it out.
            device.flush().expect("the device failed");
            if left == 0 {
                assert!(product.slice(s![0..1, 0..1]).into_scalar::<f32>().is_finite());
            }
        }
    });
    let mut result = timing.to_json();
    result["gflops"] = json!(2.0 * (m * n * k) as f64 / timing.seconds / 1e9);
    Ok(result)
}

fn training_step(job: &Value, device: &Device) -> Result<Value> {
    let given = &job["architecture"];
    let sizes = Architecture {
        vocab_size: count(given, "vocab_size")?,
        encoder_layers: count(given, "encoder_layers")?,
        decoder_layers: count(given, "decoder_layers")?,
        width: count(given, "width")?,
        feed_forward: count(given, "feed_forward")?,
        heads: count(given, "heads")?,
        pre_norm: given["norm"] == "pre",
        dropout: share(job, "dropout")?,
        length: count(job, "length").unwrap_or(16),
    };
    let (sentences, length) = (count(job, "sentences").unwrap_or(64), sizes.length);
    let smoothing = Some(share(job, "label_smoothing")? as f32).filter(|&share| share > 0.0);

    let device = &device.clone().autodiff();
    let any_token = Distribution::Uniform(0.0, sizes.vocab_size as f64);
    let ids = |length| Tensor::<2, Int>::random([sentences, length], any_token, device);
    let (source, target) = (ids(length), ids(length + 1));
    let shifted = target.clone().narrow(1, 0, length);
    let labels = target.narrow(1, 1, length).reshape([sentences * length]);
    let cross_entropy = CrossEntropyLossConfig::new().with_smoothing(smoothing).init(device);
    let mut adam = AdamConfig::new().with_beta_2(0.98).with_epsilon(1e-9).init();
    // The optimiser takes the model and gives it back, so that it can update it in place.
    let mut slot = Some(Transformer::new(&sizes, device));
    let mut losses = Vec::new();

    let timing = Timing::of(|repeats| {
        for left in (0..repeats).rev() {
            let model = slot.take().expect("each step puts the model back");
            let logits = model.forward(source.clone(), shifted.clone());
            let loss = cross_entropy.forward(logits, labels.clone());
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            slot = Some(adam.step(LEARNING_RATE, model, gradients));
            if left == 0 {
                // The loss does not depend on the update, so wait for both.
                device.sync().expect("the device failed");
                losses.push(loss.into_scalar::<f32>());
            }
        }
    });
    if !losses.iter().all(|loss| loss.is_finite()) {
        return Err(format!("training broke down: the losses were {losses:?}"));
    }
    let mut result = timing.to_json();
    result["tokens_per_second"] = json!((sentences * length) as f64 / timing.seconds);
    result["parameters"] = json!(slot.map(|model| model.num_params()));
    result["first_loss"] = json!(losses.first());
    result["last_loss"] = json!(losses.last());
    Ok(result)
}

fn run() -> Result<Value> {
    let job = std::env::args().nth(1).ok_or(USAGE)?;
    let job: Value = serde_json::from_str(&job).map_err(|error| format!("{error}; {USAGE}"))?;
    let time = match job["operation"].as_str() {
        Some("matmul") => matmul,
        Some("training_step") => training_step,
        _ => return Err("operation must be matmul or training_step".into()),
    };
    let device = Device::wgpu(DeviceKind::DefaultDevice);
    device.seed(0);
    let mut result = time(&job, &device)?;
    result["device"] = json!(device.identity().map(|identity| identity.name));
    Ok(result)
}

fn main() -> ExitCode {
    match run() {
        Ok(result) => {
            println!("{result}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}
