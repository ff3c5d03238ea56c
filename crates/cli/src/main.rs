fn main() -> std::process::ExitCode {
    anygpu::main(std::env::args_os()).into()
}
