//! Threads, panics and trait objects.
use std::collections::BTreeMap;
use std::{panic, thread};

#[no_mangle]
#[inline(never)]
fn checked_square(value: u64) -> u64 {
    if value % 10 == 9 {
        panic!("nine");
    }
    value * value
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let workers: Vec<_> = (0..4)
        .map(|worker| {
            thread::spawn(move || {
                (worker * 50..worker * 50 + 50)
                    .filter_map(|i| panic::catch_unwind(|| (i.to_string(), checked_square(i))).ok())
                    .collect::<BTreeMap<_, _>>()
            })
        })
        .collect();
    for worker in workers {
        println!("sum {}", worker.join().unwrap().values().sum::<u64>());
    }
    println!("calls checked_square 200");
}
