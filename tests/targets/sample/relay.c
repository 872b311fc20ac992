/* A library that calls generated code once, and is hardly ever sampled itself. */
void relay(void (*function)(long count))
{
    function(1000000000);
    __asm__ volatile("");
}
