//! A thread waits half a second for Rust's own mutex, which records no owner.
use std::sync::Mutex;

static TOTAL: Mutex<u64> = Mutex::new(0);

fn main() {
    let held = TOTAL.lock().unwrap();
    let waiter = std::thread::spawn(|| *TOTAL.lock().unwrap() += 1);
    std::thread::sleep(std::time::Duration::from_millis(500));
    drop(held);
    waiter.join().unwrap();
}
