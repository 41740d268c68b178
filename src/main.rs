fn main() -> std::process::ExitCode {
    aiobench::run(std::env::args_os())
}
