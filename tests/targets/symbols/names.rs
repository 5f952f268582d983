mod store {
    pub struct Cache(pub u64);

    #[inline(always)]
    fn mix(key: u64) -> u64 {
        key * 977 // in mix
    }

    impl Cache {
        #[inline(never)]
        pub fn scan(&self, key: u64) -> u64 {
            mix(key) ^ self.0 // in scan
        }
    }
}

fn main() {
    let count = std::env::args().count() as u64;
    println!("{}", store::Cache(count).scan(count + std::process::id() as u64));
}
