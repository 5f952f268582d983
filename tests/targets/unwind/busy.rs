// Two threads that sort and look up strings. usage: busy SECONDS
use std::collections::BTreeMap;
use std::time::Instant;

#[inline(never)]
fn shuffle(count: usize) -> usize {
    let mut keys: Vec<String> = (0..count).map(|i| (i * 7919 % count).to_string()).collect();
    keys.sort();
    keys.into_iter().zip(0..).collect::<BTreeMap<String, u32>>().len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let work = move || {
        let began = Instant::now();
        while began.elapsed().as_secs_f64() < seconds {
            assert_eq!(shuffle(10000), 10000);
        }
    };
    let other = std::thread::spawn(work);
    work();
    other.join().unwrap();
}
