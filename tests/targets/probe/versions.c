/* Two libraries define `answer`, each in its own version. The program asks for the second's. */
#ifdef ANSWER
int answer(void)
{
    return ANSWER;
}
#else
__asm__(".symver answer, answer@SECOND");
int answer(void);

int main(void)
{
    return answer() + answer();
}
#endif
