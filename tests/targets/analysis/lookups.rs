// A loop whose time goes into the standard library's generic code.
use std::collections::BTreeMap;
use std::time::Instant;

#[inline(never)]
fn search(table: &BTreeMap<u32, u32>) -> usize {
    (0..20000u32)
        .filter(|key| table.contains_key(&(key * 7919 % 20000))) // FIND
        .count()
}

fn main() {
    let table: BTreeMap<u32, u32> = (0..20000).map(|key| (key, key)).collect();
    let (start, mut found) = (Instant::now(), 0);
    while start.elapsed().as_millis() < 250 {
        found += search(std::hint::black_box(&table));
    }
    println!("{found}");
}
