/* Calls `fib` once, which then calls itself 21,890 times. */
static int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(void)
{
    return fib(20) != 6765;
}
