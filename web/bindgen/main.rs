//! Writes the JavaScript bindings of a WebAssembly module: `wgformer-bindgen MODULE FOLDER`.
//!
//! It stands in for the `wasm-bindgen` command, whose version must equal the library's. This way
//! `Cargo.lock` holds both, and the command's test runner and HTTP server are not built.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { return Err("give a module and a folder".into()) };
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .out_name("wgformer")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(false)
        .remove_name_section(true)
        .generate(folder)?;
    Ok(())
}
