#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| aiobench::fuzzing::gguf(bytes));
