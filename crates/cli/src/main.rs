//! The executable. The command itself is in the library.

fn main() -> std::process::ExitCode {
    anygpu::main(std::env::args_os()).into()
}
