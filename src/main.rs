#[global_allocator]
static ALLOCATOR: lab::limits::CountingAllocator = lab::limits::CountingAllocator;

fn main() -> std::process::ExitCode {
    lab::cli::main()
}
