// Computes, allocates and matches. usage: node busy.js SECONDS
function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function shuffle(count) {
  const keys = Array.from({ length: count }, (_, i) => String((i * 7919) % count)).sort();
  return JSON.parse(JSON.stringify(keys)).filter((key) => /^1\d+7$/.test(key)).length;
}

for (const end = Date.now() + 1000 * process.argv[2]; Date.now() < end; ) {
  fib(25);
  shuffle(5000);
}
