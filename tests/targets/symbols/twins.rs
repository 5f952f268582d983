// Identical functions, which rustc merges. Built as a library, and with `--cfg program` as a program
// that calls each hot_ function 20 times.
macro_rules! churn {
    ($rounds:expr) => {{
        let mut sum = 3u64;
        for _ in 0..$rounds {
            sum = unsafe { std::ptr::read_volatile(&sum) }.wrapping_mul(sum);
        }
    }};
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

// Of two private twins only one keeps its symbol.
#[cfg(program)]
#[inline(never)]
fn cold_private(rounds: u64) {
    churn!(rounds + 1)
}

#[cfg(program)]
#[inline(never)]
fn hot_private(turns: u64) {
    churn!(turns + 1)
}

#[cfg(program)]
fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    if rounds == 0 {
        twins::cold_twin(rounds);
        cold_private(unsafe { std::ptr::read_volatile(&rounds) });
    }
    for _ in 0..20 {
        twins::hot_twin(rounds);
        hot_private(unsafe { std::ptr::read_volatile(&rounds) });
    }
}
