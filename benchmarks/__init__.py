"""Each `bench_NAME` module has a `measure()` that yields figures; `./dev bench NAME` prints them."""
