/* Varied control flow, for line visits to be compared with gcov's. */
#include <stdio.h>

static int collatz(int n)
{
	int steps = 0;

	while (n != 1) {
		if (n % 2 == 0)
			n /= 2;
		else
			n = 3 * n + 1;
		steps++;
	}
	return steps;
}

static int classify(int n)
{
	int score = 0;

	switch (n % 7) {
	case 0:
		score += 3;
		__attribute__((fallthrough));
	case 1:
		score += 5;
		break;
	case 2:
		return -1;
	case 3:
		score = n;
		break;
	case 4:
		score = n > 20 ? n / 2 : n * 2;
		break;
	case 5:
		score--;
		break;
	default:
		score = 100;
	}
	if (n > 1000)
		score = 0; /* never */
	return score;
}

static int count_primes(int limit)
{
	int found = 0;

	for (int n = 2; n < limit; n++) {
		int divisor = 2;
		if (n > 2 && n % 2 == 0)
			continue;
		for (; divisor < n; divisor++) {
			if (n % divisor == 0)
				break;
		}
		if (divisor == n || n < 0)
			found++;
	}
	return found;
}

static int digits(int n)
{
	int count = 0;

again:
	do {
		count++;
		n /= 10;
	} while (n > 0);
	if (count < 3) {
		n = 55;
		goto again;
	}
	return count;
}

static int fibonacci(int n)
{
	if (n < 2)
		return n;
	return fibonacci(n - 1) + fibonacci(n - 2);
}

int main(void)
{
	long total = count_primes(200);

	for (int n = 1; n <= 60; n++) {
		total += collatz(n);
		total += classify(n) + digits(n * n);
	}
	total += fibonacci(12);
	printf("%ld\n", total);
	return 0;
}
