#![allow(dead_code, unused_imports)]
mod error;
mod gpu;
mod kernels;
