package main

type Cache struct{ seed int }

func mix(key int) int {
	return 977 / key // in mix
}

//go:noinline
func (cache *Cache) scan(key int) int {
	return mix(key) ^ cache.seed // in scan
}

//go:noinline
func cold(key int) int {
	return key * 31 // in cold
}

func main() {
	println((&Cache{3}).scan(cold(5)))
}
