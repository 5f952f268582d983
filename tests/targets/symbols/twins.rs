// Identical functions, which rustc merges. Built as a library, and with `--cfg program` as a program
// that calls the library's hot_twin 20 times.
#[cfg(not(program))]
macro_rules! churn {
    ($rounds:expr) => {
        for turn in 0..$rounds {
            unsafe { std::ptr::read_volatile(&turn) };
        }
    };
}

#[cfg(not(program))]
#[inline(never)]
pub fn cold_twin(rounds: u64) {
    churn!(rounds)
}

#[cfg(not(program))]
#[inline(never)]
pub fn hot_twin(rounds: u64) {
    churn!(rounds)
}

#[cfg(program)]
fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    if rounds == 0 {
        twins::cold_twin(rounds);
    }
    for _ in 0..20 {
        twins::hot_twin(rounds);
    }
}
