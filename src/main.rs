#[global_allocator]
static ALLOCATOR: lab::limits::CountingAllocator = lab::limits::CountingAllocator;

fn main() {
    lab::cli::main()
}
