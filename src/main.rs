//! The `git-redteam` program.

fn main() -> std::process::ExitCode {
    git_redteam::main()
}
