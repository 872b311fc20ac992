//! Rust's default allocator, through its plain, zeroed, aligned and growing paths.
use std::alloc::{alloc, alloc_zeroed, dealloc, realloc, Layout};

#[no_mangle]
#[inline(never)]
unsafe fn takes_and_grows(align: usize) {
    let layout = Layout::from_size_align(4096, align).unwrap();
    let (freed, zeroed) = (alloc(layout), alloc_zeroed(layout));
    println!("{:?}", (freed, realloc(zeroed, layout, 100_000)));
    dealloc(freed, layout);
}

fn main() {
    println!("started");
    for align in [8, 4096] {
        unsafe { takes_and_grows(align * std::env::args().count()) };
    }
    println!("site takes_and_grows 6 {} 2 200000", 2 * (2 * 4096 + 100_000));
}
