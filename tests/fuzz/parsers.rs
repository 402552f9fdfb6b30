#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cobre_mpi::fuzzing::parsers(bytes));
