//! Sorts on a second thread for the given number of seconds.
use std::time::{Duration, Instant};

#[inline(never)]
fn shuffle_and_sort(seed: &mut u64) -> u64 {
    let mut numbers: Vec<u64> = (0..50_000)
        .map(|_| {
            *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            *seed >> 20
        })
        .collect();
    numbers.sort();
    numbers[0]
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).map_or(0.5, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs_f64(seconds);
    let worker = std::thread::spawn(move || {
        let (mut seed, mut total) = (1, 0u64);
        while Instant::now() < end {
            total = total.wrapping_add(shuffle_and_sort(&mut seed));
        }
        total
    });
    println!("{}", worker.join().unwrap());
}
